/*
 * The allocation hook: a library that stands in for the allocator's functions, passes every call on, and reports a
 * sample of the blocks. It allocates nothing itself, and holds no lock and no descriptor.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <unistd.h>

#define HOOK_EXPORT __attribute__((visibility("default")))
#define HOOK_SHARED extern __attribute__((visibility("hidden"))) /* so that it is not reached through the GOT */
#define HOOK_INLINE static inline __attribute__((always_inline))
#define HOOK_APART __attribute__((noinline)) /* keeps the common path free of a stack frame */
#define HOOK_CALLER __builtin_return_address(0)
#define HOOK_LIKELY(condition) __builtin_expect(!!(condition), 1)

#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15) /* a multiplier that spreads bits */

HOOK_INLINE uintptr_t round_up_to_page(uintptr_t value)
{
    return value + (-value & ((uintptr_t)getpagesize() - 1));
}

/*
 * Connects to the recorder, from any thread and at any time, but with success only once. Until then nothing is
 * reported. A NULL path only looks up the allocator, which is best done before the program has threads.
 */
bool hook_start(const char *channel_path);
