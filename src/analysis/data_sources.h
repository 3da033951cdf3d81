/* Where sampled accesses found their data, and how long they waited for it. */
#pragma once

#include "analysis/view.h"

enum memory_level {
    LEVEL_UNKNOWN,
    LEVEL_L1,
    LEVEL_FILL_BUFFER, /* the line was already on its way */
    LEVEL_L2,
    LEVEL_L3,
    LEVEL_L4,
    LEVEL_CACHE,
    LEVEL_RAM,
    LEVEL_PERSISTENT,
    LEVEL_CXL,
    LEVEL_IO,
    LEVEL_UNCACHED,
    LEVEL_REMOTE_CACHE,
    LEVEL_REMOTE_RAM,
    LEVEL_REMOTE_OTHER,
    LEVEL_L1_MISS, /* these say only where it was not */
    LEVEL_L2_MISS,
    LEVEL_L3_MISS,
    LEVEL_COUNT,
};

/* Of the kernel's union perf_mem_data_src. */
enum memory_level memory_level_of(uint64_t source);

/* A stable identifier, such as "L1" or "remote RAM". */
const char *memory_level_name(enum memory_level level);

/* Samples are counted alike, whatever their periods, as perf does. */
struct access_sums {
    uint64_t samples, timed_samples;
    double latency;
    uint32_t longest;
    uint64_t tlb_misses, locked, modified; /* the last: another core had written the line */
    uint64_t levels[LEVEL_COUNT];
};

void access_sums_add(struct access_sums *sums, const struct profile_access *access, uint64_t count);

/* The most common of those that are known, if any is. */
enum memory_level access_sums_level(const struct access_sums *sums);

/* Whether it has a latency or a level. Software events have both fields, and nothing in them. */
bool access_is_measured(const struct profile_access *access);

struct access_row {
    const char *name; /* of a level, or of a frame of the view */
    struct access_sums sums;
};

/* A zeroed one is empty. Rows are by latency, or where there is none by samples, largest first. */
struct access_table {
    const struct view *view;
    struct access_sums all;
    VECTOR(struct access_row) levels, functions;
};

/* Fails if none of the view's samples is measured. */
MUST_CHECK struct error *access_table_init(struct access_table *table, const struct view *view);
void access_table_deinit(struct access_table *table);
