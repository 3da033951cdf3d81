/* V8 samples one thread by the wall clock, running or not. Only its samples in "(idle)" are known to be waits. */
#include <math.h>

#include "base/clock.h"
#include "format/json/v8_tree.h"

#define DEFAULT_PERIOD_NS ((double)MILLISECOND_NS) /* V8's own */

struct sampler {
    struct v8_file *file;
    struct profile *profile;
    struct v8_tree tree;
    bool counts_only; /* nothing says how long a sample is */
    uint16_t running, waiting;
};

static void sampler_deinit(struct sampler *sampler)
{
    v8_tree_deinit(&sampler->tree);
}

static struct error *add_metrics(struct sampler *sampler)
{
    if (sampler->counts_only)
        return import_metric(sampler->profile, text_of("samples"), UNIT_COUNT, &sampler->running);
    uint16_t wall;
    TRY(import_metric(sampler->profile, text_of(METRIC_WALL), UNIT_NANOSECONDS, &wall));
    TRY(import_metric(sampler->profile, text_of(METRIC_CPU), UNIT_NANOSECONDS, &sampler->running));
    return import_metric(sampler->profile, text_of(METRIC_WAIT), UNIT_NANOSECONDS, &sampler->waiting);
}

static struct error *add_sample(struct sampler *sampler, uint32_t node, uint64_t hits, struct profile_sample sample)
{
    TRY(v8_tree_stack(&sampler->tree, node, hits, &sample.stack));
    sample.metric = profile_stack_waits(sampler->profile, sample.stack, NULL) ? sampler->waiting : sampler->running;
    sample.repeats = hits - 1;
    sample.flags = sampler->counts_only ? 0 : SAMPLE_IN_WALL;
    return profile_add_sample(sampler->profile, sample);
}

/* From `startTime` to `endTime`; 0 if that is not known. */
static double stated_duration_ns(const struct v8_file *file)
{
    double duration = (file->end - file->start) * (double)(file->is_old ? SECOND_NS : MICROSECOND_NS);
    return file->has_start && file->has_end && duration > 0 && duration <= JSON_MAX_TIME_NS ? round(duration) : 0;
}

static int compare_times(const void *first, const void *second)
{
    const struct profile_sample *a = first, *b = second;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->weight, b->weight);
}

/* As in Chrome's DevTools, a sample lasts until the next in time, and the last one for the mean of the others. */
static void weigh_by_time(struct profile *profile)
{
    struct profile_sample *samples = profile->samples.items;
    size_t last = profile->samples.count - 1;
    bool is_sorted = true;
    for (size_t i = 0; i < last; i++)
        is_sorted &= samples[i].time_ns <= samples[i + 1].time_ns;
    if (!is_sorted)
        VECTOR_SORT(&profile->samples, compare_times);
    for (size_t i = 0; i < last; i++)
        samples[i].weight = (double)(samples[i + 1].time_ns - samples[i].time_ns);
    samples[last].weight =
        last ? round((double)(samples[last].time_ns - samples[0].time_ns) / (double)last) : DEFAULT_PERIOD_NS;
    profile->info.duration_ns = MAX(profile->info.duration_ns, samples[last].time_ns + (uint64_t)samples[last].weight);
    profile->info.has_times = true;
}

/* The old form's `startTime` is often cut to whole seconds, so there the first sample begins the profile. */
static struct error *add_timed_samples(struct sampler *sampler)
{
    struct v8_file *file = sampler->file;
    double *times = file->times_us.items, origin = file->has_deltas ? 0 : times[0];
    for (size_t i = 0; i < file->samples.count; i++) {
        times[i] += file->has_deltas && i ? times[i - 1] : 0;
        origin = MIN(origin, times[i]);
    }
    sampler->profile->info.duration_ns = file->has_deltas ? (uint64_t)stated_duration_ns(file) : 0;
    TRY(add_metrics(sampler));
    for (size_t i = 0; i < file->samples.count; i++) {
        double time_ns = round((times[i] - origin) * MICROSECOND_NS);
        if (time_ns > JSON_MAX_TIME_NS)
            return error_new("the time of sample %zu is decades after the first", i + 1);
        /* Until it is weighed, a sample's weight keeps the file's order among equal times. */
        struct profile_sample sample = {.time_ns = (uint64_t)time_ns, .weight = (double)i};
        TRY(add_sample(sampler, v8_tree_find(&sampler->tree, file->samples.items[i]), 1, sample));
    }
    weigh_by_time(sampler->profile);
    return NULL;
}

/* Shares the duration out among `count` samples, and gives the weight of one. */
static struct error *share_duration(struct sampler *sampler, double count, double *ret)
{
    double duration_ns = stated_duration_ns(sampler->file);
    sampler->profile->info.duration_ns = (uint64_t)duration_ns;
    sampler->counts_only = !count || duration_ns < count;
    *ret = sampler->counts_only ? 1 : round(duration_ns / count);
    return add_metrics(sampler);
}

static struct error *add_untimed_samples(struct sampler *sampler)
{
    struct v8_file *file = sampler->file;
    if (file->times_us.count)
        input_warn(file->source->input, "it has %zu samples but %zu times, so all samples weigh the same",
                   file->samples.count, file->times_us.count);
    struct profile_sample sample = {0};
    TRY(share_duration(sampler, file->has_all_samples ? (double)file->samples.count : 0, &sample.weight));
    VECTOR_EACH(id, &file->samples)
        TRY(add_sample(sampler, v8_tree_find(&sampler->tree, *id), 1, sample));
    return NULL;
}

static struct error *add_hits(struct sampler *sampler, double hits)
{
    double period;
    TRY(share_duration(sampler, sampler->file->has_all_nodes ? hits : 0, &period));
    for (uint32_t row = 0; row < sampler->file->nodes.count; row++) {
        uint64_t own = sampler->file->nodes.items[row].hits;
        if (own)
            TRY(add_sample(sampler, row, own, (struct profile_sample){.weight = (double)own * period}));
    }
    return NULL;
}

struct error *v8_finish(struct v8_file *file)
{
    CLEANUP(sampler_deinit) struct sampler sampler = {.file = file, .profile = file->source->profile};
    TRY(v8_tree_init(&sampler.tree, file));
    if (file->misfits)
        return error_new("%zu of its nodes and samples are not of the right kind", file->misfits);
    double hits = 0;
    VECTOR_EACH(node, &file->nodes)
        hits += (double)node->hits;

    /* The old form may end its times with that of the end. If the samples are cut short, the hits tell more. */
    size_t samples = file->samples.count, times = file->times_us.count;
    bool by_samples = samples && (file->has_all_samples || !hits);
    if (by_samples && times >= samples) {
        if (times > samples + 1)
            input_warn(file->source->input, "it has %zu times but only %zu samples", times, samples);
        TRY(add_timed_samples(&sampler));
    } else if (by_samples) {
        TRY(add_untimed_samples(&sampler));
    } else {
        TRY(add_hits(&sampler, hits));
    }
    v8_tree_warn(&sampler.tree);
    sampler.profile->info.target = file->title;
    return NULL;
}
