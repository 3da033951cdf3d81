#include "analysis/functions.h"

#include "base/map.h"

static int compare_by_self(const void *left, const void *right)
{
    const struct function_cost *a = left, *b = right;
    int order = a->self != b->self ? COMPARE(b->self, a->self) : COMPARE(b->total, a->total);
    return order ? order : text_compare(a->frame->name, b->frame->name);
}

static int compare_by_total(const void *left, const void *right)
{
    const struct function_cost *a = left, *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total) : compare_by_self(left, right);
}

struct error *function_table_init(struct function_table *table, const struct call_tree *tree, enum function_order order)
{
    size_t frame_count = tree->view->frames.count;
    *table = (struct function_table){0};
    AUTO_FREE struct function_cost *costs = calloc(frame_count + 1, sizeof(*costs));
    /* A node before this lies within a call of the same function that has already been counted. */
    AUTO_FREE uint32_t *counted_until = calloc(frame_count + 1, sizeof(*counted_until));
    TRY_ALLOC(costs && counted_until);

    for (uint32_t row = 1; row < tree->nodes.count; row++) {
        const struct call_node *node = &tree->nodes.items[row];
        struct function_cost *cost = &costs[node->frame];
        cost->frame = call_tree_frame(tree, row);
        cost->self += node->self;
        cost->self_samples += node->samples;
        if (row >= counted_until[node->frame]) {
            cost->total += node->total;
            counted_until[node->frame] = node->end;
        }
    }
    for (size_t frame = 0; frame < frame_count; frame++) {
        if (costs[frame].frame && frame_is_function(costs[frame].frame))
            TRY_ALLOC(VECTOR_PUSH(&table->functions, costs[frame]));
    }
    VECTOR_SORT(&table->functions, order == SORT_BY_SELF ? compare_by_self : compare_by_total);
    return NULL;
}

void function_table_deinit(struct function_table *table)
{
    vector_deinit(&table->functions);
}

/* Fills `stacks`, a copy of the view's, with the variance of each in place of its weight. */
static struct error *sum_variances(const struct view *view, struct view_stack *stacks)
{
    const struct profile *profile = view->profile;
    CLEANUP(map_deinit) struct map places = {0};
    for (size_t row = 0; row < view->stacks.count; row++) {
        stacks[row] = view->stacks.items[row];
        stacks[row].weight = 0;
    }
    for (size_t row = 0; row < profile->samples.count; row++) {
        const struct profile_sample *sample = &profile->samples.items[row];
        uint64_t key = (uint64_t)sample->stack << 32 | sample->thread;
        TRY_ALLOC(!view->selected[row] || map_put(&places, key, &stacks[view->sample_stacks[row]]));
    }
    enum heap_metric metric = heap_metric_of(view->metric);
    VECTOR_EACH(block, &profile->blocks) {
        struct view_stack *stack = map_get(&places, (uint64_t)block->stack << 32 | block->thread);
        if (stack && block_counts_in(block, metric))
            stack->weight += block_estimate(block, metric).variance;
    }
    return NULL;
}

/* Variances add up just as costs do, so they take the same way through a tree. */
struct error *function_table_add_variances(struct function_table *table, const struct view *view)
{
    if (!view_is_estimated(view))
        return NULL;
    AUTO_FREE struct view_stack *stacks = calloc(view->stacks.count, sizeof(*stacks));
    AUTO_FREE struct function_cost *by_frame = calloc(view->frames.count + 1, sizeof(*by_frame));
    TRY_ALLOC(stacks && by_frame);
    TRY(sum_variances(view, stacks));
    struct view varied = *view;
    varied.stacks.items = stacks;
    CLEANUP(call_tree_deinit) struct call_tree tree = {0};
    CLEANUP(function_table_deinit) struct function_table variances = {0};
    TRY(call_tree_init(&tree, &varied, ORDER_BY_TOTAL));
    TRY(function_table_init(&variances, &tree, SORT_BY_SELF));
    VECTOR_EACH(variance, &variances.functions)
        by_frame[variance->frame - view->frames.items] = *variance;
    VECTOR_EACH(function, &table->functions) {
        const struct function_cost *variance = &by_frame[function->frame - view->frames.items];
        function->self_variance = variance->self;
        function->total_variance = variance->total;
    }
    return NULL;
}
