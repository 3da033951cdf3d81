#include "analysis/call_tree.h"

#include "analysis/stack_table.h"

struct subtree {
    double total;
    uint32_t size; /* in nodes */
    uint32_t node, next_child;
};

struct siblings {
    const struct view *view;
    const struct view_stack *stacks;
    const struct subtree *subtrees;
    enum call_order order;
};

static int compare_siblings(const void *left, const void *right, void *context)
{
    const struct siblings *siblings = context;
    const struct view_frame *frames = siblings->view->frames.items;
    uint32_t a = *(const uint32_t *)left, b = *(const uint32_t *)right;
    int order =
        siblings->order == ORDER_BY_TOTAL ? COMPARE(siblings->subtrees[b].total, siblings->subtrees[a].total) : 0;
    if (!order)
        order = text_compare(frames[siblings->stacks[a].frame].name, frames[siblings->stacks[b].frame].name);
    return order ? order : COMPARE(a, b);
}

/* By caller, then as siblings. Counting does the first, and most stacks have no siblings. False without memory. */
static bool sort_stacks(uint32_t *sorted, struct siblings siblings, size_t count)
{
    AUTO_FREE uint32_t *ends = calloc(count + 1, sizeof(*ends)); /* of each caller's callees so far */
    if (!ends)
        return false;
    for (size_t row = 1; row < count; row++)
        ends[siblings.stacks[row].caller + 1]++;
    for (size_t row = 1; row < count; row++)
        ends[row] += ends[row - 1];
    for (uint32_t row = 1; row < count; row++)
        sorted[ends[siblings.stacks[row].caller]++] = row;
    for (size_t row = 0, start = 0; row < count; start = ends[row++]) {
        if (ends[row] - start > 1)
            qsort_r(sorted + start, ends[row] - start, sizeof(*sorted), compare_siblings, &siblings);
    }
    return true;
}

/* Callers are earlier rows, so one pass backwards sums up subtrees, and one in order of caller hands out their places.
 */
static struct error *lay_out(struct call_tree *tree, const struct view *view, const struct view_stack *stacks,
                             size_t count, enum call_order order)
{
    *tree = (struct call_tree){.view = view};
    AUTO_FREE struct subtree *subtrees = calloc(count, sizeof(*subtrees));
    AUTO_FREE uint32_t *sorted = calloc(count, sizeof(*sorted));
    TRY_ALLOC(subtrees && sorted && VECTOR_RESERVE(&tree->nodes, count));
    for (uint32_t row = (uint32_t)count - 1; row > 0; row--) {
        struct subtree *subtree = &subtrees[row], *caller = &subtrees[stacks[row].caller];
        caller->total += subtree->total += stacks[row].weight;
        caller->size += ++subtree->size;
    }
    TRY_ALLOC(sort_stacks(sorted, (struct siblings){view, stacks, subtrees, order}, count));

    struct call_node *nodes = tree->nodes.items;
    nodes[0] = (struct call_node){.end = (uint32_t)count, .samples = stacks[0].samples, .self = stacks[0].weight};
    nodes[0].total = subtrees[0].total + stacks[0].weight;
    subtrees[0].next_child = 1;
    for (const uint32_t *row = sorted; row < sorted + count - 1; row++) {
        struct subtree *subtree = &subtrees[*row], *caller = &subtrees[stacks[*row].caller];
        subtree->node = caller->next_child;
        subtree->next_child = subtree->node + 1;
        caller->next_child += subtree->size;
        nodes[subtree->node] = (struct call_node){
            .frame = stacks[*row].frame,
            .parent = caller->node,
            .end = caller->next_child,
            .depth = nodes[caller->node].depth + 1,
            .samples = stacks[*row].samples,
            .self = stacks[*row].weight,
            .total = subtree->total,
        };
        tree->max_depth = MAX(tree->max_depth, nodes[subtree->node].depth);
    }
    tree->nodes.count = count;
    return NULL;
}

struct error *call_tree_init(struct call_tree *tree, const struct view *view, enum call_order order)
{
    return lay_out(tree, view, view->stacks.items, view->stacks.count, order);
}

void call_tree_deinit(struct call_tree *tree)
{
    vector_deinit(&tree->nodes);
}

/* For each of the view's frames, whether it is a matching function. NULL if memory runs out. */
static bool *match_functions(const struct view *view, struct pattern *function)
{
    bool *matches = calloc(view->frames.count + 1, sizeof(bool));
    for (size_t row = 0; matches && row < view->frames.count; row++) {
        const struct view_frame *frame = &view->frames.items[row];
        matches[row] = frame_is_function(frame) && pattern_matches(function, frame->name);
    }
    return matches;
}

/* Here and below, `matches` is NULL if memory has run out. */
static struct error *gather_callees(struct call_tree *tree, const struct view *view, const bool *matches)
{
    CLEANUP(stack_table_deinit) struct stack_table table = {0};
    AUTO_FREE uint32_t *places = calloc(view->stacks.count, sizeof(*places)); /* in `table`; 0 above any match */
    TRY_ALLOC(matches && places);
    TRY(stack_table_init(&table));
    for (size_t row = 1; row < view->stacks.count; row++) {
        const struct view_stack *stack = &view->stacks.items[row];
        places[row] = places[stack->caller];
        if (places[row] || matches[stack->frame]) {
            TRY(stack_table_descend(&table, stack->frame, &places[row]));
            stack_table_charge(&table, places[row], stack->samples, stack->weight);
        }
    }
    return lay_out(tree, view, table.stacks.items, table.stacks.count, ORDER_BY_TOTAL);
}

static struct error *gather_callers(struct call_tree *tree, const struct view *view, const bool *matches)
{
    CLEANUP(stack_table_deinit) struct stack_table table = {0};
    AUTO_FREE struct view_stack *stacks = calloc(view->stacks.count, sizeof(*stacks));
    TRY_ALLOC(matches && stacks);
    TRY(stack_table_init(&table));
    memcpy(stacks, view->stacks.items, view->stacks.count * sizeof(*stacks));

    /* Cost rises from the leaves until it meets a match, and enters the new tree by the way back from there. */
    for (const struct view_stack *stack = stacks + view->stacks.count - 1; stack > stacks; stack--) {
        if (!matches[stack->frame]) {
            stacks[stack->caller].samples += stack->samples;
            stacks[stack->caller].weight += stack->weight;
        } else if (stack->samples) {
            uint32_t place = 0;
            for (const struct view_stack *call = stack; call > stacks; call = &stacks[call->caller])
                TRY(stack_table_descend(&table, call->frame, &place));
            stack_table_charge(&table, place, stack->samples, stack->weight);
        }
    }
    return lay_out(tree, view, table.stacks.items, table.stacks.count, ORDER_BY_TOTAL);
}

struct error *call_tree_init_callees(struct call_tree *tree, const struct view *view, struct pattern *function)
{
    AUTO_FREE bool *matches = match_functions(view, function);
    return gather_callees(tree, view, matches);
}

struct error *call_tree_init_callers(struct call_tree *tree, const struct view *view, struct pattern *function)
{
    AUTO_FREE bool *matches = match_functions(view, function);
    return gather_callers(tree, view, matches);
}

struct error *call_tree_init_neighbours(struct call_tree *tree, const struct view *view, const struct view_frame *frame,
                                        bool callers)
{
    AUTO_FREE bool *matches = calloc(view->frames.count, sizeof(bool));
    TRY_ALLOC(matches);
    matches[frame - view->frames.items] = true;
    return callers ? gather_callers(tree, view, matches) : gather_callees(tree, view, matches);
}

struct error *call_tree_init_bottom_up(struct call_tree *tree, const struct view *view)
{
    AUTO_FREE bool *matches = malloc(view->frames.count + 1);
    TRY_ALLOC(matches);
    return gather_callers(tree, view, memset(matches, true, view->frames.count));
}
