/*
 * Chooses blocks. Marks fall on the bytes that a thread allocates as a Poisson process, and a block with a mark in it
 * is sampled: one of `size` bytes with probability 1 - e^(-size/interval), whatever came before it.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "hook/hook.h"
#include "hook/report_self.h"

/* The next mark is on this byte, counted from 1. While it is 0, as in a new thread, every call takes the long way. */
HOOK_SHARED REPORT_THREAD_LOCAL uint64_t sampler_countdown;

/* True if the block is not sampled, and there is no more to do. */
HOOK_INLINE bool sampler_skips(size_t size)
{
    if (!HOOK_LIKELY(size < sampler_countdown))
        return false;
    sampler_countdown -= size;
    return true;
}

/* 0 samples every block. */
void sampler_start(uint64_t interval_bytes);
bool sampler_is_started(void);
void sampler_forked(void);

/*
 * The long way. Until sampler_leave() nothing else in the thread is sampled, so a block counts once, however the
 * allocator's functions call one another. Only the outermost call is to be left.
 */
enum sampler_verdict {
    SAMPLER_NESTED,
    SAMPLER_SKIPPED,
    SAMPLER_CHOSEN,
};
enum sampler_verdict sampler_enter(size_t size);
void sampler_leave(void);

/* Random bits for the block that has just been chosen, which tell nothing of the marks. */
uint32_t sampler_lot(void);
