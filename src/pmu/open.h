/* Opening a counter with as much as the kernel grants, and saying why when it grants nothing. */
#pragma once

#include "pmu/event.h"

/*
 * A descriptor, or -1 and errno. `attributes` are a counter's of `event`, with the caller's additions. On success they
 * are what the kernel took, so compare them to learn what was given up, and use them again for the next CPU or thread:
 *   precise_ip      steps down as far as 0
 *   exclude_kernel  is set, with exclude_hv, if privileges are lacking and the event has no u, k or h. Not for
 *                   switches, migrations and tracepoints: they happen in the kernel, and would read as zero.
 *   exclude_guest   changes for a PMU that cannot tell guests apart, or must
 * On failure they are unchanged.
 */
int pmu_open(const struct pmu_machine *machine, const struct pmu_event *event, struct perf_event_attr *attributes,
             struct pmu_place place);

/*
 * For a failure of pmu_open() with the errno value `code`, which the error keeps: the event's name, the cause, and the
 * nearest event that does open, if there is one. It opens events to find out.
 */
NEW_ERROR struct error *pmu_explain(struct pmu_machine *machine, const struct pmu_event *event,
                                    const struct perf_event_attr *attributes, struct pmu_place place, int code);

/* NULL if the caller can count its own cycles or instructions. Otherwise one line that says why not. */
MUST_CHECK struct error *pmu_check_hardware(struct pmu_machine *machine);

/* The caller, or the first CPU of a machine-wide PMU. */
struct pmu_place pmu_trial_place(const struct pmu *pmu);

/* Opens the counter there, disabled, and closes it. 0, with the attributes as the kernel took them, or an errno value.
 */
int pmu_try(const struct pmu_machine *machine, const struct pmu_event *event, struct pmu_counter *counter);

/* Whether the event only ever happens in the kernel, so that it reads as zero in user space. */
bool pmu_needs_kernel(const struct perf_event_attr *attributes);
