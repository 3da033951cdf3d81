#include "hook/blocks.h"

#include "hook/moves.h"
#include "hook/next.h"

struct address_set sampled_blocks;

struct allocation allocation_begin(size_t size, const void *caller)
{
    next_prepare();
    return (struct allocation){.size = size, .caller = caller, .verdict = sampler_enter(size)};
}

void *allocation_end(const struct allocation *allocation, void *block)
{
    if (allocation->verdict == SAMPLER_CHOSEN && block) {
        moves_await(block, 1);
        struct report_block report = {
            .address = (uintptr_t)block, .size_bytes = allocation->size, .lot = sampler_lot()};
        if (report_allocation(&report, allocation->caller))
            address_set_add(&sampled_blocks, block);
    }
    if (allocation->verdict != SAMPLER_NESTED)
        sampler_leave();
    return block;
}

static bool forget(const void *block)
{
    return block && address_set_remove(&sampled_blocks, block) != ADDRESS_ABSENT;
}

struct reallocation reallocation_begin(const void *old, size_t size, const void *caller)
{
    struct reallocation reallocation = {.allocation = allocation_begin(size, caller)};
    if (forget(old)) {
        reallocation.sampled = old;
        reallocation.ticket = moves_begin(old, 1);
    }
    return reallocation;
}

void *reallocation_end(const struct reallocation *reallocation, void *block)
{
    if (reallocation->sampled) {
        if (block || !reallocation->allocation.size)
            report_free((uintptr_t)reallocation->sampled);
        else
            address_set_add(&sampled_blocks, reallocation->sampled);
        moves_end(reallocation->ticket);
    }
    return allocation_end(&reallocation->allocation, block);
}

void block_release(const void *block)
{
    if (forget(block))
        report_free((uintptr_t)block);
}
