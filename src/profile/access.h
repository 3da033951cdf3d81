/* What a sample says of the memory that its instruction used. That instruction is the innermost frame of its stack. */
#pragma once

#include "base/compiler.h"

/* The numbers are stored in profiles: add, never renumber. */
enum access_flag {
    ACCESS_HAS_ADDRESS = 1 << 0,
    ACCESS_HAS_LATENCY = 1 << 1,
    ACCESS_HAS_SOURCE = 1 << 2,
    ACCESS_IS_EXACT = 1 << 3, /* the sampled instruction is the one that made the access, and none after it */
};

/* Without flags, it stands for no access. */
struct profile_access {
    uint64_t address;     /* of the data, as the process saw it */
    uint64_t instruction; /* likewise, so less its location's address it gives where the binary was loaded */
    uint64_t source;      /* the kernel's union perf_mem_data_src */
    uint32_t latency;     /* in the event's own unit, which is mostly cycles */
    uint32_t flags;
};
