/*
 * Each thread's account of its waits and its life. A wait can be reported several times, late, or not at all, and can
 * reach beyond the recording. The ledger passes each stretch of time on to the batch once at most, and none that no
 * report has vouched for.
 */
#pragma once

#include "base/map.h"
#include "collect/event.h"
#include "record/batch.h"

/* An event's thread and stack, in the batch's terms. */
struct located_sample {
    struct batch_sample sample;
    const struct batch_frame *frames;
};

/* A zeroed ledger is empty, and its recording has no bounds. */
struct ledger {
    struct map accounts;       /* by tid */
    uint64_t start_ns, end_ns; /* the end is 0 until it is known */
    uint64_t grid_ns;          /* if not 0, what goes on is passed on only up to a multiple of this */
};

void ledger_deinit(struct ledger *ledger);

/* Leaves the thread's time before `time_ns` out. */
MUST_CHECK struct error *ledger_skip(struct ledger *ledger, uint32_t pid, uint32_t tid, uint64_t time_ns);

/* Keeps the waker's stack until the wait that it ended is reported. */
MUST_CHECK struct error *ledger_add_waking(struct ledger *ledger, const struct event *event,
                                           const struct located_sample *waker);

/* `futex` is where the wait's futex lies in a binary's data, or is zeroed. */
MUST_CHECK struct error *ledger_add_wait(struct ledger *ledger, const struct event *event,
                                         const struct located_sample *waiter, struct batch_frame futex,
                                         struct batch *batch);

/* The weight that would be lost without this EVENT_WAIT. */
uint64_t ledger_unreported_ns(const struct ledger *ledger, const struct event *event);

MUST_CHECK struct error *ledger_add_life(struct ledger *ledger, const struct event *event, struct batch_sample thread,
                                         struct batch *batch);

/* Forgets the threads that have ended, and the wakers that no wait has claimed. To be called about once a second. */
void ledger_sweep(struct ledger *ledger, const struct process_table *processes, uint64_t now_ns);
