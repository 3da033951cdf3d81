/* Finds the binaries at both ends of the branches that the CPU has recorded. */
#pragma once

#include <linux/perf_event.h>

#include "collect/event.h"
#include "record/batch.h"

/* A process as it was at a sample. */
struct branch_space {
    struct binary_set *binaries;
    struct process *process; /* NULL if its mappings are not known */
    uint64_t time_ns;
};

/* As on x86-64 and arm64 alike. */
static inline bool branches_is_kernel_address(uint64_t address)
{
    return address >> 63;
}

static inline struct perf_branch_entry branches_entry(struct raw_branches raw, size_t index)
{
    struct perf_branch_entry entry;
    memcpy(&entry, (const char *)raw.entries + index * sizeof(entry), sizeof(entry));
    return entry;
}

/* Without a mapping, the frame has no binary and the address as it was. */
MUST_CHECK struct error *branches_locate_address(struct branch_space space, uint64_t address, struct batch_frame *ret);

/* Appends a sample's newest branches, up to a profile's limit. Records of a call stack are no history, and add none. */
MUST_CHECK struct error *branches_locate(struct branch_space space, struct raw_branches raw,
                                         struct batch_branches *into);
