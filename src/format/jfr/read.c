#include <errno.h>
#include <inttypes.h>

#include "base/input.h"
#include "format/import.h"
#include "format/jfr/jfr.h"
#include "format/jfr/reader.h"

static void reader_deinit(struct jfr_reader *reader)
{
    jfr_settings_deinit(&reader->settings);
    vector_deinit(&reader->heap_events);
    vector_deinit(&reader->frames);
    vector_deinit(&reader->symbols);
    buffer_deinit(&reader->name);
}

static bool is_context(const struct jfr_reader *reader, enum jfr_kind kind)
{
    if (reader->is_from_dwell)
        return kind == JFR_DWELL_RECORDING || kind == JFR_DWELL_HEAP;
    return kind == JFR_ACTIVE_SETTING || kind == JFR_JVM_INFORMATION || kind == JFR_DATA_LOSS ||
           kind == JFR_CPU_TIME_SAMPLES_LOST;
}

static bool is_sample(const struct jfr_reader *reader, enum jfr_kind kind)
{
    if (!reader->is_from_dwell)
        return jfr_is_sample(kind);
    return kind == JFR_DWELL_SAMPLE || kind == JFR_DWELL_WAIT || kind == JFR_DWELL_BLOCK || kind == JFR_DWELL_FOOTPRINT;
}

static struct error *read_event(struct jfr_reader *reader, const struct jfr_record *event, bool *valid)
{
    switch (event->type->kind) {
    case JFR_ACTIVE_SETTING:
        return jfr_read_setting(reader, event);
    case JFR_JVM_INFORMATION:
        return jfr_read_jvm(reader, event);
    case JFR_DATA_LOSS:
        reader->lost_bytes += event->values[FIELD_AMOUNT];
        return NULL;
    case JFR_CPU_TIME_SAMPLES_LOST:
        reader->profile->info.counters[COUNTER_LOST_SAMPLES] += (uint32_t)event->values[FIELD_LOST_SAMPLES];
        return NULL;
    case JFR_DWELL_RECORDING:
        return jfr_read_dwell_recording(reader, event);
    case JFR_DWELL_SAMPLE:
    case JFR_DWELL_WAIT:
        return jfr_read_dwell_sample(reader, event, valid);
    case JFR_DWELL_HEAP:
        jfr_read_dwell_heap(reader, event);
        return NULL;
    case JFR_DWELL_BLOCK:
        return jfr_read_dwell_block(reader, event, valid);
    case JFR_DWELL_FOOTPRINT:
        return jfr_read_dwell_footprint(reader, event);
    default:
        return jfr_read_sample(reader, event);
    }
}

static struct error *read_events(struct jfr_reader *reader, bool (*is_wanted)(const struct jfr_reader *, enum jfr_kind))
{
    struct jfr_chunk *chunk = reader->chunk;
    for (struct jfr_event event = {0}; jfr_next_event(chunk, &event);) {
        if (event.type_id == JFR_METADATA || event.type_id == JFR_CHECKPOINT)
            continue;
        const struct jfr_type *type = jfr_type_with_id(&chunk->types, event.type_id);
        if (!type)
            jfr_chunk_note_damage(chunk, event.offset, "an event's type is not in the metadata");
        if (!type || !is_wanted(reader, type->kind))
            continue;
        struct jfr_record record;
        jfr_get_value(&chunk->types, type, &event.fields, &record);
        bool valid = !event.fields.failed;
        if (valid)
            TRY(read_event(reader, &record, &valid));
        if (!valid)
            jfr_chunk_note_damage(chunk, event.offset, "an event does not match its type");
    }
    return NULL;
}

static struct error *read_chunk(struct jfr_reader *reader, struct jfr_chunk *chunk)
{
    reader->chunk = chunk;
    reader->is_from_dwell = chunk->types.by_kind[JFR_DWELL_SAMPLE] != NULL;
    jfr_settings_begin(&reader->settings);
    TRY(read_events(reader, is_context));
    TRY(jfr_settings_end(&reader->settings));
    return read_events(reader, is_sample);
}

/* What is wrong with a chunk that begins at `offset`, or NULL. */
static struct error *describe_damage(const struct jfr_chunk *chunk, size_t offset)
{
    const char *outcome = chunk->types.types.count ? "" : ", and has no metadata to read its events by";
    if (chunk->damage)
        return error_new("offset %zu: %s", offset + chunk->damage_offset, chunk->damage);
    if (chunk->header.is_open)
        return error_new("offset %zu: this chunk was never finished%s", offset, outcome);
    if (chunk->is_cut)
        return error_new("offset %zu: this chunk is cut short, after %zu of its %" PRIu64 " bytes%s", offset,
                         chunk->bytes.length, chunk->header.chunk_bytes, outcome);
    return chunk->types.types.count ? NULL : error_new("offset %zu: this chunk's metadata has no types", offset);
}

/* Sets `range` to the time that the chunks cover. */
static struct error *read_chunks(struct jfr_reader *reader, struct input *input, struct time_range *range)
{
    struct text file;
    TRY(input_contents(input, &file));
    *range = (struct time_range){.from_ns = UINT64_MAX, .until_ns = 0};
    for (size_t offset = 0; offset < file.length;) {
        CLEANUP(jfr_chunk_deinit) struct jfr_chunk chunk;
        CLEANUP(error_free_pointer) struct error *problem = jfr_chunk_init(&chunk, text_after(file, offset));
        if (problem && problem->code == ENOMEM)
            return TAKE(problem);
        size_t next = problem ? file.length : offset + chunk.bytes.length;
        if (chunk.types.types.count) {
            TRY(error_wrap(read_chunk(reader, &chunk), "offset %zu", offset));
            uint64_t start_ns = jfr_time_ns(&chunk, chunk.header.start_ticks);
            reader->covered_ns += chunk.header.duration_ns;
            range->from_ns = MIN(range->from_ns, start_ns);
            range->until_ns = MAX(range->until_ns, start_ns + MIN(chunk.header.duration_ns, INT64_MAX));
        }
        problem = problem ? error_wrap(problem, "offset %zu", offset) : describe_damage(&chunk, offset);
        if (problem && next == file.length && range->from_ns == UINT64_MAX)
            return TAKE(problem);
        if (problem) {
            input_warn(input, "%s; what could be read is kept", problem->message);
            reader->profile->info.complete = false;
        }
        offset = next;
    }
    return NULL;
}

/* Counts times from the start. The JDK reports a wait when it ends, so it may have begun long before. */
static void settle_times(struct profile *profile, struct time_range range)
{
    VECTOR_EACH(sample, &profile->samples) {
        struct profile_wait *wait = &profile->waits.items[sample->wait];
        if (sample->wait && sample->time_ns < range.from_ns &&
            !wait_clip(wait, &sample->time_ns, &sample->weight,
                       (struct time_range){.from_ns = range.from_ns, .until_ns = UINT64_MAX})) {
            wait->length_ns = 0;
            sample->weight = 0;
        }
        sample->time_ns = MAX(sample->time_ns, range.from_ns);
        if (!profile->info.complete)
            range.until_ns = MAX(range.until_ns, sample->time_ns + wait->length_ns);
        sample->time_ns -= range.from_ns;
    }
    profile->info.start_unix_ns = range.from_ns;
    profile->info.duration_ns = range.until_ns - range.from_ns;
}

/* Java's allocations go by the common name, unless those of malloc have it. */
static struct error *rename_java_metric(struct profile *profile)
{
    size_t none = profile->metrics.count, java = profile_find_metric(profile, JFR_JAVA_ALLOC);
    if (java == none)
        java = profile_find_metric(profile, JFR_JAVA_ALLOC_SAMPLED);
    if (java == none || profile_find_metric(profile, METRIC_ALLOC) != none)
        return NULL;
    return profile_intern_string(profile, text_of(METRIC_ALLOC), &profile->metrics.items[java].name);
}

/* Puts the best default first, whichever event came first in the file. */
static struct error *order_metrics(struct jfr_reader *reader)
{
    struct profile *profile = reader->profile;
    const char *const preferred[] = {METRIC_WALL, METRIC_CPU, profile_string(profile, reader->settings.event),
                                     METRIC_SAMPLES, METRIC_ALLOC};
    TRY(rename_java_metric(profile));
    CLEANUP(vector_deinit) VECTOR(struct profile_metric) order = {0};
    for (size_t i = 0; i < ARRAY_SIZE(preferred); i++) {
        size_t row = profile_find_metric(profile, preferred[i]);
        if (row < profile->metrics.count)
            TRY_ALLOC(VECTOR_PUSH(&order, profile->metrics.items[row]));
    }
    VECTOR_EACH(metric, &profile->metrics)
        TRY_ALLOC(VECTOR_PUSH(&order, *metric));
    return profile_keep_metrics(profile, order.items, order.count);
}

static void warn_of_gaps(const struct jfr_reader *reader, struct input *input, bool has_frees)
{
    if (reader->stackless_events)
        input_warn(input, "the stacks of %" PRIu64 " of its events are not in the file, and are shown as [truncated]",
                   reader->stackless_events);
    if (reader->lost_bytes)
        input_warn(input, "the JVM lost %" PRIu64 " bytes of events: totals may be too low", reader->lost_bytes);
    if (reader->heap_events.count && !has_frees)
        input_warn(input, "it has no frees, as with async-profiler's 'nofree', so every block counts as live");
    if (!reader->profile->samples.count && !reader->is_from_dwell)
        input_warn(input, "none of its events is a sample, an allocation or a wait");
}

struct error *jfr_read(const struct format_input *from, struct profile *profile)
{
    CLEANUP(reader_deinit) struct jfr_reader reader = {.profile = profile};
    profile->info.complete = profile->info.has_times = true;
    struct time_range range;
    bool has_frees;
    TRY(read_chunks(&reader, from->input, &range));
    TRY(jfr_add_live_blocks(&reader, &has_frees));
    TRY(jfr_adopt_threads(&reader));
    settle_times(profile, range);
    TRY(jfr_settle_heap(&reader));
    warn_of_gaps(&reader, from->input, has_frees);
    if (reader.is_from_dwell)
        return NULL;
    import_find_frequency(profile);
    return order_metrics(&reader);
}
