/* The numbers of a perf.data file that Linux 6.1's <linux/perf_event.h> lacks. Most are in tools/perf/util/header.h. */
#pragma once

#include <linux/perf_event.h>

#include "base/compiler.h"

#define DATA_MAGIC "PERFILE2"
#define DATA_MAGIC_SWAPPED "2ELIFREP"
#define DATA_MAGIC_FIRST "PERFFILE"

#define DATA_KERNEL_PATH "[kernel.kallsyms]"

/* In a call chain, before the cookie of the record that has the user's part. */
#define DATA_CONTEXT_USER_DEFERRED ((uint64_t)-640)

enum {
    DATA_PIPE_HEADER_BYTES = 16,
    DATA_FEATURE_BITS = 256,
    DATA_BUILD_ID_BYTES = 20,
    DATA_BUILD_ID_TEXT_BYTES = 2 * DATA_BUILD_ID_BYTES + 1,

    DATA_FORMAT_LOST = 1 << 4,
    DATA_BRANCH_COUNTERS = 1 << 19,
    DATA_MISC_BUILD_ID_SIZE = 1 << 15,
    DATA_MISC_LOST_TO_FILTER = 1 << 15,
    DATA_UPDATE_NAME = 2,
};

enum data_record_type {
    DATA_CALLCHAIN_DEFERRED = 22,

    DATA_FIRST_OF_PERF = 64, /* perf writes these itself, and they have no time */
    DATA_ATTRIBUTES = 64,
    DATA_EVENT_TYPE = 65,
    DATA_TRACING_DATA = 66,
    DATA_BUILD_ID = 67,
    DATA_FINISHED_ROUND = 68,
    DATA_AUX_TRACE = 71,
    DATA_STAT = 76,
    DATA_EVENT_UPDATE = 78,
    DATA_FEATURE = 80,
    DATA_COMPRESSED = 81,
    DATA_COMPRESSED_2 = 83,
};

enum data_feature {
    FEATURE_TRACING_DATA = 1,
    FEATURE_BUILD_IDS = 2,
    FEATURE_HOST_NAME = 3,
    FEATURE_KERNEL_RELEASE = 4,
    FEATURE_ARCHITECTURE = 6,
    FEATURE_COMMAND_LINE = 11,
    FEATURE_EVENT_NAMES = 12,
    FEATURE_DIRECTORY = 24,
    FEATURE_CLOCK = 29,
};
