#include <math.h>

#include "format/jfr/reader.h"

/* The keys of the metrics count from 1, in the profile's order. */
static struct error *import_metrics(struct jfr_reader *reader)
{
    struct jfr_constant *constant;
    for (uint64_t key = 1; (constant = jfr_find_constant(reader->chunk, JFR_DWELL_METRIC, key)); key++) {
        if (constant->is_imported)
            break;
        struct jfr_record record;
        struct profile_metric metric = {0};
        uint32_t unit;
        TRY(jfr_open_constant(reader->chunk, constant, &record));
        TRY(jfr_field_text(reader, &record, FIELD_NAME, &metric.name));
        TRY(jfr_field_text(reader, &record, FIELD_UNIT, &unit));
        metric.unit = jfr_text_is(reader, unit, metric_unit_name(UNIT_NANOSECONDS)) ? UNIT_NANOSECONDS
                      : jfr_text_is(reader, unit, metric_unit_name(UNIT_BYTES))     ? UNIT_BYTES
                                                                                    : UNIT_COUNT;
        TRY(profile_intern_metric(reader->profile, metric, &constant->row));
        constant->is_imported = true;
        reader->has_wall |= jfr_text_is(reader, metric.name, METRIC_WALL);
    }
    return NULL;
}

struct error *jfr_read_dwell_recording(struct jfr_reader *reader, const struct jfr_record *event)
{
    struct profile_info *info = &reader->profile->info;
    info->complete &= event->values[FIELD_COMPLETE] != 0;
    info->has_times &= event->values[FIELD_HAS_TIMES] != 0;
    info->has_gaps |= event->values[FIELD_HAS_GAPS] != 0;
    info->has_waits |= event->values[FIELD_HAS_WAITS] != 0;
    info->user_only |= event->values[FIELD_USER_ONLY] != 0;
    info->counters[COUNTER_LOST_SAMPLES] += event->values[FIELD_LOST_SAMPLES];
    TRY(jfr_field_text(reader, event, FIELD_TARGET, &info->target));
    return import_metrics(reader);
}

static struct error *import_subject(struct jfr_reader *reader, uint64_t key, uint32_t *ret)
{
    struct jfr_constant *constant = jfr_find_constant(reader->chunk, JFR_DWELL_SUBJECT, key);
    if (constant && !constant->is_imported) {
        struct jfr_record record;
        TRY(jfr_open_constant(reader->chunk, constant, &record));
        struct profile_subject subject = {
            .address = record.values[FIELD_ADDRESS],
            .pid = (uint32_t)record.values[FIELD_PID],
            .kind = (uint32_t)record.values[FIELD_KIND],
            .offset = (uint32_t)record.values[FIELD_OFFSET],
        };
        TRY(jfr_field_text(reader, &record, FIELD_NAME, &subject.name));
        TRY(profile_intern_subject(reader->profile, subject, &constant->row));
        constant->is_imported = true;
    }
    *ret = constant ? constant->row : 0;
    return NULL;
}

static struct error *add_wait(struct jfr_reader *reader, const struct jfr_record *event, struct profile_sample sample)
{
    struct profile_wait wait = {
        .length_ns = jfr_span_ns(reader->chunk, event->values[FIELD_DURATION]),
        .owner_tid = (uint32_t)event->values[FIELD_OWNER],
        .flags = (uint32_t)event->values[FIELD_FLAGS],
    };
    TRY(import_subject(reader, event->values[FIELD_SUBJECT], &wait.subject));
    TRY(jfr_import_thread(reader, event->values[FIELD_WAKER], &wait.waker_thread));
    if (event->values[FIELD_WAKER_STACK])
        TRY(jfr_import_stack(reader, event->values[FIELD_WAKER_STACK], &wait.waker_stack));
    return profile_add_wait(reader->profile, sample, wait);
}

struct error *jfr_read_dwell_sample(struct jfr_reader *reader, const struct jfr_record *event, bool *valid_ret)
{
    const struct jfr_constant *metric = jfr_find_constant(reader->chunk, JFR_DWELL_METRIC, event->values[FIELD_METRIC]);
    bool in_wall = event->values[FIELD_IN_WALL] != 0;
    double weight;
    memcpy(&weight, &event->values[FIELD_WEIGHT], sizeof(weight));
    *valid_ret = metric && metric->is_imported && isfinite(weight) && (!in_wall || reader->has_wall);
    if (!*valid_ret)
        return NULL;
    struct profile_sample sample;
    TRY(jfr_place_sample(reader, event, &sample));
    sample.metric = (uint16_t)metric->row;
    sample.weight = weight;
    sample.flags = (in_wall ? SAMPLE_IN_WALL : 0) | (event->values[FIELD_DERIVED] ? SAMPLE_DERIVED : 0);
    if (event->type->kind == JFR_DWELL_WAIT)
        return add_wait(reader, event, sample);
    sample.repeats = MIN(event->values[FIELD_REPEATS], INT64_MAX);
    return profile_add_sample(reader->profile, sample);
}
