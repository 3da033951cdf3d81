/* What a perf.data file says about its recording: in sections around its records or, in a pipe, in records. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "base/vector.h"
#include "format/perf_data/layout.h"
#include "format/perf_data/records.h"

enum {
    DATA_EVENT_LIMIT = 1 << 14,
    DATA_NAME_BYTES = 65, /* as in struct utsname */
};

struct data_event {
    struct perf_event_attr attributes; /* zero where the file's are shorter */
    char *name;                        /* NULL if the file has none */
};

/* Where the scheduler's tracepoints have their fields. An id is 0 if it was not recorded. */
struct scheduler_formats {
    uint64_t switch_id, prev_pid_at, prev_state_at, next_pid_at;
    struct {
        uint64_t id, pid_at;
    } wakings[2];
};

/* The build id that the file gives for a path, and the files that were mapped from there. */
struct stated_build {
    char id[DATA_BUILD_ID_TEXT_BYTES];
    uint64_t inode, generation;
    bool is_ambiguous; /* there were several, and nothing says which one the id is of */
};

/* A zeroed header is empty. The texts are empty if the file lacks them. */
struct data_header {
    VECTOR(struct data_event) events;
    struct map event_rows;   /* 1 + the row, by each id of the event */
    struct map builds;       /* by a hash of the path */
    bool has_switch_records; /* of PERF_RECORD_SWITCH */
    char host_name[DATA_NAME_BYTES], kernel_release[DATA_NAME_BYTES], architecture[DATA_NAME_BYTES];
    struct buffer command_line;
    uint64_t unix_offset_ns; /* added to a record's time, it gives the time of day; 0 if it is not known */
    struct scheduler_formats scheduler;
};

/* Where a file has its records, and what is wrong around them. */
struct data_extent {
    struct cursor records;
    uint64_t offset;
    const char *damage; /* or NULL */
};

void data_header_deinit(struct data_header *header);

/* From all of a file that is not in pipe mode. */
MUST_CHECK struct error *data_header_read(struct data_header *header, struct cursor file, struct data_extent *ret);

/* From a record of perf's own. Those that say nothing of use are passed over. */
MUST_CHECK struct error *data_header_take(struct data_header *header, const struct data_record *record);

/* These give NULL if there is none. */
struct data_event *data_header_event(const struct data_header *header, uint64_t id);
struct stated_build *data_header_build(const struct data_header *header, const char *path);

/* Writes `size` bytes in hexadecimal, or as many as a build id has room for. */
void data_build_id_format(const uint8_t *bytes, size_t size, char ret[DATA_BUILD_ID_TEXT_BYTES]);
