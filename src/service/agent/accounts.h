/* What the agent has sampled and lost since it started, for /metrics. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "base/map.h"
#include "profile/profile.h"

enum {
    ACCOUNTS_MAX_SERVICES = 500
};

#define ACCOUNTS_IDLE_NS (3600 * SECOND_NS) /* after which a service gives up its place */

/* Zeroed accounts are empty. */
struct accounts {
    struct map services; /* by a hash of their profiler's name and their own */
    uint64_t cpu_samples, wait_samples;
    uint64_t truncated_samples[TRUNCATION_COUNT];
    uint64_t counters[COUNTER_COUNT];
    uint64_t skipped_ns; /* recorded, but forgotten before it could be cut */
};

void accounts_deinit(struct accounts *accounts);

/* Adds a profile from division_extract(). */
MUST_CHECK struct error *accounts_add(struct accounts *accounts, const char *profiler, const char *service,
                                      const struct profile *profile, uint64_t now_ns);

void accounts_close_idle(struct accounts *accounts, uint64_t now_ns);

void accounts_expose(const struct accounts *accounts, struct buffer *page);
