#include "analysis/wait_groups.h"

#include "base/hash.h"

void wait_groups_deinit(struct wait_groups *groups)
{
    vector_deinit(&groups->rows);
    index_deinit(&groups->index);
}

struct wait_group *wait_groups_get(struct wait_groups *groups, struct wait_key key)
{
    uint64_t hash = hash_bytes(&key, sizeof(key));
    uint32_t row;
    for (struct index_probe probe = index_probe(&groups->index, hash); index_next(&groups->index, &probe, &row);) {
        if (memcmp(&groups->rows.items[row].key, &key, sizeof(key)) == 0)
            return &groups->rows.items[row];
    }
    row = (uint32_t)groups->rows.count;
    if (!VECTOR_PUSH(&groups->rows, (struct wait_group){key, row, .last_task = NO_TASK}) ||
        !index_add(&groups->index, hash, row))
        return NULL;
    return &groups->rows.items[row];
}

struct wait_group *wait_groups_add_weight(struct wait_groups *groups, struct wait_key key, double weight)
{
    struct wait_group *group = wait_groups_get(groups, key);
    if (group)
        group->weight += weight;
    return group;
}

void wait_group_add_span(struct wait_group *group, const struct span *span)
{
    group->weight += span->weight;
    group->threads += group->last_task != span->task;
    group->last_task = span->task;
    group->estimated |= span->sampled;
    group->waits += span_count(span);
    group->longest_ns = MAX(group->longest_ns, span->selected_ns);
}

struct wait_group *wait_groups_add_span(struct wait_groups *groups, struct wait_key key, const struct span *span)
{
    struct wait_group *group = wait_groups_get(groups, key);
    if (group)
        wait_group_add_span(group, span);
    return group;
}

static int compare_groups(const void *first, const void *second)
{
    const struct wait_group *a = first, *b = second;
    if (a->key.parent != b->key.parent)
        return COMPARE(a->key.parent, b->key.parent);
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->id, b->id);
}

void wait_groups_sort(struct wait_groups *groups)
{
    VECTOR_SORT(&groups->rows, compare_groups);
}

static size_t count_below(const struct wait_groups *groups, uint64_t parent)
{
    size_t low = 0;
    for (size_t high = groups->rows.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (groups->rows.items[middle].key.parent < parent)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct wait_group_list wait_groups_of(const struct wait_groups *groups, uint32_t parent)
{
    size_t first = count_below(groups, parent), count = count_below(groups, (uint64_t)parent + 1) - first;
    return (struct wait_group_list){count ? &groups->rows.items[first] : NULL, count};
}

double wait_group_list_weight(struct wait_group_list list, size_t first)
{
    double weight = 0;
    for (size_t i = first; i < list.count; i++)
        weight += list.items[i].weight;
    return weight;
}
