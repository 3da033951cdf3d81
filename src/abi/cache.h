/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * The rule cache: memory of fixed size that user space alone writes and the kernel's walk reads, with no lock and no
 * system call. A space table says which file is mapped where in one address space. Rules are keyed by file and block
 * of code, so every process that runs a file shares them.
 *
 * A writer changes a version number around its work, and a reader that sees it change treats the look-up as a miss.
 */
#pragma once

#include "abi/rule.h"

enum {
    CACHE_SETS = 1 << 15,
    CACHE_WAYS = 4,
    CACHE_ROWS = 32,       /* a block with more takes several ways */
    CACHE_RULES = 1 << 15, /* half are in use at a time; all of libLLVM has under a thousand distinct rules */

    SPACE_SETS = 256,
    SPACE_WAYS = 4,
    SPACE_TABLES = SPACE_SETS * SPACE_WAYS,
    SPACE_MAPPINGS = 128,
};

/* Rules with fixed numbers. */
enum {
    RULE_NUMBER_MISS,
    RULE_NUMBER_FRAME_POINTER,
    RULE_NUMBER_FIRST_FREE
};

/* File ids begin at 1 and are never reused. This one stands for all code that was generated at run time. */
#define FILE_ID_GENERATED UINT32_MAX

struct cache_tag {
    uint32_t file_id;
    uint32_t block; /* ELF virtual address / RULE_BLOCK_BYTES */
};

/* Sorted by start. The last row is repeated to the end. */
struct cache_rows {
    uint8_t starts[CACHE_ROWS];
    uint16_t rule_numbers[CACHE_ROWS];
};

struct cache_set {
    uint32_t version; /* odd during a change */
    uint32_t next_victim;
    struct cache_tag tags[CACHE_WAYS];
    uint8_t first[CACHE_WAYS], last[CACHE_WAYS]; /* the part of its block that each way covers */
    uint8_t padding[16];                         /* to a cache line */
    struct cache_rows rows[CACHE_WAYS];
};

struct space_mapping {
    uint64_t start;
    uint64_t bias; /* address - ELF virtual address */
    uint32_t size, file_id;
};

struct space_table {
    uint64_t version;    /* never reused; 0 during a change and after withdrawal */
    uint64_t space_id;   /* from arch_space_id(); never reused */
    uint64_t exec_pages; /* mm->exec_vm at `valid_ns`; once that differs, the table is out of date */
    uint64_t valid_ns;   /* the table shows the address space as it was at this time */
    struct space_mapping mappings[SPACE_MAPPINGS]; /* sorted by start */
};

struct cache_directory {
    uint64_t space_ids[SPACE_TABLES]; /* a copy of each table's, so that a search touches one cache line */
    struct rule rules[CACHE_RULES];
};

#define COMPILER_BARRIER() __asm__ volatile("" ::: "memory")

/* Other CPUs see the loads before this, and the stores, before those of the same kind after it. Free on x86-64. */
#if defined(__TARGET_ARCH_arm64)
/* BPF has no fence, but an atomic operation that gives back the old value is one. */
#define CACHE_BARRIER()                                          \
    do {                                                         \
        uint64_t fence_word = 0, *fence_address = &fence_word;   \
        __asm__ volatile("" : "+r"(fence_address) : : "memory"); \
        (void)__sync_lock_test_and_set(fence_address, 0);        \
        COMPILER_BARRIER();                                      \
    } while (0)
#elif defined(__aarch64__)
#define CACHE_BARRIER() __atomic_thread_fence(__ATOMIC_ACQ_REL)
#else
#define CACHE_BARRIER() COMPILER_BARRIER()
#endif

/* A sum that the compiler cannot turn into an OR, through which the verifier of Linux 6.1 keeps no bounds. */
ABI_INLINE uint64_t cache_add(uint64_t left, uint64_t right)
{
    __asm__("" : "+r"(right));
    return left + right;
}

ABI_INLINE uint32_t cache_set_index(struct cache_tag tag)
{
    /* Neighbouring blocks get neighbouring sets, and the golden ratio spreads the files. */
    return (tag.block + (tag.file_id * 0x9e3779b9U >> 17)) % CACHE_SETS;
}

/* The way that covers `offset` in the block, or -1. */
ABI_INLINE int cache_find_way(const struct cache_set *set, struct cache_tag tag, uint32_t offset)
{
    for (int way = 0; way < CACHE_WAYS; way++) {
        if (set->tags[way].block == tag.block && set->tags[way].file_id == tag.file_id && offset >= set->first[way] &&
            offset <= set->last[way])
            return way;
    }
    return -1;
}

ABI_INLINE uint32_t cache_find_rule_number(const struct cache_set *set, struct cache_tag tag, uint32_t offset)
{
    uint32_t version = set->version;
    CACHE_BARRIER();
    int way = cache_find_way(set, tag, offset);
    if (way < 0)
        return RULE_NUMBER_MISS;

    /* A binary search without branches: the verifier has one path to follow, and the processor none to mispredict. */
    const struct cache_rows *rows = &set->rows[way];
    uint64_t row = 0;
    for (uint64_t stride = CACHE_ROWS / 2; stride; stride /= 2)
        row = cache_add(row, ((uint64_t)rows->starts[row + stride] - offset - 1) >> 32 & stride);
    uint32_t number = rows->rule_numbers[row];
    CACHE_BARRIER();
    return version % 2 == 0 && set->version == version ? number : RULE_NUMBER_MISS;
}

/* The index of the table for an address space, or -1. */
ABI_INLINE int space_find_table(const struct cache_directory *directory, uint64_t space_id)
{
    uint64_t first = space_id % SPACE_SETS * SPACE_WAYS;
    for (uint64_t way = 0; way < SPACE_WAYS; way++) {
        if (directory->space_ids[first + way] == space_id)
            return (int)(first + way);
    }
    return -1;
}

/* The mapping that holds `address`, or NULL. Unused entries start at INT64_MAX. */
ABI_INLINE const struct space_mapping *space_find_mapping(const struct space_table *table, uint64_t address)
{
    uint64_t index = 0;
    for (uint64_t stride = SPACE_MAPPINGS / 2; stride; stride /= 2)
        index = cache_add(index, (int64_t)(table->mappings[index + stride].start - address - 1) >> 63 & stride);
    const struct space_mapping *mapping = &table->mappings[index];
    return address - mapping->start < mapping->size ? mapping : (const struct space_mapping *)0;
}
