#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "format/json/speedscope_read.h"

#define PART_NAMED "profile %zu (%.80s)"

/* The format does not say what time was measured, so it is neither `cpu` nor `wall`. */
static const struct unit {
    const char *name, *metric;
    enum metric_unit unit;
    double scale;
} units[] = {
    {"none", METRIC_SAMPLES, UNIT_COUNT, 1},
    {"bytes", "bytes", UNIT_BYTES, 1},
    {"nanoseconds", "time", UNIT_NANOSECONDS, 1},
    {"microseconds", "time", UNIT_NANOSECONDS, MICROSECOND_NS},
    {"milliseconds", "time", UNIT_NANOSECONDS, MILLISECOND_NS},
    {"seconds", "time", UNIT_NANOSECONDS, SECOND_NS},
};

struct finisher {
    struct speedscope_file *file;
    struct profile *profile;
    uint32_t *stacks;    /* what each of the file's numbered stacks has become */
    uint32_t *last_part; /* and the number of the last part in which it was a sample's */
    size_t done, kept;   /* rows of the samples */
    double origin_ns;
    bool has_times; /* so far */
    bool has_order; /* some part is more than a table of sums */
};

static void finisher_deinit(struct finisher *finisher)
{
    free(finisher->stacks);
    free(finisher->last_part);
}

static struct error *name_stacks(struct finisher *finisher)
{
    const struct speedscope_file *file = finisher->file;
    size_t count = file->numbered->stacks.count;
    finisher->stacks = calloc(count, sizeof(*finisher->stacks));
    finisher->last_part = calloc(count, sizeof(*finisher->last_part));
    TRY_ALLOC(finisher->stacks && finisher->last_part);
    if (count > 1 && !file->locations.count)
        return error_new("a speedscope file without the names of its frames ('shared.frames')");

    bool has_warned = false;
    for (size_t row = 1; row < count; row++) {
        struct profile_stack call = file->numbered->stacks.items[row];
        finisher->stacks[row] = finisher->stacks[call.caller];
        if (call.location < file->locations.count) {
            TRY(import_descend(finisher->profile, file->locations.items[call.location], &finisher->stacks[row]));
            continue;
        }
        if (!has_warned)
            input_warn(file->source->input, "it uses frame %" PRIu32 " but names only %zu: those beyond are [unknown]",
                       call.location, file->locations.count);
        has_warned = true;
        TRY(import_descend_named(file->source->profile, "[unknown]", &finisher->stacks[row]));
    }
    return NULL;
}

/* A unit that the format does not have is a metric of that name. Samples without any weights are counted. */
static struct unit unit_of(const struct profile *profile, const struct speedscope_part *part)
{
    if (!part->unit || (part->stacks && !part->weights))
        return units[0];
    const char *name = profile_string(profile, part->unit);
    struct unit unit = {.name = name, .metric = name, .unit = UNIT_COUNT, .scale = 1};
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (strcmp(units[i].name, name) == 0)
            unit = units[i];
    }
    if (part->metric)
        unit.metric = profile_string(profile, part->metric);
    return unit;
}

static void warn_of_part(const struct finisher *finisher, const struct speedscope_part *part, size_t number)
{
    struct input *input = finisher->file->source->input;
    const char *name = profile_string(finisher->profile, part->name);
    if (part->stacks && !part->weights)
        input_warn(input, PART_NAMED " has no weights, so its samples are counted", number, name);
    else if (part->stacks != part->weights)
        input_warn(input, PART_NAMED " has %zu samples but %zu weights: keeping the first %zu", number, name,
                   part->stacks, part->weights, MIN(part->stacks, part->weights));
    else if (part->samples && !part->unit)
        input_warn(input, PART_NAMED " has no unit, so its weights are taken as counts", number, name);
}

static double start_of(const struct speedscope_part *part)
{
    return part->is_evented && (!part->has_start || part->first_event < part->start) ? part->first_event : part->start;
}

static void find_origin(struct finisher *finisher)
{
    finisher->origin_ns = INFINITY;
    VECTOR_EACH(part, &finisher->file->parts) {
        if (part->samples)
            finisher->origin_ns = MIN(finisher->origin_ns, start_of(part) * unit_of(finisher->profile, part).scale);
    }
}

/* speedscope lays samples end to end, and that gives their times. dwell's own files have the true ones, or none. */
static void set_time(struct finisher *finisher, const struct speedscope_part *part, double clock_ns,
                     struct profile_sample *sample)
{
    if (!part->has_extras) {
        finisher->has_times &= sample->weight >= 0 && clock_ns >= 0 && clock_ns + sample->weight <= JSON_MAX_TIME_NS;
        sample->time_ns = finisher->has_times ? (uint64_t)clock_ns : 0;
    }
}

static struct error *finish_part(struct finisher *finisher, const struct speedscope_part *part, uint32_t number)
{
    struct profile *profile = finisher->profile;
    if (!part->samples)
        return NULL;
    struct unit unit = unit_of(profile, part);
    struct profile_thread named = {.tid = number, .thread_name = part->name};
    uint16_t metric;
    uint32_t thread;
    TRY(import_metric(profile, text_of(unit.metric), unit.unit, &metric));
    TRY(profile_intern_thread(profile, part->has_extras ? part->thread : named, &thread));
    finisher->has_times &= part->has_extras ? part->has_times : unit.unit == UNIT_NANOSECONDS;
    finisher->has_order |= part->has_extras || part->is_evented;

    double clock_ns = round((part->is_evented ? part->first_event : part->start) * unit.scale - finisher->origin_ns);
    while (finisher->done < profile->samples.count && profile->samples.items[finisher->done].thread == number - 1) {
        struct profile_sample sample = profile->samples.items[finisher->done++];
        sample.weight = unit.scale > 1 ? round(sample.weight * unit.scale) : sample.weight;
        set_time(finisher, part, clock_ns, &sample);
        clock_ns += sample.weight;
        if (sample.stack == SPEEDSCOPE_GAP)
            continue;
        finisher->has_order |= finisher->last_part[sample.stack] == number;
        finisher->last_part[sample.stack] = number;
        sample.stack = finisher->stacks[sample.stack];
        sample.thread = thread;
        sample.metric = metric;
        profile->samples.items[finisher->kept++] = sample;
    }
    return NULL;
}

static void set_duration(struct profile *profile)
{
    VECTOR_EACH(sample, &profile->samples) {
        bool lasts = profile->metrics.items[sample->metric].unit == UNIT_NANOSECONDS;
        uint64_t length_ns = lasts ? (uint64_t)MIN(MAX(sample->weight, 0), JSON_MAX_TIME_NS) : 0;
        if (profile->info.has_times)
            profile->info.duration_ns = MAX(profile->info.duration_ns, sample->time_ns + length_ns);
        else
            sample->time_ns = 0;
    }
}

static void warn_of_events(const struct speedscope_file *file)
{
    struct input *input = file->source->input;
    if (file->stray_closes)
        input_warn(input, "events that close a frame that is not open are ignored: %" PRIu64, file->stray_closes);
    if (file->unclosed_frames)
        input_warn(input, "frames that are never closed end with their caller or their profile: %" PRIu64,
                   file->unclosed_frames);
    if (file->early_events)
        input_warn(input, "events that go back in time are given the time of the one before: %" PRIu64,
                   file->early_events);
}

struct error *speedscope_finish(struct speedscope_file *file)
{
    struct profile *profile = file->source->profile;
    if (!file->numbered)
        return error_new("a speedscope file without 'profiles'");
    CLEANUP(finisher_deinit) struct finisher finisher = {.file = file, .profile = profile, .has_times = true};
    TRY(name_stacks(&finisher));
    find_origin(&finisher);
    for (uint32_t i = 0; i < file->parts.count; i++) {
        warn_of_part(&finisher, &file->parts.items[i], i + 1);
        TRY(finish_part(&finisher, &file->parts.items[i], i + 1));
    }
    warn_of_events(file);
    profile->samples.count = finisher.kept;
    profile->info.has_times = finisher.has_times && finisher.has_order && !file->sums.summing;
    if (file->sums.summing)
        input_warn(file->source->input, "more than %d samples: all are counted, but without their times",
                   SAMPLE_SUMS_MAX_SINGLE);
    profile->info.target = file->name;
    set_duration(profile);
    return NULL;
}
