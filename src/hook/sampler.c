#include "hook/sampler.h"

#include <time.h>

#define LN_2 UINT64_C(0xb17217f7d1cf79ab) /* in units of 2^-64 */

enum {
    FRACTION_BITS = 32,
};

REPORT_THREAD_LOCAL uint64_t sampler_countdown;

static REPORT_THREAD_LOCAL struct {
    uint64_t random;         /* 0 until it is seeded */
    uint64_t kept_countdown; /* while it is inside */
    bool is_inside;
} thread;

static uint64_t interval, seeds_made;
static bool is_started;

/* SplitMix64's. */
static uint64_t mix(uint64_t bits)
{
    bits = (bits ^ bits >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    bits = (bits ^ bits >> 27) * UINT64_C(0x94d049bb133111eb);
    return bits ^ bits >> 31;
}

/* With no system call, which a sandbox might forbid. */
static uint64_t make_seed(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t seed = mix((uintptr_t)&thread + __atomic_add_fetch(&seeds_made, GOLDEN_RATIO, __ATOMIC_RELAXED));
    return mix(seed ^ ((uint64_t)now.tv_sec << 30 | (uint64_t)now.tv_nsec));
}

/* -log2(bits / 2^64) in fixed point. Floating point would set the program's exception flags, or spring its traps. */
static uint64_t negative_log2(uint64_t bits)
{
    int zeros = __builtin_clzll(bits);
    uint64_t mantissa = bits << zeros, fraction = 0;
    for (int i = 0; i < FRACTION_BITS; i++) {
        mantissa = (uint64_t)((unsigned __int128)mantissa * mantissa >> 64);
        uint64_t reached_two = mantissa >> 63;
        fraction = fraction << 1 | reached_two;
        mantissa <<= 1 - reached_two;
    }
    return ((uint64_t)(zeros + 1) << FRACTION_BITS) - fraction;
}

static uint64_t draw_countdown(void)
{
    thread.random = (thread.random ? thread.random : make_seed()) + GOLDEN_RATIO;
    uint64_t exponential = (uint64_t)((unsigned __int128)negative_log2(mix(thread.random) | 1) * LN_2 >> 64);
    unsigned __int128 bytes = (unsigned __int128)exponential * interval >> FRACTION_BITS;
    return bytes < UINT64_MAX ? (uint64_t)bytes + 1 : UINT64_MAX;
}

void sampler_start(uint64_t interval_bytes)
{
    interval = interval_bytes;
    __atomic_store_n(&is_started, true, __ATOMIC_RELEASE);
}

bool sampler_is_started(void)
{
    return __atomic_load_n(&is_started, __ATOMIC_ACQUIRE);
}

void sampler_forked(void)
{
    sampler_countdown = thread.kept_countdown = thread.random = 0;
}

enum sampler_verdict sampler_enter(size_t size)
{
    if (thread.is_inside)
        return SAMPLER_NESTED;
    thread.is_inside = true;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    uint64_t countdown = sampler_countdown;
    sampler_countdown = 0;
    if (!sampler_is_started())
        return SAMPLER_SKIPPED;
    if (!interval)
        return SAMPLER_CHOSEN;

    /* A thread's first block is measured against a draw like any other, or brief threads would be biased. */
    if (!countdown)
        countdown = draw_countdown();
    thread.kept_countdown = size < countdown ? countdown - size : draw_countdown();
    return size < countdown ? SAMPLER_SKIPPED : SAMPLER_CHOSEN;
}

uint32_t sampler_lot(void)
{
    return (uint32_t)mix(~thread.random);
}

void sampler_leave(void)
{
    sampler_countdown = thread.kept_countdown;
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    thread.is_inside = false;
}
