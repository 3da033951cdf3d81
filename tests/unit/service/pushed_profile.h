/* Small profiles like those that the agent pushes. */
#pragma once

#include "../random_profile.h"
#include "analysis/view.h"
#include "base/clock.h"

#define PUSHED_START_NS (1700000000 * SECOND_NS)
#define PUSHED_PERIOD_NS (SECOND_NS / 19)

static inline struct profile *profile_of_metric(const char *metric)
{
    struct profile *profile = empty_profile();
    uint32_t row;
    assert_ok(
        profile_intern_metric(profile, (struct profile_metric){string_row(profile, metric), UNIT_NANOSECONDS}, &row));
    profile->info = (struct profile_info){.collector = COLLECTOR_BPF,
                                          .complete = true,
                                          .frequency_hz = 19,
                                          .start_unix_ns = PUSHED_START_NS,
                                          .duration_ns = 15 * SECOND_NS};
    return profile;
}

/* The stack in which `caller` calls a function of /bin/app, at an address of its own. The name may be NULL. */
static inline uint32_t call_of(struct profile *profile, uint32_t caller, const char *name)
{
    uint32_t binary, location, stack;
    uint64_t address = 16 * profile->locations.count;
    assert_ok(profile_intern_binary(profile, (struct profile_binary){string_row(profile, "/bin/app")}, &binary));
    assert_ok(profile_intern_location(profile, LOCATION_CODE, binary, address, &location));
    if (name)
        assert_ok(
            profile_name_location(profile, location, address, &(struct profile_symbol){string_row(profile, name)}, 1));
    assert_ok(profile_intern_stack(profile, (struct profile_stack){caller, location}, &stack));
    return stack;
}

static inline void add_weight(struct profile *profile, uint32_t stack, uint64_t weight_ns, uint64_t samples)
{
    struct profile_sample sample = {.stack = stack, .weight = (double)weight_ns, .repeats = samples - 1};
    assert_ok(profile_add_sample(profile, sample));
}

static inline struct view *whole_view(const struct profile *profile)
{
    struct view *view = NULL;
    assert_ok(view_create(profile, &(struct selection){0}, &view));
    return view;
}
