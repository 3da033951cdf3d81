/*
 * Covers a series' range of time with few rows: the widest rollups that lie within it, narrower ones in the gaps, and
 * single entries in what is left. A rollup is deleted whenever an entry joins or leaves its bucket, so each one that
 * exists is exact, and each one that is missing costs only time.
 */
#pragma once

#include "base/clock.h"
#include "profile/wait.h"
#include "service/store/database.h"

/* Later times are refused, so that sums of times fit in SQLite's integers. It is in the year 2116. */
#define STORE_END_OF_TIME_NS (UINT64_C(1) << 62)

enum {
    TOP_LEVEL = 3 /* entries are level 0 */
};

/* 15 minutes, 4 hours and 64 hours. Buckets begin at multiples of it. Stored rollups depend on it. */
static inline uint64_t level_width_ns(unsigned level)
{
    return 900 * SECOND_NS << 4 * (level - 1);
}

/* The numbers are stored. */
enum piece_flag {
    PIECE_INCOMPLETE = 1 << 0,
    PIECE_USER_ONLY = 1 << 1,
};

/* An entry or a rollup. */
struct piece {
    uint64_t time_ns, entries, total, duration_ms;
    /* Only with `with_weights`: */
    struct time_range span; /* from the start of the first entry to the end of the last */
    uint64_t flags;
    struct text weights;
};

struct cover {
    struct database *database;
    uint64_t series;
    bool with_weights;
    uint64_t origin_ns, step_ns; /* unless the step is 0, no piece lies across the origin plus a multiple of it */

    /* Gets the pieces in order of time. */
    struct error *(*visit)(void *context, const struct piece *piece);
    /* If there is one, it is called now and then with no statement open, and may begin another transaction. */
    struct error *(*pause)(void *context);
    void *context;
};

/* Uses no rollup above `level`. */
MUST_CHECK struct error *cover_range(const struct cover *cover, unsigned level, struct time_range range);
