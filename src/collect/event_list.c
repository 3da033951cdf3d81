#include "collect/event_list.h"

#include <stdio.h>

#include "base/text.h"

#define DATA_FIELDS (PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC)
#define LOAD_COMPANION "mem-loads-aux"

enum {
    MOST_EVENTS = 16384,
    BEST_PRECISION = 3,
    SHORTEST_CLOCK_PERIOD_NS = 10000, /* the kernel's timer takes no less, whatever its samples say that they weigh */
};

/* To perf, each hit of these counts as many times as it reports nanoseconds, so a period would not be one of hits. */
static bool counts_time(const char *name)
{
    return string_starts_with(name, "sched:sched_stat_");
}

bool listed_event_has_subject(const struct listed_event *event)
{
    const char *name = event->parsed.name;
    return counts_time(name) || string_starts_with(name, "sched:sched_wakeup") ||
           string_starts_with(name, "sched:sched_waking");
}

static bool is_clock(const struct perf_event_attr *attributes)
{
    return attributes->type == PERF_TYPE_SOFTWARE &&
           (attributes->config == PERF_COUNT_SW_CPU_CLOCK || attributes->config == PERF_COUNT_SW_TASK_CLOCK);
}

bool listed_attributes_are_fault(const struct perf_event_attr *attributes)
{
    return attributes->type == PERF_TYPE_SOFTWARE &&
           (attributes->config == PERF_COUNT_SW_PAGE_FAULTS || attributes->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
            attributes->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

static bool is_hardware(const struct perf_event_attr *attributes)
{
    return attributes->type != PERF_TYPE_SOFTWARE && attributes->type != PERF_TYPE_TRACEPOINT &&
           attributes->type != PERF_TYPE_BREAKPOINT;
}

bool listed_event_is_clock(const struct listed_event *event)
{
    return is_clock(listed_event_attributes(event));
}

bool listed_event_is_hardware(const struct listed_event *event)
{
    return is_hardware(listed_event_attributes(event));
}

unsigned listed_event_precision(const struct listed_event *event)
{
    unsigned least = BEST_PRECISION;
    VECTOR_EACH(listed, &event->counters)
        least = MIN(least, (unsigned)listed->counter.attributes.precise_ip);
    return least;
}

bool event_list_has(const struct event_list *list, bool (*is_wanted)(const struct listed_event *event))
{
    VECTOR_EACH(event, &list->events) {
        if (is_wanted(event))
            return true;
    }
    return false;
}

static struct error *choose_rate(struct perf_event_attr *attributes, const char *name,
                                 const struct event_options *options)
{
    bool is_tracepoint = attributes->type == PERF_TYPE_TRACEPOINT;
    if (is_tracepoint && (attributes->freq || attributes->sample_period > UINT32_MAX))
        return error_new("%s: a tracepoint takes a period below 2^32, and no frequency", name);
    if (is_tracepoint && counts_time(name))
        attributes->sample_period = 1;
    if (!attributes->sample_period) {
        bool is_dense = is_hardware(attributes) || is_clock(attributes);
        attributes->freq = !options->period && !is_tracepoint && (is_dense || options->thins_all);
        attributes->sample_period = attributes->freq ? options->frequency_hz : MAX(options->period, 1);
    }
    if (is_clock(attributes) && !attributes->freq && attributes->sample_period < SHORTEST_CLOCK_PERIOD_NS)
        return error_new("%s: a clock's period is in nanoseconds, and at least %d; /freq=HZ/ gives it a rate instead",
                         name, SHORTEST_CLOCK_PERIOD_NS);
    return NULL;
}

static bool samples_loads(const char *name)
{
    return strstr(name, "mem-loads") && !strstr(name, LOAD_COMPANION);
}

static void choose_fields(struct pmu_counter *counter, const char *name, const struct event_options *options)
{
    struct perf_event_attr *attributes = &counter->attributes;
    bool is_of_memory = is_hardware(attributes) && (samples_loads(name) || strstr(name, "mem-stores"));
    /* Intel counts those in no other way. AMD's IBS gives an instruction apart from the interrupt's, asked or not. */
    if ((is_of_memory || string_starts_with(counter->pmu.name, "ibs_")) && !attributes->precise_ip)
        attributes->precise_ip = BEST_PRECISION;
    if (!is_hardware(attributes)) /* the kernel takes any precision for its own events, and it changes nothing */
        attributes->precise_ip = 0;
    if (listed_attributes_are_fault(attributes))
        attributes->sample_type |= PERF_SAMPLE_ADDR;
    if (is_of_memory || strcmp(counter->pmu.name, "ibs_op") == 0 || (options->takes_data && is_hardware(attributes)))
        attributes->sample_type |= DATA_FIELDS;
    if (options->branches && is_hardware(attributes)) {
        attributes->sample_type |= PERF_SAMPLE_BRANCH_STACK;
        attributes->branch_sample_type = options->branches;
    }
}

/* From Sapphire Rapids and Alder Lake on, a load's source is right only in a group that this event leads. */
static struct error *find_companion(struct pmu_machine *machine, struct listed_counter *listed)
{
    const char *pmu = listed->counter.pmu.name;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    if (!pmu_read_file(machine, pmu, &text, "events/" LOAD_COMPANION))
        return NULL;
    buffer_clear(&text);
    buffer_printf(&text, "%s/" LOAD_COMPANION "/", pmu);
    CLEANUP(pmu_events_deinit) struct pmu_events parsed = {0};
    TRY(pmu_events_parse(&parsed, machine, buffer_text(&text)));
    listed->companion = parsed.groups.items[0].events.items[0].counters.items[0].attributes;
    return NULL;
}

static void listed_event_deinit(struct listed_event *event)
{
    free(event->parsed.name);
    vector_deinit(&event->parsed.counters);
    vector_deinit(&event->counters);
}

static struct error *add_event(struct event_list *list, struct pmu_machine *machine, struct pmu_event *parsed,
                               struct listed_event place, const struct event_options *options)
{
    if (list->events.count == MOST_EVENTS)
        return error_new("there are more than %d events", MOST_EVENTS);
    CLEANUP(listed_event_deinit) struct listed_event event = place;
    VECTOR_EACH(counter, &parsed->counters) {
        struct listed_counter listed = {.counter = *counter};
        TRY(choose_rate(&listed.counter.attributes, parsed->name, options));
        choose_fields(&listed.counter, parsed->name, options);
        TRY(place.leader == list->events.count && samples_loads(parsed->name) ? find_companion(machine, &listed)
                                                                              : NULL);
        TRY_ALLOC(VECTOR_PUSH(&event.counters, listed));
    }
    TRY_ALLOC(VECTOR_RESERVE(&list->events, 1));
    event.parsed = *parsed;
    *parsed = (struct pmu_event){0};
    list->events.items[list->events.count++] = event;
    event = (struct listed_event){0};
    return NULL;
}

static const struct listed_event *find_named(const struct event_list *list, const char *name)
{
    VECTOR_EACH(event, &list->events) {
        if (strcmp(event->parsed.name, name) == 0)
            return event;
    }
    return NULL;
}

static bool is_same_event(const struct perf_event_attr *a, const struct perf_event_attr *b)
{
    return a->type == b->type && a->config == b->config && a->config1 == b->config1 && a->config2 == b->config2;
}

/* A BPF program gets every hit whatever the modifiers, and some tracepoints are known by their names. */
static struct error *check_tracepoints(const struct pmu_group *group, struct text item)
{
    VECTOR_EACH(parsed, &group->events) {
        const struct perf_event_attr *attributes = &parsed->counters.items[0].attributes;
        if (attributes->type != PERF_TYPE_TRACEPOINT)
            continue;
        if (group->events.count > 1)
            return error_new("%s takes no counter, so it needs no group; name it outside the braces", parsed->name);
        if (attributes->exclude_user || attributes->exclude_kernel)
            return error_new("%s: a tracepoint is recorded wherever it fires, so it takes no u, k or h", parsed->name);
        if (memmem(item.bytes, item.length, "name=", strlen("name=")))
            return error_new("%.*s: a tracepoint is recorded under its own name", (int)item.length, item.bytes);
    }
    return NULL;
}

static struct error *add_group(struct event_list *list, struct pmu_machine *machine, struct pmu_group *group,
                               const struct event_options *options)
{
    struct listed_event place = {.leader = (uint32_t)list->events.count, .is_weak = group->is_weak};
    VECTOR_EACH(parsed, &group->events) {
        const struct perf_event_attr *attributes = &parsed->counters.items[0].attributes;
        const struct listed_event *earlier = find_named(list, parsed->name);
        if (earlier && group->events.count == 1 && is_same_event(listed_event_attributes(earlier), attributes))
            continue;
        if (earlier)
            return error_new("two events are called '%s'; give one another name with /name=NAME/", parsed->name);
        TRY(add_event(list, machine, parsed, place, options));
    }
    return NULL;
}

struct error *event_list_add(struct event_list *list, struct pmu_machine *machine, struct text item,
                             const struct event_options *options)
{
    CLEANUP(pmu_events_deinit) struct pmu_events parsed = {0};
    TRY(pmu_events_parse(&parsed, machine, item));
    VECTOR_EACH(group, &parsed.groups) {
        TRY(check_tracepoints(group, item));
        TRY(add_group(list, machine, group, options));
    }
    return NULL;
}

void event_list_deinit(struct event_list *list)
{
    VECTOR_EACH(event, &list->events)
        listed_event_deinit(event);
    vector_deinit(&list->events);
    warnings_deinit(&list->notes);
}
