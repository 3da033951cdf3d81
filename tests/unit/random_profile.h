/* Seeded profiles that use every field, and a description of one that does not depend on its row numbers. */
#pragma once

#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"
#include "profile/labels.h"
#include "unit.h"

static inline struct profile *empty_profile(void)
{
    struct profile *profile = NULL;
    assert_ok(profile_create(&profile));
    return profile;
}

static inline uint32_t string_row(struct profile *profile, const char *string)
{
    uint32_t row;
    assert_ok(profile_intern_string(profile, text_of(string), &row));
    return row;
}

static inline uint32_t numbered_string(struct profile *profile, const char *prefix, uint64_t number)
{
    char string[64];
    snprintf(string, sizeof(string), "%s%" PRIu64, prefix, number);
    return string_row(profile, string);
}

static inline uint32_t random_location(struct profile *profile, uint64_t *seed)
{
    uint64_t number = random_below(seed, 4);
    struct profile_binary binary = {numbered_string(profile, "/lib/", number), numbered_string(profile, "ab", number),
                                    (uint32_t)number};
    uint32_t binary_row, row;
    assert_ok(profile_intern_binary(profile, binary, &binary_row));
    uint64_t address = random_below(seed, 6) * 0x3000000000000123;
    enum location_kind kind = random_below(seed, 12) ? LOCATION_CODE : LOCATION_TRUNCATED + random_below(seed, 3);
    size_t known = profile->locations.count;
    assert_ok(profile_intern_location(profile, kind, binary_row, address, &row));
    if (row < known || kind != LOCATION_CODE)
        return row;

    struct profile_symbol symbols[3];
    size_t count = random_below(seed, ARRAY_SIZE(symbols) + 1);
    for (size_t i = 0; i < count; i++) {
        symbols[i].name = numbered_string(profile, "f", random_below(seed, 8));
        symbols[i].file = numbered_string(profile, "file", i);
        symbols[i].line = (uint32_t)random_next(seed);
        symbols[i].column = (uint32_t)random_below(seed, 200);
        symbols[i].discriminator = (uint32_t)random_below(seed, 3);
    }
    assert_ok(profile_name_location(profile, row, address - random_below(seed, 300), symbols, count));
    return row;
}

static inline uint32_t random_stack(struct profile *profile, uint64_t *seed)
{
    uint32_t stack = 0;
    for (uint64_t depth = random_below(seed, 7); depth > 0; depth--)
        assert_ok(profile_intern_stack(profile, (struct profile_stack){stack, random_location(profile, seed)}, &stack));
    return stack;
}

static inline uint32_t random_thread(struct profile *profile, uint64_t *seed)
{
    uint32_t tid = (uint32_t)random_below(seed, 5), row;
    struct profile_thread thread = {UINT32_MAX - tid / 2, tid, numbered_string(profile, "process", tid / 2),
                                    numbered_string(profile, "thread", tid)};
    for (uint32_t i = 0; i < tid % 3; i++) {
        struct profile_label label = {thread.labels, numbered_string(profile, "key", i),
                                      numbered_string(profile, "", tid), i ? string_row(profile, "bytes") : 0, i};
        assert_ok(profile_intern_label(profile, label, &thread.labels));
    }
    assert_ok(profile_intern_thread(profile, thread, &row));
    return row;
}

static inline uint16_t metric_row(struct profile *profile, uint32_t name, enum metric_unit unit)
{
    uint32_t row;
    assert_ok(profile_intern_metric(profile, (struct profile_metric){name, unit}, &row));
    return (uint16_t)row;
}

static inline struct profile_sample random_sample(struct profile *profile, uint64_t *seed)
{
    struct profile_sample sample = {.time_ns = random_below(seed, 1000000000) * 1000};
    sample.stack = random_stack(profile, seed);
    sample.thread = random_thread(profile, seed);
    return sample;
}

/* Sums of these weights are exact. */
static inline void add_random_samples(struct profile *profile, uint64_t *seed, size_t count)
{
    static const double weights[] = {1001001, 1001001, 1, 0, 0.25, -3, 0x1p40};
    for (size_t i = 0; i < count; i++) {
        struct profile_sample sample = random_sample(profile, seed);
        uint32_t unit = (uint32_t)random_below(seed, 2);
        sample.metric = metric_row(profile, numbered_string(profile, "m", unit), unit);
        sample.flags = (uint16_t)random_below(seed, 4);
        sample.weight = weights[random_below(seed, ARRAY_SIZE(weights))];
        assert_ok(profile_add_sample(profile, sample));
    }
}

/* Gives some of the samples branches, and some an access. */
static inline void add_random_details(struct profile *profile, uint64_t *seed)
{
    VECTOR_EACH(sample, &profile->samples) {
        struct profile_branch branches[3];
        struct branch_list list = {branches, random_below(seed, ARRAY_SIZE(branches) + 1)};
        for (size_t i = 0; i < list.count; i++) {
            uint64_t bits = random_next(seed);
            branches[i] = (struct profile_branch){random_location(profile, seed), 0, (uint16_t)bits,
                                                  (uint8_t)(bits >> 16), (uint8_t)(bits >> 24)};
            branches[i].to = random_location(profile, seed);
        }
        assert_ok(profile_add_branch_run(profile, list, &sample->branch_run));
        uint64_t bits = random_next(seed);
        struct profile_access access = {bits, ~bits, bits * 3, (uint32_t)bits, (uint32_t)random_below(seed, 3)};
        assert_ok(profile_add_access(profile, access, &sample->access));
    }
}

/* Makes a sample one of METRIC_WAIT. */
static inline void end_in_wait(struct profile *profile, struct profile_sample *sample, enum wait_cause cause)
{
    struct profile_stack stack = {sample->stack};
    assert_ok(profile_intern_location(profile, LOCATION_WAIT, 0, cause, &stack.location));
    assert_ok(profile_intern_stack(profile, stack, &sample->stack));
    metric_row(profile, string_row(profile, METRIC_WALL), UNIT_NANOSECONDS);
    sample->metric = metric_row(profile, string_row(profile, METRIC_WAIT), UNIT_NANOSECONDS);
    sample->flags |= SAMPLE_IN_WALL;
}

static inline uint32_t random_subject(struct profile *profile, uint64_t *seed)
{
    uint32_t kind = (uint32_t)random_below(seed, SUBJECT_FUTEX + 1), row = 0;
    struct profile_subject subject = {-(uint64_t)kind * 64, kind + 1, kind, numbered_string(profile, "lock", kind),
                                      kind + 2};
    if (kind)
        assert_ok(profile_intern_subject(profile, subject, &row));
    return row;
}

/* Waits and blame, which a file gives after the other samples of their flush; and as many additions to tallies. */
static inline void add_random_waits(struct profile *profile, uint64_t *seed, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        struct profile_sample sample = random_sample(profile, seed);
        struct profile_wait wait = {.subject = random_subject(profile, seed)};
        if (random_below(seed, 4)) {
            end_in_wait(profile, &sample, (enum wait_cause)random_below(seed, CAUSE_COUNT));
            wait.length_ns = random_below(seed, (uint64_t)1 << random_below(seed, 40));
            wait.waker_thread = random_thread(profile, seed);
            wait.waker_stack = random_stack(profile, seed);
            wait.owner_tid = (uint32_t)random_next(seed);
            wait.flags = (uint32_t)random_below(seed, 128);
        } else {
            sample.metric = metric_row(profile, string_row(profile, METRIC_BLAME), UNIT_NANOSECONDS);
        }
        const double weights[] = {(double)wait.length_ns, 1000001, 0, 0.25};
        sample.weight = weights[random_below(seed, ARRAY_SIZE(weights))];
        assert_ok(profile_add_wait(profile, sample, wait));

        uint32_t kind = (uint32_t)random_below(seed, TALLY_MIGRATION + 1);
        struct tally_key key = {kind, sample.thread, numbered_string(profile, "call", kind), kind * 70000};
        assert_ok(profile_add_tally(profile, (struct profile_tally){key, i + 1, sample.time_ns, wait.length_ns}));
    }
}

static inline void describe_location(struct buffer *text, const struct profile *profile, uint32_t row)
{
    const struct profile_location *location = &profile->locations.items[row];
    const struct profile_binary *binary = &profile->binaries.items[location->binary];
    buffer_printf(text, " [%u %" PRIx64 " %" PRIx64 " %s %s %u", location->kind, location->address,
                  location->function_start, profile_string(profile, binary->path),
                  profile_string(profile, binary->build_id), binary->flags);
    for (size_t i = 0; i < location->symbol_count; i++) {
        const struct profile_symbol *symbol = &profile->symbols.items[location->first_symbol + i];
        buffer_printf(text, " %s@%s:%u:%u/%u", profile_string(profile, symbol->name),
                      profile_string(profile, symbol->file), symbol->line, symbol->column, symbol->discriminator);
    }
    buffer_printf(text, "]");
}

static inline void describe_stack(struct buffer *text, const struct profile *profile, uint32_t stack)
{
    for (; stack; stack = profile->stacks.items[stack].caller)
        describe_location(text, profile, profile->stacks.items[stack].location);
}

static inline void describe_thread(struct buffer *text, const struct profile *profile, uint32_t row)
{
    const struct profile_thread *thread = &profile->threads.items[row];
    buffer_printf(text, " %u %u %s %s", thread->pid, thread->tid, profile_string(profile, thread->process_name),
                  profile_string(profile, thread->thread_name));
    LABEL_EACH(label, profile, thread->labels)
        buffer_printf(text, " %s=%s/%s/%u", profile_string(profile, label->key), profile_string(profile, label->value),
                      profile_string(profile, label->unit), label->is_number);
}

static inline void describe_wait(struct buffer *text, const struct profile *profile, const struct profile_wait *wait)
{
    const struct profile_subject *subject = &profile->subjects.items[wait->subject];
    buffer_printf(text, " waits %" PRIu64 " %u %u for %u %u %" PRIx64 " %s+%u until", wait->length_ns, wait->owner_tid,
                  wait->flags, subject->kind, subject->pid, subject->address, profile_string(profile, subject->name),
                  subject->offset);
    describe_thread(text, profile, wait->waker_thread);
    describe_stack(text, profile, wait->waker_stack);
}

static inline void describe_details(struct buffer *text, const struct profile *profile,
                                    const struct profile_sample *sample)
{
    struct branch_list list = profile_sample_branches(profile, sample);
    for (size_t i = 0; i < list.count; i++) {
        buffer_printf(text, " branch %u %u %u", list.items[i].cycles, list.items[i].flags, list.items[i].kind);
        describe_location(text, profile, list.items[i].from);
        describe_location(text, profile, list.items[i].to);
    }
    const struct profile_access *access = &profile->accesses.items[sample->access];
    if (sample->access)
        buffer_printf(text, " access %" PRIx64 " %" PRIx64 " %" PRIx64 " %u %u", access->address, access->instruction,
                      access->source, access->latency, access->flags);
}

/* Appends a line for each sample, with everything that it refers to. */
static inline void describe_samples(struct buffer *text, const struct profile *profile)
{
    VECTOR_EACH(sample, &profile->samples) {
        const struct profile_metric *metric = &profile->metrics.items[sample->metric];
        buffer_printf(text, "%" PRIu64 " %a %u %s %u", sample->time_ns, sample->weight, sample->flags,
                      profile_string(profile, metric->name), metric->unit);
        describe_thread(text, profile, sample->thread);
        describe_stack(text, profile, sample->stack);
        describe_details(text, profile, sample);
        if (sample->wait)
            describe_wait(text, profile, &profile->waits.items[sample->wait]);
        buffer_printf(text, "\n");
    }
}

static inline void assert_samples(const struct profile *profile, const struct buffer *expected)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    describe_samples(&text, profile);
    assert_true(text_equal(buffer_text(&text), buffer_text(expected)));
}
