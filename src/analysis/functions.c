#include "analysis/functions.h"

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
