/* perf's event syntax (docs/events.md): from a string to the attributes that the kernel takes. */
#pragma once

#include "pmu/machine.h"

/* An event as one PMU counts it. It holds no pointer, so it may be copied. */
struct pmu_counter {
    /*
     * Only what the text says: size, type, the configs, exclusions, precise_ip, pinned, exclusive, and sample_period or
     * sample_freq if a term gave one. The rest is zero, for the caller to fill in.
     */
    struct perf_event_attr attributes;
    struct pmu pmu; /* its name, and where it may be opened. Generic events on a machine with no PMU have "cpu". */
};

struct pmu_event {
    char *name;         /* as typed, with its modifiers, or from name= */
    char unit[32];      /* of the count times `scale`: "ns" for the clocks, "Joules"; mostly empty */
    double scale;       /* mostly 1 */
    bool has_own_name;  /* from name= */
    bool per_package;   /* every CPU of a package reads the same count, so take one of each */
    bool is_snapshot;   /* a level, not a running total, so do not take differences */
    bool is_partial;    /* it is counted on only some kinds of a hybrid machine's cores */
    bool names_levels;  /* u, k or h was given, so opening does not fall back to user space */
    bool names_guests;  /* G or H was given, so opening leaves that alone too */
    bool samples_group; /* S: its samples are to carry the group's counts */

    /* One, or one for each kind of core or each box of an uncore PMU. The event's count is their sum. */
    VECTOR(struct pmu_counter) counters;
};

/*
 * An event outside braces is a group of one. The first leads. All have equally many counters, and those at one index
 * make one group in the kernel: they have the same `cpus`, since a software event is repeated beside each PMU.
 */
struct pmu_group {
    VECTOR(struct pmu_event) events;
    bool is_weak; /* W: if they cannot be opened together, open them apart */
};

/* Zeroed, it is empty. It does not refer to the machine. */
struct pmu_events {
    VECTOR(struct pmu_group) groups;
};

/*
 * Appends the events of a comma-separated list, or on an error none. The error names the event, and offers another for
 * one that is mistyped or is not of this machine. Generic events such as `cycles` always parse, and fail in opening.
 */
MUST_CHECK struct error *pmu_events_parse(struct pmu_events *events, struct pmu_machine *machine, struct text list);
void pmu_events_deinit(struct pmu_events *events);

/* The length of the list's first item, for callers that have words of their own. Commas in {} and // do not end it. */
size_t pmu_item_length(struct text list);
