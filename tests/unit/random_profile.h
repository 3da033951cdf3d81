/* Seeded profiles that use every field, and a description of one that does not depend on its row numbers. */
#pragma once

#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"
#include "profile/profile.h"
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

/* Sums of these weights are exact. */
static inline void add_random_samples(struct profile *profile, uint64_t *seed, size_t count)
{
    static const double weights[] = {1001001, 1001001, 1, 0, 0.25, -3, 0x1p40};
    for (size_t i = 0; i < count; i++) {
        struct profile_sample sample = {.time_ns = random_below(seed, 1000000000) * 1000};
        for (uint64_t depth = random_below(seed, 7); depth > 0; depth--) {
            struct profile_stack stack = {sample.stack, random_location(profile, seed)};
            assert_ok(profile_intern_stack(profile, stack, &sample.stack));
        }
        uint32_t tid = (uint32_t)random_below(seed, 5), metric;
        struct profile_thread thread = {UINT32_MAX - tid / 2, tid, numbered_string(profile, "process", tid / 2),
                                        numbered_string(profile, "thread", tid)};
        assert_ok(profile_intern_thread(profile, thread, &sample.thread));
        uint32_t unit = (uint32_t)random_below(seed, 2);
        assert_ok(profile_intern_metric(profile, (struct profile_metric){numbered_string(profile, "m", unit), unit},
                                        &metric));
        sample.metric = (uint16_t)metric;
        sample.flags = (uint16_t)random_below(seed, 4);
        sample.weight = weights[random_below(seed, ARRAY_SIZE(weights))];
        assert_ok(profile_add_sample(profile, sample));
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

/* Appends a line for each sample, with everything that it refers to. */
static inline void describe_samples(struct buffer *text, const struct profile *profile)
{
    VECTOR_EACH(sample, &profile->samples) {
        const struct profile_thread *thread = &profile->threads.items[sample->thread];
        const struct profile_metric *metric = &profile->metrics.items[sample->metric];
        buffer_printf(text, "%" PRIu64 " %a %u %s %u %u %u %s %s", sample->time_ns, sample->weight, sample->flags,
                      profile_string(profile, metric->name), metric->unit, thread->pid, thread->tid,
                      profile_string(profile, thread->process_name), profile_string(profile, thread->thread_name));
        for (uint32_t stack = sample->stack; stack; stack = profile->stacks.items[stack].caller)
            describe_location(text, profile, profile->stacks.items[stack].location);
        buffer_printf(text, "\n");
    }
}

static inline void assert_samples(const struct profile *profile, const struct buffer *expected)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    describe_samples(&text, profile);
    assert_true(text_equal(buffer_text(&text), buffer_text(expected)));
}
