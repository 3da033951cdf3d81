/* The perf events, beside the CPU's clock, whose hits a recording samples. */
#pragma once

#include "base/warnings.h"
#include "pmu/event.h"

/* What the options say of all events. A term such as period= in an event's own text counts for more. */
struct event_options {
    uint64_t period;       /* or 0 */
    uint32_t frequency_hz; /* for those that have no period */
    bool thins_all;        /* it holds for the kernel's events too, of which otherwise every hit is taken */
    bool takes_data;       /* from all of the CPU's events */
    uint64_t branches;     /* a branch_sample_type for the CPU's events, or 0 */
};

/* An event as one PMU samples it. */
struct listed_counter {
    struct pmu_counter counter;       /* its attributes have the rate, and ask for no fields but data and branches */
    struct perf_event_attr companion; /* unless its `size` is 0, an event that must lead this one */
};

struct listed_event {
    struct pmu_event parsed; /* as it was asked for; its name is the metric's */
    VECTOR(struct listed_counter) counters;
    uint32_t leader; /* its group's first event, which may be itself; the members follow that one */
    bool is_weak;    /* as in struct pmu_group */
};

/* Zeroed, it is empty. */
struct event_list {
    VECTOR(struct listed_event) events;
    struct warnings notes; /* on what was asked for and will be missing */
};

/* Appends the events of an item in perf's syntax, but for those that are listed already. */
MUST_CHECK struct error *event_list_add(struct event_list *list, struct pmu_machine *machine, struct text item,
                                        const struct event_options *options);
void event_list_deinit(struct event_list *list);

/* All of an event's counters have the same rate, and the same fields. */
static inline const struct perf_event_attr *listed_event_attributes(const struct listed_event *event)
{
    return &event->counters.items[0].counter.attributes;
}

static inline bool listed_event_is_tracepoint(const struct listed_event *event)
{
    return listed_event_attributes(event)->type == PERF_TYPE_TRACEPOINT;
}

/* Whether it counts nanoseconds. */
bool listed_event_is_clock(const struct listed_event *event);

/* Whether it is a fault, which leaves the thread at the instruction that caused it. */
bool listed_attributes_are_fault(const struct perf_event_attr *attributes);

/* Whether it takes one of a PMU's counters, and so may have to take turns. */
bool listed_event_is_hardware(const struct listed_event *event);

/* The least `precise_ip` of its counters. */
unsigned listed_event_precision(const struct listed_event *event);

/* Whether perf reports it to the thread that it is about, as well as to the one that is running. */
bool listed_event_has_subject(const struct listed_event *event);

/* How long an event has had a counter while its targets ran, and how long it has waited for one. */
struct hit_times {
    uint64_t running_ns, missed_ns;
    bool is_evicted; /* it is pinned and found no counter, so the kernel has stopped it and tells no times */
};

bool event_list_has(const struct event_list *list, bool (*is_wanted)(const struct listed_event *event));

static inline bool listed_counter_works_on(const struct listed_counter *listed, int cpu)
{
    return !listed->counter.pmu.has_cpus || cpu_mask_has(&listed->counter.pmu.cpus, cpu);
}
