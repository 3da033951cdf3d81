/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * Which processes run Python, for the walkers outside the kernel: the allocation hook, and the perf collector's probes.
 * The recorder alone writes the entries. A reader checks a version before and after, as with the rule cache.
 */
#pragma once

#include "abi/cache.h"
#include "abi/python.h"

enum {
    PYTHON_DIRECTORY_WAYS = 4 /* a process has one of this many entries in a row */
};

struct python_entry {
    uint32_t pid;     /* 0 in a free one */
    uint32_t version; /* odd while it changes */
    struct python_process process;
};

struct python_directory {
    struct python_entry entries[PYTHON_PROCESS_LIMIT];
    uint32_t described[PYTHON_DESCRIBED_SLOTS]; /* by the hook */
};

/* The place of the first entry that `pid` may have and `holder` has, or -1. */
ABI_INLINE int python_directory_search(const struct python_directory *directory, uint32_t pid, uint32_t holder)
{
    for (uint32_t way = 0; way < PYTHON_DIRECTORY_WAYS; way++) {
        uint32_t index = (pid + way) % PYTHON_PROCESS_LIMIT;
        if (__atomic_load_n(&directory->entries[index].pid, __ATOMIC_RELAXED) == holder)
            return (int)index;
    }
    return -1;
}

ABI_INLINE bool python_directory_find(const struct python_directory *directory, uint32_t pid,
                                      struct python_process *ret)
{
    int index = pid ? python_directory_search(directory, pid, pid) : -1;
    if (index < 0)
        return false;
    const struct python_entry *entry = &directory->entries[index];
    uint32_t version = entry->version;
    CACHE_BARRIER();
    *ret = entry->process;
    bool fits = entry->pid == pid;
    CACHE_BARRIER();
    return fits && version % 2 == 0 && entry->version == version;
}

/* Removes the entry if `process` is NULL. A process for which there is no room has no Python frames. */
ABI_INLINE void python_directory_set(struct python_directory *directory, uint32_t pid,
                                     const struct python_process *process)
{
    int index = python_directory_search(directory, pid, pid);
    if (index < 0 && process)
        index = python_directory_search(directory, pid, 0);
    if (index < 0)
        return;
    struct python_entry *entry = &directory->entries[index];
    entry->version |= 1;
    CACHE_BARRIER();
    entry->pid = process ? pid : 0;
    if (process)
        entry->process = *process;
    CACHE_BARRIER();
    entry->version++;
}
