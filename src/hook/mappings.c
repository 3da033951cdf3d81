/* The program's own anonymous mappings. The allocator's are left out, since its blocks are counted. */
#include <stdarg.h>
#include <sys/mman.h>

#include "hook/blocks.h"
#include "hook/moves.h"
#include "hook/next.h"

/* Where they begin, sampled or not: mremap is not told what kind of mapping it moves. */
static struct address_set anonymous;

/* Until then, no unmapping is of interest. */
static bool has_reported;

struct change {
    struct allocation allocation;
    const void *old;
    size_t old_size; /* 0 if nothing is given up */
    int ticket;
};

static bool is_watched(const void *caller)
{
    next_prepare();
    return sampler_is_started() && !library_holds(next.allocator, caller);
}

static void report_gone(const void *address, size_t size)
{
    if (size && __atomic_load_n(&has_reported, __ATOMIC_RELAXED))
        report_unmap((uintptr_t)address, size);
}

/* `size` is 0 if no anonymous memory is asked for. */
static struct change begin_change(const void *old, size_t old_size, size_t size, const void *caller)
{
    struct change change = {
        .allocation = allocation_begin(round_up_to_page(size), caller),
        .old = old,
        .old_size = round_up_to_page(old_size),
    };
    if (change.old_size)
        change.ticket = moves_begin(old, change.old_size);
    return change;
}

static void end_release(const struct change *change, bool has_succeeded)
{
    if (!change->old_size)
        return;
    if (has_succeeded)
        report_gone(change->old, change->old_size);
    moves_end(change->ticket);
}

static void *end_change(const struct change *change, void *mapping)
{
    const struct allocation *allocation = &change->allocation;
    end_release(change, mapping != MAP_FAILED);
    if (mapping && mapping != MAP_FAILED && allocation->size && allocation->verdict != SAMPLER_NESTED) {
        address_set_add(&anonymous, mapping);
        if (allocation->verdict == SAMPLER_CHOSEN) {
            struct report_block report = {
                .address = (uintptr_t)mapping, .size_bytes = allocation->size, .lot = sampler_lot(), .mapped = true};
            moves_await(mapping, allocation->size);
            __atomic_store_n(&has_reported, true, __ATOMIC_RELAXED);
            report_allocation(&report, allocation->caller);
        }
    } else if (mapping && mapping != MAP_FAILED) {
        address_set_remove(&anonymous, mapping); /* one that was unmapped as part of a larger range */
    }
    allocation_end(allocation, NULL);
    return mapping;
}

HOOK_EXPORT void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    if (!is_watched(HOOK_CALLER))
        return next.mmap(address, size, protection, flags, fd, offset);
    bool is_memory = flags & MAP_ANONYMOUS && protection != PROT_NONE; /* or it only reserves addresses */
    struct change change = begin_change(address, flags & MAP_FIXED ? size : 0, is_memory ? size : 0, HOOK_CALLER);
    return end_change(&change, next.mmap(address, size, protection, flags, fd, offset));
}

HOOK_EXPORT __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

static bool take_anonymous(const void *address)
{
    return address && address_set_remove(&anonymous, address) == ADDRESS_PRESENT;
}

HOOK_EXPORT void *mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & (MREMAP_FIXED | MREMAP_DONTUNMAP) ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (!is_watched(HOOK_CALLER))
        return next.mremap(old, old_size, size, flags, wanted);

    bool is_memory = take_anonymous(old), stays = flags & MREMAP_DONTUNMAP || !old_size;
    struct change change = begin_change(old, stays ? 0 : old_size, is_memory ? size : 0, HOOK_CALLER);
    void *mapping = next.mremap(old, old_size, size, flags, wanted);
    if (is_memory && (stays || mapping == MAP_FAILED))
        address_set_add(&anonymous, old);
    if (flags & MREMAP_FIXED && mapping != MAP_FAILED)
        report_gone(mapping, round_up_to_page(size));
    return end_change(&change, mapping);
}

HOOK_EXPORT int munmap(void *address, size_t size)
{
    if (!is_watched(HOOK_CALLER))
        return next.munmap(address, size);
    bool is_memory = take_anonymous(address);
    struct change change = begin_change(address, size, 0, HOOK_CALLER);
    int result = next.munmap(address, size);
    if (is_memory && result != 0)
        address_set_add(&anonymous, address);
    end_release(&change, result == 0);
    allocation_end(&change.allocation, NULL);
    return result;
}
