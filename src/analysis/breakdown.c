#include "analysis/breakdown.h"

/* One of the profile's stacks. Row 0 is no one's callee, so it also stands for none. */
struct node {
    uint32_t shown; /* the nearest stack, from this one outwards, that ends in code which the view shows */
    uint32_t first_callee, next_callee;
    double weight; /* with its callees' */
    bool sampled;
};

static const struct profile_location *location_of(const struct profile *profile, uint32_t stack)
{
    return &profile->locations.items[profile->stacks.items[stack].location];
}

static void link_nodes(const struct view *view, struct node *nodes)
{
    const struct profile *profile = view->profile;
    for (uint32_t row = 1; row < profile->stacks.count; row++) {
        const struct profile_location *location = location_of(profile, row);
        struct node *caller = &nodes[profile->stacks.items[row].caller];
        bool hidden = profile_location_kind(profile, location) != LOCATION_CODE ||
                      (view->hides_kernel && profile_location_is_kernel(profile, location));
        nodes[row] = (struct node){.shown = hidden ? caller->shown : row, .next_callee = caller->first_callee};
        caller->first_callee = row;
    }
}

static void add_self_costs(const struct view *view, struct node *nodes, struct binary_cost *costs)
{
    const struct profile *profile = view->profile;
    for (size_t row = 0; row < profile->samples.count; row++) {
        if (!view->selected[row])
            continue;
        const struct profile_sample *sample = &profile->samples.items[row];
        uint32_t stack = nodes[sample->stack].shown;
        struct binary_cost *cost = &costs[stack ? location_of(profile, stack)->binary : 0];
        double weight = view_weight(view, sample);
        nodes[stack].weight += weight;
        nodes[stack].sampled = true;
        cost->self += weight;
        cost->self_samples++;
        if (stack && !location_of(profile, stack)->symbol_count)
            cost->unnamed += weight;
        if (stack && !profile_location_has_source(profile, location_of(profile, stack)))
            cost->sourceless += weight;
    }
    costs[0].total = nodes[0].weight;
    costs[0].sampled = nodes[0].sampled;
}

static void sum_callees(const struct profile *profile, struct node *nodes)
{
    for (size_t row = profile->stacks.count - 1; row > 0; row--) {
        struct node *caller = &nodes[profile->stacks.items[row].caller];
        caller->weight += nodes[row].weight;
        caller->sampled |= nodes[row].sampled;
    }
}

/* Depth first. `outermost` holds, for each binary, the first stack on the way to the current one that is in it. */
static void add_totals(const struct profile *profile, const struct node *nodes, uint32_t *outermost,
                       struct binary_cost *costs)
{
    for (uint32_t row = nodes[0].first_callee; row;) {
        uint32_t binary = location_of(profile, row)->binary;
        if (nodes[row].shown == row && !outermost[binary]) {
            outermost[binary] = row;
            costs[binary].total += nodes[row].weight;
            costs[binary].sampled |= nodes[row].sampled;
        }
        uint32_t next = nodes[row].first_callee;
        for (; row && !next; row = profile->stacks.items[row].caller) {
            binary = location_of(profile, row)->binary;
            if (outermost[binary] == row)
                outermost[binary] = 0;
            next = nodes[row].next_callee;
        }
        row = next;
    }
}

static int compare_by_self(const void *left, const void *right)
{
    const struct binary_cost *a = left, *b = right;
    int order = a->self != b->self ? COMPARE(b->self, a->self) : COMPARE(b->total, a->total);
    return order ? order : COMPARE(a->binary, b->binary);
}

static int compare_by_total(const void *left, const void *right)
{
    const struct binary_cost *a = left, *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total) : compare_by_self(left, right);
}

struct error *binary_table_init(struct binary_table *table, const struct view *view, enum function_order order)
{
    const struct profile *profile = view->profile;
    *table = (struct binary_table){0};
    AUTO_FREE struct node *nodes = calloc(profile->stacks.count, sizeof(*nodes));
    AUTO_FREE struct binary_cost *costs = calloc(profile->binaries.count, sizeof(*costs));
    AUTO_FREE uint32_t *outermost = calloc(profile->binaries.count, sizeof(*outermost));
    TRY_ALLOC(nodes && costs && outermost);
    link_nodes(view, nodes);
    add_self_costs(view, nodes, costs);
    sum_callees(profile, nodes);
    add_totals(profile, nodes, outermost, costs);

    for (uint32_t row = 0; row < profile->binaries.count; row++) {
        costs[row].binary = row;
        if (costs[row].sampled)
            TRY_ALLOC(VECTOR_PUSH(&table->binaries, costs[row]));
    }
    VECTOR_SORT(&table->binaries, order == SORT_BY_SELF ? compare_by_self : compare_by_total);
    return NULL;
}

void binary_table_deinit(struct binary_table *table)
{
    vector_deinit(&table->binaries);
}

static int compare_identities(const void *left, const void *right)
{
    const struct profile_thread *a = &((const struct task_cost *)left)->task;
    const struct profile_thread *b = &((const struct task_cost *)right)->task;
    const int orders[] = {COMPARE(a->pid, b->pid), COMPARE(a->tid, b->tid), COMPARE(a->process_name, b->process_name)};
    for (size_t i = 0; i < ARRAY_SIZE(orders); i++)
        if (orders[i])
            return orders[i];
    return COMPARE(a->thread_name, b->thread_name);
}

static int compare_tasks(const void *left, const void *right)
{
    const struct task_cost *a = left, *b = right;
    return a->total != b->total ? COMPARE(b->total, a->total) : compare_identities(left, right);
}

struct error *task_table_init(struct task_table *table, const struct view *view, bool by_thread)
{
    const struct profile *profile = view->profile;
    *table = (struct task_table){.by_thread = by_thread};
    AUTO_FREE struct task_cost *costs = calloc(profile->threads.count, sizeof(*costs));
    TRY_ALLOC(costs);
    for (size_t row = 0; row < profile->samples.count; row++) {
        if (!view->selected[row])
            continue;
        const struct profile_sample *sample = &profile->samples.items[row];
        struct task_cost *cost = &costs[sample->thread];
        cost->task = profile->threads.items[sample->thread];
        if (!by_thread)
            cost->task.tid = cost->task.thread_name = 0;
        cost->total += view_weight(view, sample);
        cost->samples++;
    }

    qsort(costs, profile->threads.count, sizeof(*costs), compare_identities);
    for (const struct task_cost *cost = costs; cost < costs + profile->threads.count; cost++) {
        struct task_cost *last = table->tasks.count ? &table->tasks.items[table->tasks.count - 1] : NULL;
        if (last && compare_identities(last, cost) == 0) {
            last->total += cost->total;
            last->samples += cost->samples;
        } else if (cost->samples) {
            TRY_ALLOC(VECTOR_PUSH(&table->tasks, *cost));
        }
    }
    VECTOR_SORT(&table->tasks, compare_tasks);
    return NULL;
}

void task_table_deinit(struct task_table *table)
{
    vector_deinit(&table->tasks);
}
