/* Which processor this is, and sets of CPUs. */
#pragma once

#include "base/buffer.h"

enum cpu_vendor {
    CPU_OTHER,
    CPU_INTEL,
    CPU_AMD, /* Hygon too */
    CPU_ARM, /* any implementer */
};

struct cpu_identity {
    enum cpu_vendor vendor;
    unsigned family, model; /* as /proc/cpuinfo has them; on Arm, the implementer and the part */
    bool is_virtual;        /* under a hypervisor that admits to it */
    char name[64];          /* or empty */
};

/* Of the first processor in the text of /proc/cpuinfo. */
struct cpu_identity cpu_identity_parse(struct text cpuinfo);

/* Of this machine. Zeroed if it cannot be told. */
struct cpu_identity cpu_identity_read(void);

enum {
    CPU_MASK_LIMIT = 8192 /* the most that Linux can be built for */
};

struct cpu_mask {
    uint64_t words[CPU_MASK_LIMIT / 64];
};

/* From a list such as "0-3,8", which may be empty. */
MUST_CHECK bool cpu_mask_parse(struct text list, struct cpu_mask *ret);
void cpu_mask_write(struct buffer *buffer, const struct cpu_mask *mask);

static inline bool cpu_mask_has(const struct cpu_mask *mask, int cpu)
{
    return cpu >= 0 && cpu < CPU_MASK_LIMIT && (mask->words[cpu / 64] >> cpu % 64 & 1);
}

/* The lowest CPU above `after`, or -1. Begin with -1. */
int cpu_mask_next(const struct cpu_mask *mask, int after);
