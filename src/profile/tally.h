/* Exact totals for a thread over the whole recording. They have no time and no stack. */
#pragma once

#include "base/compiler.h"

/* The numbers are stored in profiles: add, never renumber. */
enum tally_kind {
    TALLY_LIFETIME = 0,   /* `total` is the nanoseconds for which the thread's waits were recorded */
    TALLY_SYSCALL = 1,    /* `name` is the call's, `detail` its errno value or 0; `total` and `largest` are times */
    TALLY_FILE_READ = 2,  /* `name` is the file's; `total` and `largest` are bytes */
    TALLY_FILE_WRITE = 3, /* likewise */
    TALLY_MIGRATION = 4,  /* `detail` is the CPU that it left, times 65,536, plus the one that it moved to */
};

#define SYSCALL_32_BIT_SUFFIX " (32-bit)" /* ends the name of such a call */

struct profile_tally {
    struct tally_key {
        uint32_t kind;
        uint32_t thread;
        uint32_t name; /* string */
        uint32_t detail;
    } key;
    uint64_t count, total, largest;
};
