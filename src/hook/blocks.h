/* What is done around a call of the allocator, when the sampler or the set of sampled blocks has not ruled it out. */
#pragma once

#include "hook/address_set.h"
#include "hook/report.h"
#include "hook/sampler.h"

/* The freeing of a block that this is unsure of is reported too. The recorder ignores those that it does not know. */
HOOK_SHARED struct address_set sampled_blocks;

struct allocation {
    size_t size;
    const void *caller;
    enum sampler_verdict verdict;
};

/* Before and after the allocator's call. `block` is NULL if that failed, and is returned. */
struct allocation allocation_begin(size_t size, const void *caller);
void *allocation_end(const struct allocation *allocation, void *block);

/* Likewise for realloc. With a size of 0, NULL means that the old block was freed. */
struct reallocation {
    struct allocation allocation;
    const void *sampled; /* the old block, or NULL if that is of no interest */
    int ticket;
};
struct reallocation reallocation_begin(const void *old, size_t size, const void *caller);
void *reallocation_end(const struct reallocation *reallocation, void *block);

HOOK_INLINE bool block_may_be_sampled(const void *block)
{
    return __builtin_expect(address_set_may_hold(&sampled_blocks, block), 0);
}

/* Before the allocator is given the block. */
void block_release(const void *block);
