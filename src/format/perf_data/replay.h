/* Plays the kernel's records back, in order of time, through the recorder's own walker and builder. */
#pragma once

#include "format/perf_data/files.h"
#include "format/perf_data/stacks.h"
#include "format/switch_waits.h"
#include "record/builder.h"

struct replay {
    const struct data_header *header;
    struct profile *profile; /* its samples have the rows of their events for metrics, until the end */
    struct builder *builder;
    struct process_table processes;
    struct data_kernel kernel;
    struct data_files files;
    struct switch_waits waits;

    uint64_t start_ns, end_ns; /* of the records that have a time */
    size_t records_until_sweep;
    size_t mapping_count;   /* in all processes, at most */
    struct map last_values; /* of the counters that samples read */
    struct map deferred;    /* the samples that lack their user frames so far, by thread */
    size_t deferred_bytes;
    uint64_t overflowed, said_overflowed;   /* lost records, by the kernel's reports and by perf's total */
    uint64_t damaged_count, damaged_offset; /* of the records that could not be used, and of the first */
    struct batch_branches branches;         /* of the sample in hand */
    struct data_stacks stacks;
};

/* All three must outlive the replay. */
MUST_CHECK struct error *replay_create(const struct data_header *header, const struct debug_search *search,
                                       struct profile *profile, struct replay **ret);
void replay_destroy(struct replay *replay);
DEFINE_CLEANUP(struct replay, replay_destroy)

/* A data_record_handler. */
MUST_CHECK struct error *replay_record(void *context, const struct data_record *record);

/* Gives the profile its metrics, its waits, its last names and its info. */
MUST_CHECK struct error *replay_finish(struct replay *replay);

/* The rest is between this folder's files. */

/* Sets all that `ret` says of a thread. */
MUST_CHECK struct error *replay_identify(struct replay *replay, const struct data_stamp *stamp,
                                         struct process **process_ret, struct batch_sample *ret);

void replay_note_damage(struct replay *replay, const struct data_record *record);
