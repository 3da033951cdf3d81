#include "analysis/breakdown.h"

#include "analysis/cost_tree.h"

static struct cost_keys binary_of_stack(const void *profile, uint32_t stack)
{
    return (struct cost_keys){&stack_location(profile, stack)->binary, 1};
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
    CLEANUP(cost_tree_deinit) struct cost_tree tree = {0};
    TRY(cost_tree_init(&tree, view, WAITS_AS_SELF));
    AUTO_FREE struct key_cost *costs = calloc(profile->binaries.count, sizeof(*costs));
    AUTO_FREE struct binary_cost *rows = calloc(profile->binaries.count, sizeof(*rows));
    TRY_ALLOC(costs && rows);
    const struct key_cost *frameless = &tree.nodes[0].cost;
    costs[0] =
        (struct key_cost){frameless->self, frameless->self, frameless->self_samples, frameless->self_samples > 0};
    TRY(cost_tree_sum(&tree, binary_of_stack, profile, costs, profile->binaries.count));
    for (uint32_t stack = 1; stack < profile->stacks.count; stack++) {
        const struct profile_location *location = stack_location(profile, stack);
        double self = tree.nodes[stack].cost.self;
        rows[location->binary].unnamed += location->symbol_count ? 0 : self;
        rows[location->binary].sourceless += profile_location_has_source(profile, location) ? 0 : self;
    }

    for (uint32_t row = 0; row < profile->binaries.count; row++) {
        rows[row].binary = row;
        rows[row].self = costs[row].self;
        rows[row].total = costs[row].total;
        rows[row].self_samples = costs[row].self_samples;
        if (costs[row].sampled)
            TRY_ALLOC(VECTOR_PUSH(&table->binaries, rows[row]));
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
    if (a->cpu != b->cpu)
        return COMPARE(b->cpu, a->cpu);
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
        double weight = view_weight(view, sample);
        enum wait_cause cause;
        if (profile_stack_waits(profile, sample->stack, &cause))
            *(cause == CAUSE_CPU ? &cost->runnable : &cost->blocked) += weight;
        else
            cost->cpu += weight;
        cost->total += weight;
        cost->samples += profile_sample_count(sample);
    }

    qsort(costs, profile->threads.count, sizeof(*costs), compare_identities);
    for (const struct task_cost *cost = costs; cost < costs + profile->threads.count; cost++) {
        struct task_cost *last = table->tasks.count ? &table->tasks.items[table->tasks.count - 1] : NULL;
        if (last && compare_identities(last, cost) == 0) {
            last->total += cost->total;
            last->cpu += cost->cpu;
            last->runnable += cost->runnable;
            last->blocked += cost->blocked;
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
