#include "profile/reconcile.h"

#include <math.h>

#include "base/buffer.h"
#include "base/clock.h"

enum {
    MAX_CANDIDATES = 16, /* for a common metric, so that files with a default each do not take quadratic time */
    MAX_LISTED = 6,      /* metrics in a note */
};

void metric_sources_deinit(struct metric_sources *sources)
{
    VECTOR_EACH(source, &sources->list)
        vector_deinit(&source->metrics);
    vector_deinit(&sources->list);
}

struct error *metric_sources_add(struct metric_sources *sources, const char *name, struct profile *profile,
                                 const struct profile *file)
{
    if (!file->metrics.count)
        return NULL;
    size_t end = profile->samples.count;
    TRY_ALLOC(VECTOR_PUSH(&sources->list, (struct metric_source){name, profile, end - file->samples.count, end,
                                                                 file->info.frequency_hz}));
    struct metric_source *source = &sources->list.items[sources->list.count - 1];
    VECTOR_EACH(own, &file->metrics) {
        struct profile_metric metric = *own;
        TRY(profile_intern_string(profile, file->strings.items[own->name], &metric.name));
        TRY_ALLOC(VECTOR_PUSH(&source->metrics, metric));
    }
    return NULL;
}

static const char *name_of(const struct metric_source *source, const struct profile_metric *metric)
{
    return profile_string(source->profile, metric->name);
}

static struct profile_metric *find_metric(const struct metric_source *source, const char *name)
{
    VECTOR_EACH(metric, &source->metrics) {
        if (strcmp(name_of(source, metric), name) == 0)
            return metric;
    }
    return NULL;
}

static size_t count_having(const struct metric_sources *sources, const char *name)
{
    size_t count = 0;
    VECTOR_EACH(source, &sources->list)
        count += find_metric(source, name) != NULL;
    return count;
}

/* A file may have several clocks. They measure the same time, so only one of them can count. */
static struct profile_metric *find_clock(const struct metric_source *source, const char *wanted)
{
    struct profile_metric *named = find_metric(source, METRIC_CPU);
    if (named || (wanted && (named = find_metric(source, wanted))))
        return named->unit == UNIT_NANOSECONDS ? named : NULL;
    VECTOR_EACH(metric, &source->metrics) {
        if (metric->unit == UNIT_NANOSECONDS && metric_is_clock(name_of(source, metric)))
            return metric;
    }
    named = source->frequency_hz ? find_metric(source, METRIC_SAMPLES) : NULL;
    return named && named->unit == UNIT_COUNT ? named : NULL;
}

/* The metric of a source that measures what `wanted` does, or CPU time if that is NULL. */
static struct profile_metric *find_equivalent(const struct metric_source *source, const char *wanted)
{
    if (!wanted || metric_is_clock(wanted))
        return find_clock(source, wanted);
    struct profile_metric *found = find_metric(source, wanted);
    for (size_t i = 0; !found && i < source->metrics.count; i++) {
        if (metric_answers_to(name_of(source, &source->metrics.items[i]), wanted))
            found = &source->metrics.items[i];
    }
    return found;
}

static bool equivalents_differ(const struct metric_sources *sources, const char *wanted)
{
    const char *name = wanted;
    uint32_t frequency_hz = 0;
    VECTOR_EACH(source, &sources->list) {
        const struct profile_metric *metric = find_equivalent(source, wanted);
        if (!metric)
            continue;
        name = name ? name : name_of(source, metric);
        frequency_hz = frequency_hz ? frequency_hz : source->frequency_hz;
        if (strcmp(name, name_of(source, metric)) != 0 ||
            (!wanted && metric->unit == UNIT_COUNT && source->frequency_hz != frequency_hz))
            return true;
    }
    return false;
}

static bool needs_rate(struct profile_metric metric, const char *new_name)
{
    return metric.unit == UNIT_COUNT && strcmp(new_name, METRIC_CPU) == 0;
}

static struct error *convert(struct metric_source *source, struct profile_metric *metric, const char *name)
{
    struct profile *profile = source->profile;
    uint32_t old_row, new_row;
    bool scales = needs_rate(*metric, name);
    TRY(profile_intern_metric(profile, *metric, &old_row));
    metric->unit = scales ? UNIT_NANOSECONDS : metric->unit;
    TRY(profile_intern_string(profile, text_of(name), &metric->name));
    TRY(profile_intern_metric(profile, *metric, &new_row));
    for (size_t i = source->first_sample; i < source->end_sample; i++) {
        struct profile_sample *sample = &profile->samples.items[i];
        if (sample->metric != old_row)
            continue;
        sample->metric = (uint16_t)new_row;
        if (scales)
            sample->weight = round(sample->weight * SECOND_NS / source->frequency_hz);
    }
    return NULL;
}

/* Leaves each profile with its sources' metrics alone, in their order, so that a renamed default stays the default. */
static struct error *drop_old_names(const struct metric_sources *sources)
{
    CLEANUP(vector_deinit) VECTOR(struct profile_metric) kept = {0};
    for (size_t i = 0; i < sources->list.count; i++) {
        const struct metric_source *source = &sources->list.items[i];
        VECTOR_EACH(metric, &source->metrics)
            TRY_ALLOC(VECTOR_PUSH(&kept, *metric));
        if (i + 1 == sources->list.count || source[1].profile != source->profile) {
            TRY(profile_keep_metrics(source->profile, kept.items, kept.count));
            kept.count = 0;
        }
    }
    return NULL;
}

static void describe_conversion(struct buffer *note, const struct metric_source *source,
                                const struct profile_metric *metric, const char *name)
{
    buffer_printf(note, "taking '%.80s' of %s", name_of(source, metric), source->name);
    if (needs_rate(*metric, name))
        buffer_printf(note, ", at %u Hz,", source->frequency_hz);
    buffer_printf(note, " as '%.80s'", name);
}

struct error *reconcile_names(struct metric_sources *sources, const char **wanted, struct warnings *notes)
{
    if (sources->list.count < 2 || !equivalents_differ(sources, *wanted))
        return NULL;
    const char *name = !*wanted || metric_is_clock(*wanted) ? METRIC_CPU : *wanted;
    CLEANUP(buffer_deinit) struct buffer note = {0};
    size_t count = 0;
    VECTOR_EACH(source, &sources->list) {
        struct profile_metric *metric = find_equivalent(source, *wanted);
        if (!metric || strcmp(name_of(source, metric), name) == 0)
            continue;
        if (!count++)
            describe_conversion(&note, source, metric, name);
        TRY(convert(source, metric, name));
    }
    if (count > 1)
        buffer_printf(&note, ", and likewise for %zu more", count - 1);
    if (count)
        warnings_add(notes, "%s", buffer_string(&note));
    *wanted = *wanted ? name : NULL;
    return drop_old_names(sources);
}

struct error *reconcile_check_units(const struct metric_sources *sources, const char *wanted)
{
    if (sources->list.count < 2)
        return NULL;
    /* For each string, the first source that has a metric of that name, and that metric's unit. */
    AUTO_FREE struct use {
        const struct metric_source *source;
        uint32_t unit;
    } *uses = calloc(sources->list.items[0].profile->strings.count, sizeof(*uses));
    TRY_ALLOC(uses);
    VECTOR_EACH(source, &sources->list) {
        VECTOR_EACH(metric, &source->metrics) {
            struct use *first = &uses[metric->name];
            const char *name = name_of(source, metric);
            if (!first->source)
                *first = (struct use){source, metric->unit};
            if (first->source != source && first->unit != metric->unit && (!wanted || strcmp(name, wanted) == 0))
                return error_new("%s measures '%.80s' (%s) and %s measures '%.80s' (%s), which do not add up; choose "
                                 "another with --metric, or compare their shares with 'dwell diff --normalize'",
                                 first->source->name, name, metric_unit_name(first->unit), source->name, name,
                                 metric_unit_name(metric->unit));
        }
    }
    return NULL;
}

const char *reconcile_common_metric(const struct metric_sources *sources)
{
    const char *tried[MAX_CANDIDATES];
    size_t tried_count = 0;
    for (size_t i = 0; i < sources->list.count && tried_count < MAX_CANDIDATES; i++) {
        const struct metric_source *source = &sources->list.items[i];
        const char *name = find_metric(source, METRIC_WALL) ? METRIC_WALL : name_of(source, source->metrics.items);
        bool is_new = true;
        for (size_t j = 0; j < tried_count; j++)
            is_new &= strcmp(tried[j], name) != 0;
        if (is_new && count_having(sources, name) == sources->list.count)
            return name;
        if (is_new)
            tried[tried_count++] = name;
    }
    return sources->list.count && count_having(sources, METRIC_CPU) == sources->list.count ? METRIC_CPU : NULL;
}

static void list_metrics(struct buffer *list, const struct metric_source *source)
{
    for (size_t i = 0; i < MIN(source->metrics.count, (size_t)MAX_LISTED); i++) {
        const struct profile_metric *metric = &source->metrics.items[i];
        buffer_printf(list, "%s'%.80s' (%s)", i ? ", " : "", name_of(source, metric), metric_unit_name(metric->unit));
    }
    if (source->metrics.count > MAX_LISTED)
        buffer_printf(list, " and %zu more", source->metrics.count - MAX_LISTED);
}

void reconcile_note_absent(const struct metric_sources *sources, const char *metric, struct warnings *notes)
{
    const struct metric_source *having = NULL;
    const struct profile_metric *shown = NULL;
    for (size_t i = 0; !shown && i < sources->list.count; i++)
        shown = find_metric(having = &sources->list.items[i], metric);
    VECTOR_EACH(source, &sources->list) {
        if (!shown || source->first_sample == source->end_sample || find_metric(source, metric))
            continue;
        CLEANUP(buffer_deinit) struct buffer list = {0};
        list_metrics(&list, source);
        warnings_add(notes, "%s measures %s, so it adds nothing to '%.80s' (%s) of %s; --metric chooses which is shown",
                     source->name, buffer_string(&list), metric, metric_unit_name(shown->unit), having->name);
    }
}
