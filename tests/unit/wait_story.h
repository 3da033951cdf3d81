/* Profiles of waits, told a wait at a time. Times are in milliseconds, and stacks read "main;work;read". */
#pragma once

#include "base/clock.h"
#include "profile/profile.h"
#include "unit.h"

enum {
    STORY_PID = 100, /* also its main thread */
    STORY_MS = 1000,
};

struct told_wait {
    uint32_t tid;
    const char *stack;
    enum wait_cause cause;
    double from, until;
    uint32_t waker, owner, flags, subject;
    double stands_for; /* so many waits, if it was sampled */
    uint32_t pid;      /* if not STORY_PID */
};

static inline uint64_t story_ns(double ms)
{
    return (uint64_t)(ms * (double)MILLISECOND_NS + 0.5);
}

static inline uint32_t story_string(struct profile *profile, const char *string)
{
    uint32_t row;
    assert_ok(profile_intern_string(profile, text_of(string), &row));
    return row;
}

static inline uint16_t story_metric(struct profile *profile, const char *name)
{
    uint32_t row;
    assert_ok(
        profile_intern_metric(profile, (struct profile_metric){story_string(profile, name), UNIT_NANOSECONDS}, &row));
    return (uint16_t)row;
}

static inline struct profile *story_begin(void)
{
    struct profile *profile = NULL;
    assert_ok(profile_create(&profile));
    profile->info = (struct profile_info){.collector = COLLECTOR_BPF,
                                          .complete = true,
                                          .has_times = true,
                                          .has_waits = true,
                                          .start_unix_ns = SECOND_NS,
                                          .duration_ns = story_ns(STORY_MS)};
    story_metric(profile, METRIC_WALL);
    return profile;
}

/* Threads have no names, so their roles are their first functions. */
static inline uint32_t story_thread(struct profile *profile, uint32_t pid, uint32_t tid)
{
    uint32_t name = story_string(profile, "app"), row = 0;
    if (tid)
        assert_ok(
            profile_intern_thread(profile, (struct profile_thread){pid ? pid : STORY_PID, tid, name, name}, &row));
    return row;
}

static inline uint32_t story_stack(struct profile *profile, const char *frames)
{
    uint32_t stack = 0, location;
    while (*frames) {
        struct profile_symbol symbol = {0};
        size_t length = strcspn(frames, ";");
        assert_ok(profile_intern_string(profile, (struct text){frames, length}, &symbol.name));
        assert_ok(
            profile_intern_named_location(profile, (struct profile_location){.symbol_count = 1}, &symbol, &location));
        assert_ok(profile_intern_stack(profile, (struct profile_stack){stack, location}, &stack));
        frames += length + (frames[length] == ';');
    }
    return stack;
}

static inline uint32_t story_mutex(struct profile *profile, const char *symbol, uint32_t offset)
{
    struct profile_subject subject = {0x1000 + offset, STORY_PID, SUBJECT_MUTEX, story_string(profile, symbol),
                                      *symbol ? offset : 0};
    uint32_t row;
    assert_ok(profile_intern_subject(profile, subject, &row));
    return row;
}

static inline void story_wait(struct profile *profile, struct told_wait told)
{
    uint32_t stack = story_stack(profile, told.stack), location;
    assert_ok(profile_intern_location(profile, LOCATION_WAIT, 0, told.cause, &location));
    assert_ok(profile_intern_stack(profile, (struct profile_stack){stack, location}, &stack));
    uint64_t length_ns = story_ns(told.until) - story_ns(told.from);
    struct profile_sample sample = {story_ns(told.from),
                                    (double)length_ns * MAX(told.stands_for, 1),
                                    stack,
                                    story_thread(profile, told.pid, told.tid),
                                    story_metric(profile, METRIC_WAIT),
                                    SAMPLE_IN_WALL};
    struct profile_wait wait = {length_ns, told.subject, story_thread(profile, 0, told.waker),
                                0,         told.owner,   told.flags};
    assert_ok(profile_add_wait(profile, sample, wait));
}

#define WAIT(profile, ...) story_wait(profile, (struct told_wait){__VA_ARGS__})

static inline void story_run(struct profile *profile, uint32_t tid, const char *stack, unsigned from, unsigned until)
{
    for (unsigned ms = from; ms < until; ms++) {
        struct profile_sample sample = {story_ns(ms + 0.5),
                                        MILLISECOND_NS,
                                        story_stack(profile, stack),
                                        story_thread(profile, 0, tid),
                                        story_metric(profile, METRIC_CPU),
                                        SAMPLE_IN_WALL};
        assert_ok(profile_add_sample(profile, sample));
    }
}

static inline void story_blame(struct profile *profile, uint32_t tid, const char *stack, uint32_t subject, double at,
                               double ms)
{
    struct profile_sample sample = {story_ns(at), (double)story_ns(ms), story_stack(profile, stack),
                                    story_thread(profile, 0, tid), story_metric(profile, METRIC_BLAME)};
    assert_ok(profile_add_wait(profile, sample, (struct profile_wait){.subject = subject}));
}
