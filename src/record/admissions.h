/*
 * Keeps the kernel's filter in step with a chooser. The kernel samples every process from its exec on, and a forked one
 * if it samples the parent. The chooser is asked at the first sample, or when the process has lived for a moment. So
 * nothing of a wanted process is missed, and most of a storm of brief ones costs no question.
 */
#pragma once

#include "base/map.h"
#include "collect/event.h"
#include "record/chooser.h"

/* Zeroed but for the first three. */
struct admissions {
    struct process_chooser chooser;
    uint32_t *followed; /* as in struct sampler_control */
    uint64_t start_ns;
    struct map processes;
    bool missed_events;    /* since the last review */
    uint64_t lost_samples; /* of processes that could not be told from others */
    bool has_refused; /* perhaps a process that has since run another program, so a round is due; that clears this */
};

void admissions_deinit(struct admissions *admissions);

/* Asks about every process that there is. */
MUST_CHECK struct error *admissions_review(struct admissions *admissions, uint64_t now_ns);

/* Takes every event, in order. Those that do not pass are the samples of processes that are not wanted. */
MUST_CHECK struct error *admissions_filter(struct admissions *admissions, const struct event *event, bool *passes_ret);

/* Asks about the processes that have had no sample yet, and forgets those that have gone. */
MUST_CHECK struct error *admissions_sweep(struct admissions *admissions, uint64_t now_ns);
