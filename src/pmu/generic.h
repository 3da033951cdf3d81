/* The events that the kernel numbers alike on every machine: hardware, cache and software events, and raw codes. */
#pragma once

#include "pmu/event.h"

struct generic_code {
    uint32_t type;
    uint64_t config;
};

struct generic_event {
    const char *name;  /* NULL ends the table */
    const char *alias; /* or NULL */
    struct generic_code code;
    const char *description;
};

extern const struct generic_event generic_events[];

/* Also takes a raw code, such as r1a8. */
bool generic_find(struct text name, struct generic_code *ret);

enum {
    GENERIC_CACHE_EVENTS = PERF_COUNT_HW_CACHE_MAX * PERF_COUNT_HW_CACHE_OP_MAX * PERF_COUNT_HW_CACHE_RESULT_MAX
};

/* Appends the usual name of one, and what it counts. False, with nothing appended, if no cache does such a thing. */
bool generic_describe_cache(unsigned index, struct buffer *name, struct buffer *description);

/* The counter for a hardware, cache or raw code on one of the machine's cores. */
struct pmu_counter generic_on_core(const struct pmu_machine *machine, const struct pmu *core, struct generic_code code);

/* Appends a counter for each kind of core, or the one that any other type of code has. */
MUST_CHECK struct error *generic_add_counters(const struct pmu_machine *machine, struct generic_code code,
                                              struct pmu_event *event);
