/*
 * While it waits, an item is known by its address. Once it runs it may be queued again, or freed, so from then on it is
 * known by its worker.
 */
#include "analysis/trace/workqueues.h"

#include <inttypes.h>

#include "analysis/trace/gap_sweep.h"
#include "base/map.h"
#include "base/radix.h"

struct group {
    struct work_row row;
    VECTOR(struct latency) queued, running;
};

struct item {
    struct group *group; /* NULL if it is not selected */
    uint64_t address, function, since_ns;
    uint32_t tid, cpu;
};

struct follower {
    struct workqueue_table *table;
    const struct trace_scope *scope;
    struct gap_sweep gaps;
    struct map groups;           /* by the names of function and workqueue */
    struct map waiting, working; /* items, by address and by worker */
    struct buffer name;

    const struct trace_event *event; /* the present one */
    const struct trace_type *type;
};

static void free_values(struct map *map)
{
    MAP_EACH(entry, map)
        free(entry->value);
    map_deinit(map);
}

static void follower_deinit(struct follower *follower)
{
    MAP_EACH(entry, &follower->groups) {
        struct group *group = entry->value;
        vector_deinit(&group->queued);
        vector_deinit(&group->running);
    }
    free_values(&follower->groups);
    free_values(&follower->waiting);
    free_values(&follower->working);
    gap_sweep_deinit(&follower->gaps);
    buffer_deinit(&follower->name);
}

static uint64_t number(const struct follower *follower, const char *field)
{
    return trace_field_number(trace_type_field(follower->type, field),
                              trace_record(follower->scope->trace, follower->event));
}

static struct error *take_name(struct follower *follower, uint32_t *ret)
{
    TRY_ALLOC(!follower->name.failed);
    TRY(profile_intern_string(follower->table->names, buffer_text(&follower->name), ret));
    buffer_clear(&follower->name);
    return NULL;
}

/* Older kernels give a workqueue's address for its name. */
static struct error *get_group(struct follower *follower, uint64_t function, struct group **ret)
{
    uint32_t function_name, workqueue_name;
    buffer_printf(&follower->name, "%s", trace_symbol_name(follower->scope->profile, function));
    if (!follower->name.length)
        buffer_printf(&follower->name, "0x%" PRIx64, function);
    TRY(take_name(follower, &function_name));
    const struct trace_field *workqueue = trace_type_field(follower->type, "workqueue");
    if (workqueue)
        trace_field_describe(&follower->name, follower->type, workqueue,
                             trace_record(follower->scope->trace, follower->event));
    TRY(take_name(follower, &workqueue_name));

    uint64_t key = (uint64_t)function_name << 32 | workqueue_name;
    *ret = map_get(&follower->groups, key);
    if (*ret)
        return NULL;
    AUTO_FREE struct group *group = calloc(1, sizeof(*group));
    TRY_ALLOC(group && map_put(&follower->groups, key, group));
    group->row.function = follower->table->names->strings.items[function_name];
    group->row.workqueue = follower->table->names->strings.items[workqueue_name];
    *ret = TAKE(group);
    return NULL;
}

static bool is_selected(const struct follower *follower)
{
    return trace_scope_has_time(follower->scope, follower->event->time_ns) &&
           trace_scope_keeps(follower->scope, follower->event->tid);
}

static struct error *create_item(struct follower *follower, struct item **ret)
{
    TRY_ALLOC(*ret = malloc(sizeof(**ret)));
    struct item *item = *ret;
    *item = (struct item){NULL, number(follower, "work"), number(follower, "function"), follower->event->time_ns};
    if (!is_selected(follower))
        return NULL;
    TRY(get_group(follower, item->function, &item->group));
    item->group->row.count++;
    follower->table->count++;
    return NULL;
}

/* Frees an item that has no further event, if there is one. */
static void give_up(struct item *item, uint64_t *count)
{
    *count += item && item->group;
    free(item);
}

/* Takes an item out of a map, if the present event is its next. Otherwise it is given up. */
static struct item *take_item(struct follower *follower, struct map *map, uint64_t key, uint64_t *count)
{
    struct item *item = map_remove(map, key);
    uint64_t function = number(follower, "function"); /* the end has one only since Linux 5.6 */
    if (item && item->address == number(follower, "work") && (!function || function == item->function) &&
        !gap_sweep_meets(&follower->gaps, TRACE_ANY_CPU, (struct time_range){item->since_ns, follower->event->time_ns}))
        return item;
    give_up(item, count);
    return NULL;
}

static struct error *add_span(struct follower *follower, const struct item *item, bool is_running)
{
    struct group *group = item->group;
    if (!group)
        return NULL;
    struct work_span span = {follower->event->time_ns - item->since_ns,
                             item->since_ns,
                             group->row.function,
                             group->row.workqueue,
                             item->tid,
                             item->cpu};
    struct work_spans *spans = is_running ? &follower->table->running : &follower->table->queued;
    struct latency latency = {span.length_ns, 1};
    TRY_ALLOC(VECTOR_PUSH(&spans->all, span));
    TRY_ALLOC(is_running ? VECTOR_PUSH(&group->running, latency) : VECTOR_PUSH(&group->queued, latency));
    return NULL;
}

/* Since Linux 6.9, some items run in a soft interrupt, on top of any thread. */
static uint64_t worker_of(const struct trace_event *event)
{
    return event->in_interrupt || !event->tid ? UINT64_C(1) << 32 | event->cpu : event->tid;
}

static struct error *queue_item(struct follower *follower)
{
    AUTO_FREE struct item *item = NULL;
    TRY(create_item(follower, &item));
    give_up(map_remove(&follower->waiting, item->address), &follower->table->unstarted_count);
    TRY_ALLOC(map_put(&follower->waiting, item->address, item));
    item = NULL;
    return NULL;
}

static struct error *start_item(struct follower *follower)
{
    struct workqueue_table *table = follower->table;
    const struct trace_event *event = follower->event;
    AUTO_FREE struct item *item =
        take_item(follower, &follower->waiting, number(follower, "work"), &table->unstarted_count);
    bool was_queued = item;
    TRY(was_queued ? NULL : create_item(follower, &item));
    item->tid = event->in_interrupt ? 0 : event->tid;
    item->cpu = event->cpu;
    table->unqueued_count += !was_queued && item->group;
    TRY(was_queued ? add_span(follower, item, false) : NULL);
    item->since_ns = event->time_ns;
    give_up(map_remove(&follower->working, worker_of(event)), &table->unended_count);
    TRY_ALLOC(map_put(&follower->working, worker_of(event), item));
    item = NULL;
    return NULL;
}

static struct error *end_item(struct follower *follower)
{
    AUTO_FREE struct item *item =
        take_item(follower, &follower->working, worker_of(follower->event), &follower->table->unended_count);
    return item ? add_span(follower, item, true) : NULL;
}

static int compare_rows(const void *first, const void *second)
{
    const struct work_row *a = first, *b = second;
    if (a->running.total_ns != b->running.total_ns)
        return COMPARE(b->running.total_ns, a->running.total_ns);
    if (a->count != b->count)
        return COMPARE(b->count, a->count);
    int order = text_compare(a->function, b->function);
    return order ? order : text_compare(a->workqueue, b->workqueue);
}

static struct error *finish(struct follower *follower)
{
    struct workqueue_table *table = follower->table;
    MAP_EACH(entry, &follower->waiting)
        table->unstarted_count += ((struct item *)entry->value)->group != NULL;
    MAP_EACH(entry, &follower->working)
        table->unended_count += ((struct item *)entry->value)->group != NULL;
    MAP_EACH(entry, &follower->groups) {
        struct group *group = entry->value;
        TRY(latencies_measure(group->queued.items, group->queued.count, &group->row.queued));
        TRY(latencies_measure(group->running.items, group->running.count, &group->row.running));
        TRY_ALLOC(VECTOR_PUSH(&table->rows, group->row));
    }
    VECTOR_SORT(&table->rows, compare_rows);
    TRY_ALLOC(VECTOR_RADIX_SORT(&table->queued.all) && VECTOR_RADIX_SORT(&table->running.all));
    return NULL;
}

struct error *workqueue_table_init(struct workqueue_table *table, const struct trace_scope *scope)
{
    *table = (struct workqueue_table){0};
    const struct trace *trace = scope->trace;
    TRY(profile_create(&table->names));
    CLEANUP(follower_deinit) struct follower follower = {table, scope};
    TRY(gap_sweep_init(&follower.gaps, trace));
    VECTOR_EACH(event, &trace->events) {
        follower.event = event;
        follower.type = &trace->types.items[event->type];
        if (strcmp(follower.type->name, "workqueue_queue_work") == 0)
            TRY(queue_item(&follower));
        else if (strcmp(follower.type->name, "workqueue_execute_start") == 0)
            TRY(start_item(&follower));
        else if (strcmp(follower.type->name, "workqueue_execute_end") == 0)
            TRY(end_item(&follower));
    }
    return finish(&follower);
}

void workqueue_table_deinit(struct workqueue_table *table)
{
    vector_deinit(&table->rows);
    vector_deinit(&table->queued);
    vector_deinit(&table->running);
    profile_destroy_pointer(&table->names);
}
