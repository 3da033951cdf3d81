/* A profile's exact totals, summed by system call, by file or by pair of CPUs. */
#pragma once

#include "analysis/view.h"

enum tally_topic {
    TOPIC_SYSCALLS,
    TOPIC_FILES,
    TOPIC_MIGRATIONS,
};

enum tally_split {
    SPLIT_NONE,
    SPLIT_BY_PROCESS,
    SPLIT_BY_THREAD,
};

struct tally_query {
    enum tally_topic topic;
    enum tally_split split;
    bool by_time;    /* order system calls by their time, not their number */
    bool is_derived; /* from a trace, so that the profile's info does not tell what it has */
};

struct tally_sums {
    uint64_t count; /* of calls or migrations */
    uint64_t errors;
    uint64_t interrupted; /* by a signal; such a call is made again, or else fails with EINTR */
    uint64_t total_ns, longest_ns;
    uint64_t reads, read_bytes, writes, written_bytes;
};

struct tally_failure {
    uint32_t code; /* an errno value */
    uint64_t count;
};

struct tally_row {
    struct text name; /* of the call or the file */
    uint32_t from_cpu, to_cpu;
    struct tally_sums sums;
    size_t first_failure, failure_count; /* commonest first */
    uint64_t rank;
};

/* A process or thread under one name; or, without a split, everything. */
struct tally_group {
    struct profile_thread task; /* 0 in what the split leaves out */
    struct tally_sums sums;
    size_t first_row, row_count;
    uint64_t rank;
};

/* Groups, and the rows of each, come largest first. A zeroed table may be given to tally_table_deinit(). */
struct tally_table {
    const struct profile *profile;
    struct tally_query query;
    struct tally_sums sums;
    VECTOR(struct tally_group) groups;
    VECTOR(struct tally_row) rows;
    VECTOR(struct tally_failure) failures;
    bool has_unseen_transfers; /* some of the selected threads have made calls whose bytes are not counted */
};

/* Why a selection cannot apply to tallies, which have no time and no stack; or NULL. */
const char *tally_obstacle(const struct selection *selection);

/* Fails if the topic was not recorded, or the selection cannot apply. */
MUST_CHECK struct error *tally_table_init(struct tally_table *table, const struct profile *profile,
                                          const struct selection *selection, struct tally_query query);
void tally_table_deinit(struct tally_table *table);
