/* Turns waits, wakers and lives whose stacks have been interned into a profile's samples and tallies. */
#pragma once

#include "collect/bpf_sampler.h"
#include "record/gil_blame.h"
#include "record/schedule.h"
#include "record/waiters.h"

/* A batch's sample, with the rows that it has been given. */
struct placed_sample {
    const struct batch_sample *source;
    const struct batch_frame *frames;
    struct profile_sample sample; /* its time, thread, stack and flags */
};

/* Zeroed but for the first three. */
struct wait_builder {
    struct bpf_sampler *sampler; /* may be NULL */
    struct schedule schedule;
    uint64_t holders_period_ns; /* of the ticks, or 0 if they are not to be blamed */
    struct waiters waiters;

    /* These hold for one profile. */
    struct profile *profile;
    uint32_t wait_metric, blame_metric;
    struct clue_cache clues;
    struct map kernel_locks; /* the subject's row, by address */
    struct gil_blame gil_blame;

    /* Who ended the wait that comes next. */
    enum {
        WOKEN_BY_UNKNOWN,
        WOKEN_BY_INTERRUPT,
        WOKEN_BY_THREAD
    } woken_by;
    struct profile_sample waker;
};

void wait_builder_deinit(struct wait_builder *builder);

/* Turns to a new profile, and adds its metrics, of which wall comes first. Unfinished waits go on in it. */
MUST_CHECK struct error *wait_builder_restart(struct wait_builder *builder, struct profile *profile);

/* `waker` is NULL for an interrupt. */
void wait_builder_set_waker(struct wait_builder *builder, const struct profile_sample *waker);

/* A tick of a thread that holds this GIL. */
MUST_CHECK struct error *wait_builder_add_holder(struct wait_builder *builder, uint32_t pid, uint64_t gil,
                                                 const struct profile_sample *tick);

/* The wait's `futex_binary`, if any, has a namer. */
MUST_CHECK struct error *wait_builder_add_wait(struct wait_builder *builder, const struct placed_sample *placed,
                                               const struct batch_wait *wait, const char *file_name);

/* The life ends at the time of `placed`. It gives a tally for each period, whose number is the `detail`. */
MUST_CHECK struct error *wait_builder_add_life(struct wait_builder *builder, const struct placed_sample *placed,
                                               const struct batch_life *life);
