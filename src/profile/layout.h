/* The numbers that the writer and the reader of .dwell files share. docs/file-format.md says what they mean. */
#pragma once

#include "base/compiler.h"

#define FILE_MAGIC "\211DWELL\r\n"

enum {
    FILE_MAJOR_VERSION = 1,
    FILE_MINOR_VERSION = 2,
    FILE_MAGIC_BYTES = 8,
    FILE_MAX_PAYLOAD_BYTES = 32 * MIB,
    FILE_MAX_STRING_BYTES = 16 * MIB,
    FILE_MAX_EXPANSION = 32, /* with a byte or more for each row, this ties a reader's memory to the file's size */
};

struct file_header {
    char magic[FILE_MAGIC_BYTES];
    uint16_t major_version, minor_version;
    uint32_t checksum;
};

struct chunk_header {
    uint32_t stored_bytes, payload_bytes;
    uint32_t checksum; /* continues the one before it, so that a chunk is valid only in its place */
};

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "headers are copied to and from the file as they are");

enum section_tag {
    SECTION_END = 1,
    SECTION_RESTART = 2,
    SECTION_STRINGS = 3,
    SECTION_BINARIES = 4,
    SECTION_SYMBOLS = 5,
    SECTION_LOCATIONS = 6,
    SECTION_STACKS = 7,
    SECTION_THREADS = 8,
    SECTION_METRICS = 9,
    SECTION_INFO = 10,
    SECTION_COUNTERS = 11,
    SECTION_SAMPLES = 12,
    SECTION_PROBLEMS = 13,
    SECTION_SUBJECTS = 14,
    SECTION_WAITS = 15,
    SECTION_TALLIES = 16,
    SECTION_LABELS = 17,
    SECTION_BLOCKS = 18,
    SECTION_FATES = 19,
    SECTION_FOOTPRINTS = 20,
    SECTION_COUNT
};

/* The tags of each section's columns. */
// clang-format off
enum { END_FLAGS };
enum { STRING_LENGTH, STRING_BYTES };
enum { BINARY_PATH, BINARY_BUILD_ID, BINARY_FLAGS, BINARY_FINGERPRINT, BINARY_MAPPED_OFFSET, BINARY_MAPPED_BYTES };
enum { SYMBOL_NAME, SYMBOL_FILE, SYMBOL_LINE, SYMBOL_COLUMN, SYMBOL_DISCRIMINATOR };
enum { LOCATION_KIND, LOCATION_BINARY, LOCATION_ADDRESS, LOCATION_FUNCTION_OFFSET, LOCATION_SYMBOL_COUNT };
enum { STACK_CALLER, STACK_LOCATION };
enum { THREAD_PID, THREAD_TID, THREAD_PROCESS_NAME, THREAD_NAME, THREAD_LABELS };
enum { LABEL_REST, LABEL_KEY, LABEL_VALUE, LABEL_UNIT, LABEL_IS_NUMBER };
enum { METRIC_NAME, METRIC_UNIT };
enum { INFO_COLLECTOR, INFO_FLAGS, INFO_FREQUENCY, INFO_START, INFO_DURATION, INFO_TARGET, INFO_KERNEL_RELEASE,
       INFO_ARCHITECTURE, INFO_ALLOC_INTERVAL };
enum { COUNTER_NUMBER, COUNTER_VALUE };
enum { SAMPLE_STACK, SAMPLE_TIME, SAMPLE_THREAD, SAMPLE_METRIC, SAMPLE_FLAGS, SAMPLE_WEIGHT, SAMPLE_WEIGHT_BITS };
enum { PROBLEM_BINARY, PROBLEM_TEXT };
enum { SUBJECT_KIND, SUBJECT_PID, SUBJECT_ADDRESS, SUBJECT_NAME, SUBJECT_OFFSET };
/* These follow the columns that samples and waits share. */
enum { SAMPLE_REPEATS = SAMPLE_WEIGHT_BITS + 1 };
enum { WAIT_LENGTH = SAMPLE_WEIGHT_BITS + 1, WAIT_SUBJECT, WAIT_WAKER_THREAD, WAIT_WAKER_STACK, WAIT_OWNER, WAIT_FLAGS };
enum { TALLY_KIND, TALLY_THREAD, TALLY_NAME, TALLY_DETAIL, TALLY_TIMES, TALLY_TOTAL, TALLY_LARGEST };
enum { BLOCK_STACK, BLOCK_TIME, BLOCK_THREAD, BLOCK_SHARERS, BLOCK_ID, BLOCK_LIFETIME, BLOCK_FATE, BLOCK_FLAGS, BLOCK_SIZE,
       BLOCK_BYTES, BLOCK_CALLS };
enum { FATE_ID, FATE_TIME, FATE_KIND };
enum { FOOTPRINT_TIME, FOOTPRINT_PID, FOOTPRINT_KIB };
// clang-format on

enum {
    END_FLAG_PARTIAL = 1 << 0, /* the file is whole, but was made from one that was not */
    INFO_FLAG_HAS_TIMES = 1 << 0,
    INFO_FLAG_USER_ONLY = 1 << 1,
    INFO_FLAG_HAS_WAITS = 1 << 2,
    INFO_FLAG_HAS_SYSCALLS = 1 << 3,
    INFO_FLAG_HAS_GAPS = 1 << 4,
    INFO_FLAG_MARKS_ALL_CUTS = 1 << 5,
    INFO_FLAG_HAS_BLOCKS = 1 << 6,
    INFO_FLAG_PEAK_IS_MARKED = 1 << 7,
};

/* Any other value of BLOCK_CALLS has the bits of a double. */
enum {
    CALLS_AS_SAMPLES = 0,
    CALLS_BY_SIZE = 1,
};
