/* One period of a loop, and its file. Times are given as in the whole recording, and stored from the period's start. */
#pragma once

#include "profile/merge.h"
#include "profile/writer.h"

struct period {
    struct time_range range;
    uint64_t settles_ns; /* when all reports of it will have come; UINT64_MAX until it is over */
    uint64_t counters[COUNTER_COUNT];
    void *file; /* the handle of struct period_files */
    struct profile_writer *writer;
    struct profile *profile;

    /* Between period_begin_news() and period_flush(). */
    struct copier *from_news, *from_carry;
};

void period_deinit(struct period *period);

MUST_CHECK struct error *period_begin_news(struct period *period, const struct profile *news,
                                           const struct profile *carried);

/* Each of these adds the part that lies within the period, if any. */
MUST_CHECK struct error *period_add_piece(struct period *period, struct profile_sample sample,
                                          struct profile_wait wait);
MUST_CHECK struct error *period_add_block(struct period *period, struct copier *copier, struct profile_block block);
MUST_CHECK struct error *period_add_fate(struct period *period, struct profile_fate fate);

/* Adds a carried wait's stack with no length, for the piece that begins at `time_ns` to extend. */
MUST_CHECK struct error *period_resume_wait(struct period *period, struct copier *copier, struct profile_sample sample,
                                            struct profile_wait wait, uint64_t time_ns);

/* Appends to the file all that has been added. */
MUST_CHECK struct error *period_flush(struct period *period);

/* Begins anew with empty tables, to bound memory. */
MUST_CHECK struct error *period_restart(struct period *period);
