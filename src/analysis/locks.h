/* Contended locks: who waited for each, for how long, and whose holding it was to blame. */
#pragma once

#include "analysis/stalls.h"
#include "base/pattern.h"

enum {
    LOCK_BUCKETS = 8,   /* waits under 10 us, then each power of ten, then 10 s and more */
    LOCK_MAX_ALIKE = 4, /* more locks than this in one symbol, or without one and taken at one place, are one row */
};

struct lock {
    struct text name; /* untrusted bytes, followed by a NUL */
    uint32_t id;
    enum subject_kind kind;
    struct wait_group total;
    double histogram[LOCK_BUCKETS]; /* how many waits */
    double unattributed;            /* the part of the total for which no holder is to blame */
    double stalled;                 /* the part that was going on in a stall at the end */
    bool blame_scaled;              /* to the part of the waits that is selected */
};

/* A zeroed table may be given to lock_table_deinit(). */
struct lock_table {
    VECTOR(struct lock) locks;  /* longest total first */
    struct wait_groups members; /* of each lock: subject; each instance that the row stands for */
    struct wait_groups waiters; /* of each lock: site */
    struct wait_groups holders; /* of each lock: site, where it was released; the weight is blame */
    uint32_t *span_locks;       /* for each span that is a selected wait for a lock, the id of that lock */
};

/* With a `pattern`, keeps the rows that match by their own name or by that of a member. */
MUST_CHECK struct error *lock_table_init(struct lock_table *table, struct timeline *timeline,
                                         const struct stall_table *stalls, struct pattern *pattern);
void lock_table_deinit(struct lock_table *table);

/* The length below which a wait is in this bucket or an earlier one; UINT64_MAX for the last. */
uint64_t lock_bucket_limit_ns(size_t bucket);

/* A stable identifier, such as "mutex". */
const char *subject_kind_name(enum subject_kind kind);

/* Appends a lock's symbol and offset, or else its kind and address; or what describes a file. */
void subject_describe(const struct profile *profile, uint32_t row, struct buffer *name);
