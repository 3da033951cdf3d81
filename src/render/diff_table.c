#include "render/diff_table.h"

#include <math.h>
#include <stdio.h>

#define TRUNK_SHARE 0.9

enum {
    USUAL_ROWS = 20,
    USUAL_NOISE_ROWS = 5,
};

static int compare_importance(const void *left, const void *right)
{
    const struct diff_row *a = left, *b = right;
    int order = COMPARE(b->change->significant, a->change->significant);
    order = order ? order : COMPARE(fabs(change_growth(b->change)), fabs(change_growth(a->change)));
    order = order ? order : COMPARE(a->depth, b->depth);
    return order ? order : text_compare(a->frame->name, b->frame->name);
}

static int compare_places(const void *left, const void *right)
{
    const struct change *a = ((const struct diff_row *)left)->change, *b = ((const struct diff_row *)right)->change;
    int order = COMPARE(b->significant && change_growth(b) > 0, a->significant && change_growth(a) > 0);
    return order ? order : compare_importance(left, right);
}

static bool has_same_costs(const struct change *a, const struct change *b)
{
    return a->costs[SIDE_BASE] == b->costs[SIDE_BASE] && a->costs[SIDE_NEW] == b->costs[SIDE_NEW];
}

static bool is_trunk(const struct diff *diff, const struct change *total)
{
    return total->costs[SIDE_BASE] >= TRUNK_SHARE * diff->whole.costs[SIDE_BASE] &&
           total->costs[SIDE_NEW] >= TRUNK_SHARE * diff->whole.costs[SIDE_NEW];
}

static void join_chains(struct diff_table *table)
{
    size_t kept = 0;
    for (size_t first = 0, end = 0; first < table->rows.count; first = end) {
        struct diff_row row = table->rows.items[first];
        while (end < table->rows.count && has_same_costs(table->rows.items[end].change, row.change))
            end++;
        if (end > first + 1)
            snprintf(row.remark, sizeof(row.remark), " and %u alike", (unsigned)(end - first - 1));
        table->rows.items[kept++] = row;
    }
    table->rows.count = kept;
}

static void cut_table(struct diff_table *table, const struct diff *diff, size_t limit)
{
    size_t significant = 0, all = table->rows.count;
    VECTOR_EACH(row, &table->rows)
        significant += row->change->significant;
    bool judged = judge_can_tell(&diff->judge);
    if (!limit)
        limit = judged ? MIN(USUAL_ROWS, significant + USUAL_NOISE_ROWS) : USUAL_ROWS;
    if (all <= limit)
        return;
    table->rows.count = limit;
    struct quantity left = quantity_count((double)(all - limit));
    if (significant > limit)
        snprintf(table->rest, sizeof(table->rest), "%s more, %s of them beyond noise; --limit 0 shows all.", left.text,
                 quantity_count((double)(significant - limit)).text);
    else
        snprintf(table->rest, sizeof(table->rest), "%s more%s.", left.text, judged ? " within noise" : "");
}

struct error *diff_table_init(struct diff_table *table, const struct diff *diff, enum function_order order,
                              size_t limit)
{
    bool by_self = order == SORT_BY_SELF, abridged = !by_self && limit != SIZE_MAX;
    *table = (struct diff_table){.title = by_self ? "By self cost" : "Callers, by total cost"};
    VECTOR_EACH(function, &diff->functions) {
        struct diff_row row = {function->frame, by_self ? &function->self : &function->total, function->depth};
        if (by_self && diff_function_moved(function))
            snprintf(row.remark, sizeof(row.remark), " (moved)");
        bool says_nothing =
            by_self ? has_same_costs(row.change, &(struct change){0})
                    : has_same_costs(row.change, &function->self) || (abridged && is_trunk(diff, row.change));
        if (!says_nothing)
            TRY_ALLOC(VECTOR_PUSH(&table->rows, row));
    }
    VECTOR_SORT(&table->rows, compare_importance);
    if (abridged)
        join_chains(table);
    cut_table(table, diff, limit);
    VECTOR_SORT(&table->rows, compare_places);
    return NULL;
}

void diff_table_deinit(struct diff_table *table)
{
    vector_deinit(&table->rows);
}

struct quantity diff_table_cell(const struct diff *diff, const struct change *change, enum diff_column column)
{
    switch (column) {
    case COLUMN_BASE:
    case COLUMN_NEW: {
        double cost = change->costs[column == COLUMN_BASE ? SIDE_BASE : SIDE_NEW];
        return cost == 0 ? (struct quantity){"0"} : diff_cost(diff, cost);
    }
    case COLUMN_GROWTH:
        return diff_growth(diff, change_growth(change));
    case COLUMN_RELATIVE:
        return diff_relative(change);
    default:
        return diff_growth(diff, column == COLUMN_LOW ? change->low : change->high);
    }
}
