/* The binaries that the recorded processes had mapped. A file is used only if it is provably the one that ran. */
#pragma once

#include "collect/event.h"
#include "format/perf_data/kernel.h"
#include "record/binaries.h"

struct data_files {
    struct data_kernel *kernel;
    struct binary_set set;
    struct map known;             /* by a hash of path, identity and build id */
    uint64_t written_unix_ns;     /* a time by which the recording had been made, or 0 */
    size_t missing_count;         /* of those that a sample has needed */
    size_t trusted_count;         /* of those taken from the sysroot without proof */
    const struct binary *missing; /* the first */

    /* Calls data_mapping_check() for the mappings that are still to come. It is used once at most. */
    struct error *(*survey)(void *context);
    void *survey_context;
};

/* The files must not move, and the rest must outlive them. */
void data_files_init(struct data_files *files, struct data_kernel *kernel, const struct debug_search *search);
void data_files_deinit(struct data_files *files);

/* Decodes a PERF_RECORD_MMAP or MMAP2. The build id is empty unless it has one in place of the file's identity. */
bool data_mapping_read(const struct data_record *record, struct event *ret,
                       char build_id_ret[DATA_BUILD_ID_TEXT_BYTES]);

/* Marks the path's build id as ambiguous if another file has been mapped from there too. */
void data_mapping_check(const struct data_header *header, const struct mapping_report *report);

/* The binary of the mapping is opened when a sample needs it. */
MUST_CHECK struct error *data_files_map(struct data_files *files, const struct mapping_report *report,
                                        const char *build_id, uint64_t time_ns, struct mapping *ret);
