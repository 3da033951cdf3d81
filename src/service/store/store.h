/*
 * The server's data: for each series, the weight of each stack over time. A series is a set of labels, with
 * LABEL_KIND and LABEL_PROFILE_TYPE among them, and its weights are in that type's unit. A stack is its functions,
 * files, lines and inlined calls. Any thread may call these functions, and queries do not hold up pushes.
 */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"
#include "service/label_set.h"

struct store;

#define STORE_MIN_DISK_BYTES MIB

struct store_settings {
    const char *folder;      /* made if need be; one server at a time may use it */
    uint64_t retention_ns;   /* 0 for no limit. A push that is older already is refused. */
    uint64_t max_disk_bytes; /* of the whole folder; 0 for no limit. The oldest data makes room. */
    size_t max_series;       /* 0 for no limit */

    /* For tests; zero gives the usual. */
    size_t dictionary_bytes;
    uint64_t (*read_clock)(void *context, clockid_t clock); /* CLOCK_REALTIME or CLOCK_BOOTTIME, on any thread */
    void *clock_context;
};

MUST_CHECK struct error *store_open(const struct store_settings *settings, struct store **ret);
void store_close(struct store *store);
DEFINE_CLEANUP(struct store, store_close)

/* What one profile has for one series. */
struct store_entry {
    const struct label_set *labels;
    uint64_t time_unix_ns; /* when its period began */
    const struct profile *profile;
    const uint32_t *samples; /* rows of the profile's; they may repeat a stack */
    size_t sample_count;
    double factor; /* by which their weights are multiplied, before they are rounded; a negative one is left out */
};

struct store_push {
    const struct store_entry *entries;
    size_t entry_count;
    __uint128_t identity; /* equal for a push that is sent again; 0 if that cannot be told */
    bool is_untimed;      /* its entries have the time of its arrival, which a repeat would not share */
};

/*
 * Stores all of a push or none, and returns once it is on disk. Pushes of several threads share a commit. One whose
 * identity has been stored before succeeds, and changes nothing. Errors are refusals wherever one fits.
 */
MUST_CHECK struct error *store_add(struct store *store, const struct store_push *push, bool *is_repeat_ret);

struct store_query {
    /* Chooses among the series. It is called on the caller's thread, and must not call the store. */
    struct error *(*choose)(void *context, const struct label_set *labels, bool *ret);
    void *context;
    struct time_range unix_range; /* of the entries' times */
    uint64_t deadline_ns;         /* on CLOCK_MONOTONIC, past which it ends in REFUSAL_TOO_SLOW; or 0 */
};

struct store_point {
    uint64_t end_unix_ns; /* of its step */
    double total;
    uint64_t entries;
    uint64_t duration_ns; /* the sum of theirs, each to the millisecond */
    double share;         /* for a level, the part of the step for which the series was there; otherwise 1 */
};

struct store_series {
    struct label_set labels;
    VECTOR(struct store_point) points; /* in order of time, without empty steps */
};

struct store_series_list {
    VECTOR(struct store_series) series; /* in the order of their labels */
};

void store_series_list_deinit(struct store_series_list *list);

/*
 * The series that have data in the range. Unless `step_ns` is 0 they have points, at the range's start plus whole
 * steps, each for the step that ends there.
 */
MUST_CHECK struct error *store_list(struct store *store, const struct store_query *query, uint64_t step_ns,
                                    struct store_series_list *list);

struct store_size {
    size_t frames; /* in the tree of stacks, with each inlined call, as a view has them */
    size_t name_bytes;
};

struct store_merging {
    const char *metric; /* of the result */
    enum metric_unit unit;
    bool in_metric_unit; /* apply the factor of each series' type; otherwise weights stay in the type's own unit */
    bool by_service;     /* give each sample its LABEL_SERVICE as the name of its process */
    struct store_size *size_ret; /* or NULL */
};

/*
 * The sum of all that is chosen, as an imported profile with one metric and no times. Samples have their `repeats`.
 * Its start and duration are those of the data that was found. A level is averaged over each series' entries,
 * and counts for the part of that time for which the series was there.
 */
MUST_CHECK struct error *store_merge(struct store *store, const struct store_query *query,
                                     const struct store_merging *merging, struct profile **ret);

/*
 * Does all the rolling up and dropping that is due, as the store does by itself within a second or so. For tests, which
 * could not otherwise tell when that has ended, or that it has rightly dropped nothing.
 */
MUST_CHECK struct error *store_upkeep(struct store *store);

struct store_state {
    uint64_t disk_bytes, series, stacks;
    uint64_t oldest_unix_ns, newest_unix_ns; /* 0 while it is empty */
    uint64_t evicted_bytes;                  /* dropped before their time, to keep within the limit of the disk */
    uint64_t upkeep_failures;
};

struct store_state store_state(struct store *store);
