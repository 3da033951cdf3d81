/* How much of a range has data, and from how many series: what a total must be divided by to give a rate. */
#pragma once

#include "render/json.h"
#include "service/store/store.h"

/* A stretch of time, and the entries that begin in it. */
struct stretch {
    struct time_range unix_range;
    double covered_ns;    /* the time that any series has data for */
    double series_ns;     /* that of each series, added up */
    size_t steps, points; /* the same two in whole steps, for want of durations */
};

/* A zeroed one may be given to coverage_deinit(). */
struct coverage {
    struct store_series_list list;
    VECTOR(struct stretch) steps; /* of a minute or more, in order; only those that have data */
    struct stretch whole;         /* from the first of them to the last */
    uint64_t step_ns;
    bool knows_durations; /* if not, some profiles do not say how long they took, and the times are too low */
};

MUST_CHECK struct error *coverage_init(struct coverage *coverage, struct store *store, const struct store_query *query);
void coverage_deinit(struct coverage *coverage);

/* The mean length of the entries of that point where it is greatest; 0 if none says how long it took. */
uint64_t coverage_longest_entry_ns(const struct store_series_list *list);

/* Takes in what the merged entries of a stretch tell: it is not covered for longer than they span. */
static inline void stretch_limit(struct stretch *stretch, const struct profile *merged)
{
    stretch->covered_ns = MIN(stretch->covered_ns, (double)merged->info.duration_ns);
}

/* The mean number of series at a time, in the whole or a slice. */
double coverage_breadth(const struct coverage *coverage, struct stretch stretch);

/* One of `count` slices with about as many steps each. There must be at least that many steps. */
struct stretch coverage_slice(const struct coverage *coverage, size_t index, size_t count);

/* Whether two have a series in common at some time, so that some samples count in both. */
bool coverages_overlap(const struct coverage *a, const struct coverage *b);

/* Writes the array "coverages", which web/server/words.js reads. */
void coverages_write(const struct coverage *coverages, size_t count, struct json *json);
