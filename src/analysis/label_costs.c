#include "analysis/label_costs.h"

/* Equal strings of a profile are one string, so that many rows with one long key are quick to compare. */
static int compare_strings(struct text a, struct text b)
{
    return a.bytes == b.bytes ? 0 : text_compare(a, b);
}

static int compare_identities(const void *left, const void *right)
{
    const struct label_cost *a = left, *b = right;
    int order = compare_strings(a->key, b->key);
    order = order ? order : compare_strings(a->value, b->value);
    return order ? order : compare_strings(a->unit, b->unit);
}

static int compare_costs(const void *left, const void *right)
{
    const struct label_cost *a = left, *b = right;
    return a->key.bytes == b->key.bytes && a->total != b->total ? COMPARE(b->total, a->total)
                                                                : compare_identities(left, right);
}

/* Gives each row of the profile's labels the cost of all the sets that hold it. */
static void sum_rows(const struct view *view, struct label_cost *costs)
{
    const struct profile *profile = view->profile;
    for (size_t row = 0; row < profile->samples.count; row++) {
        const struct profile_sample *sample = &profile->samples.items[row];
        struct label_cost *cost = &costs[profile->threads.items[sample->thread].labels];
        cost->total += view->selected[row] ? view_weight(view, sample) : 0;
        cost->samples += view->selected[row];
    }
    for (size_t row = profile->labels.count - 1; row > 0; row--) {
        const struct profile_label *label = &profile->labels.items[row];
        costs[row].key = profile->strings.items[label->key];
        costs[row].value = profile->strings.items[label->value];
        costs[row].unit = profile->strings.items[label->unit];
        costs[label->rest].total += costs[row].total;
        costs[label->rest].samples += costs[row].samples;
    }
}

struct error *label_table_init(struct label_table *table, const struct view *view)
{
    size_t count = view->profile->labels.count;
    *table = (struct label_table){0};
    AUTO_FREE struct label_cost *costs = calloc(count, sizeof(*costs));
    TRY_ALLOC(costs);
    sum_rows(view, costs);
    qsort(costs + 1, count - 1, sizeof(*costs), compare_identities);
    for (const struct label_cost *cost = costs + 1; cost < costs + count; cost++) {
        struct label_cost *last = table->labels.count ? &table->labels.items[table->labels.count - 1] : NULL;
        if (last && compare_identities(last, cost) == 0) {
            last->total += cost->total;
            last->samples += cost->samples;
        } else if (cost->samples) {
            TRY_ALLOC(VECTOR_PUSH(&table->labels, *cost));
        }
    }
    VECTOR_SORT(&table->labels, compare_costs);
    return NULL;
}

void label_table_deinit(struct label_table *table)
{
    vector_deinit(&table->labels);
}
