/* Folded stacks, lines and speedscope. */
#include <ctype.h>

#include "base/input.h"
#include "format/folded_stacks.h"
#include "format/import.h"
#include "format/json/json.h"
#include "service/refusal.h"
#include "service/server/ingest.h"

#define PROFILE_TYPE_WALL "wall:wall:nanoseconds:cpu:nanoseconds"
#define MAX_COUNT 0x1p63L

struct stacks_kind {
    const char *suffix, *type;
    bool is_sampled; /* its numbers are samples of time */
};

/* As Pyroscope has them. The first is the default. */
static const struct stacks_kind kinds[] = {
    {".cpu", PROFILE_TYPE_CPU, true},
    {".itimer", PROFILE_TYPE_CPU, true},
    {".wall", PROFILE_TYPE_WALL, true},
    {".seconds", PROFILE_TYPE_WALL, true},
    {".milliseconds", PROFILE_TYPE_WALL, true},
    {".microseconds", PROFILE_TYPE_WALL, true},
    {".nanoseconds", PROFILE_TYPE_WALL, true},
    {".alloc_objects", "memory:alloc_objects:count::"},
    {".alloc_space", "memory:alloc_space:bytes::"},
    {".inuse_objects", "memory:inuse_objects:count::"},
    {".inuse_space", "memory:inuse_space:bytes::"},
    {".alloc_in_new_tlab_objects", "memory:alloc_in_new_tlab_objects:count::"},
    {".alloc_in_new_tlab_bytes", "memory:alloc_in_new_tlab_bytes:bytes::"},
    {".alloc_outside_tlab_objects", "memory:alloc_outside_tlab_objects:count::"},
    {".alloc_outside_tlab_bytes", "memory:alloc_outside_tlab_bytes:bytes::"},
    {".live", "memory:live:count::"},
    {".bytes", "memory:samples:bytes::"},
    {".goroutines", "goroutine:goroutines:count::"},
    {".mutex_count", "mutex:contentions:count::"},
    {".mutex_duration", "mutex:delay:nanoseconds::"},
    {".block_count", "block:contentions:count::"},
    {".block_duration", "block:delay:nanoseconds::"},
    {".lock_count", "block:contentions:count::"},
    {".lock_duration", "block:delay:nanoseconds::"},
    {".exceptions", "exceptions:samples:count::"},
};

struct error *ingest_find_kind(struct text *app, const char *units, const struct stacks_kind **ret)
{
    for (*ret = kinds; *ret < kinds + ARRAY_SIZE(kinds); ++*ret) {
        if (app->length > strlen((*ret)->suffix) && text_ends_with(*app, (*ret)->suffix)) {
            app->length -= strlen((*ret)->suffix);
            return NULL;
        }
    }
    *ret = kinds;
    if (!units || !*units || strcmp(units, "samples") == 0)
        return NULL;
    return REFUSE(REFUSAL_INVALID,
                  "name: without an ending such as .alloc_space it means CPU time, which is not in '%.40s'", units);
}

static struct error *add_folded_line(struct folded_stacks *stacks, struct text line)
{
    size_t start = line.length;
    while (start && isdigit((uint8_t)line.bytes[start - 1]))
        start--;
    if (start == line.length || !start || !byte_is_blank(line.bytes[start - 1])) {
        return text_starts_with(line, "#")
                   ? NULL
                   : error_new("it does not end in a blank and a whole count, as in 'main;work 12'");
    }
    long double count = 0;
    for (size_t i = start; i < line.length && count < MAX_COUNT; i++)
        count = count * 10 + (line.bytes[i] - '0');
    if (count >= MAX_COUNT)
        return error_new("its count is too large");
    return folded_stacks_add(stacks, text_trim_start(text_trim_end((struct text){line.bytes, start})), count);
}

/* The reader of folded files would skip what it cannot read, and guess at lines that end in two numbers. */
static struct error *read_lines(struct input *input, enum stacks_format format, struct profile *profile)
{
    CLEANUP(folded_stacks_deinit) struct folded_stacks stacks = {profile};
    profile->info.complete = true;
    for (struct text line; input_next_line(input, &line);) {
        line = text_trim_end(line);
        if (line.length && memchr(line.bytes, 0, line.length))
            return input_wrap_error(input, error_new("this is not text; for a binary format, give 'format'"));
        if (line.length)
            TRY(input_wrap_error(input, format == STACKS_LINES ? folded_stacks_add(&stacks, text_trim_start(line), 1)
                                                               : add_folded_line(&stacks, line)));
    }
    TRY(input_take_error(input));
    return folded_stacks_finish(&stacks);
}

static struct error *decode(struct text bytes, struct profile *profile, void *context)
{
    const enum stacks_format *format = context;
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(input_destroy_pointer) struct input *input = NULL;
    TRY(input_create_in_memory(bytes, "the profile", &warnings, &input));
    if (*format != STACKS_SPEEDSCOPE)
        return read_lines(input, *format, profile);
    TRY(speedscope_format.read(&(struct format_input){input}, profile));
    if (!profile->info.complete && warnings.count)
        return error_new("%s", warnings.messages[0]);
    return profile->metrics.count > 1 ? error_new("its profiles are in different units") : NULL;
}

/* Only speedscope says what unit its numbers have. */
static struct error *find_factor(const struct stacks_hints *hints, const struct profile_type *type,
                                 enum metric_unit unit, double *ret)
{
    enum metric_unit wanted = profile_type_unit(type, ret);
    if (unit != UNIT_COUNT && unit != wanted)
        return REFUSE(REFUSAL_INVALID, "the profile is in %s, but the ending of the name means %s",
                      metric_unit_name(unit), hints->kind->type);
    *ret = unit == UNIT_COUNT && hints->kind->is_sampled ? (double)hints->period_ns : 1;
    return NULL;
}

struct error *ingest_stacks(struct delivery *delivery, const struct upload *upload, const struct stacks_hints *hints)
{
    struct profile *profile;
    TRY(delivery_decode(delivery, upload->bytes, decode, &(enum stacks_format){hints->format}, &profile));
    if (!profile->metrics.count)
        return NULL;
    profile->info.duration_ns = upload->duration_ns ?: profile->info.duration_ns;
    enum metric_unit unit = profile->metrics.items[0].unit;
    if (unit == UNIT_COUNT && hints->kind->is_sampled) {
        profile->info.frequency_hz = import_frequency_of((double)hints->period_ns);
        VECTOR_EACH(sample, &profile->samples)
            sample->repeats = sample->weight > 1 ? (uint64_t)MIN(sample->weight, 0x1p53) - 1 : 0;
    }
    struct delivery_column column = {.profile = profile,
                                     .end_sample = profile->samples.count,
                                     .labels = upload->labels,
                                     .time_unix_ns = upload->from_unix_ns};
    TRY(profile_type_parse(text_of(hints->kind->type), &column.type));
    TRY(find_factor(hints, &column.type, unit, &column.factor));
    return delivery_add(delivery, &column);
}
