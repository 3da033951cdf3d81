#include "base/clock.h"
#include "format/import.h"
#include "format/pprof/otlp_dictionary.h"
#include "format/pprof/otlp_schema.h"
#include "format/pprof/pprof.h"

/* Those of the resource, then of the profile, then of the sample. */
struct label_list {
    struct profile_label items[PROFILE_MAX_LABELS_PER_SET];
    size_t count;
};

struct reader {
    struct intake intake;
    struct otlp_dictionary dictionary;
    struct label_list labels;

    /* Of the profile being read. */
    struct column column;
    double per_sample; /* the value that one sample has; 0 if unknown */
    bool is_cpu_of_counts;

    struct proto_numbers attributes, values, timestamps; /* of the sample being read */

    /* Of all profiles. Until the last has been read, a sample's time counts from 1970. */
    uint64_t start_unix_ns, end_unix_ns;
    bool has_untimed, has_frequency;
};

static void reader_deinit(struct reader *reader)
{
    intake_deinit(&reader->intake);
    otlp_dictionary_deinit(&reader->dictionary);
    vector_deinit(&reader->attributes);
    vector_deinit(&reader->values);
    vector_deinit(&reader->timestamps);
}

/* A message has no version, but these releases differ from it in the type of some field, or in what is present. */
static struct error *other_layout(const struct reader *reader)
{
    return intake_error(&reader->intake, "this is OTLP, but not profiles as in its releases 1.10 and 1.11");
}

static struct error *add_label(struct reader *reader, struct profile_label label)
{
    if (label.key && reader->labels.count == ARRAY_SIZE(reader->labels.items))
        return intake_over_limit(&reader->intake, PROFILE_MAX_LABELS_PER_SET, "labels on one sample");
    if (label.key)
        reader->labels.items[reader->labels.count++] = label;
    return NULL;
}

static struct error *add_attributes(struct reader *reader)
{
    VECTOR_EACH(index, &reader->attributes.values)
        TRY(add_label(reader, otlp_attribute(&reader->dictionary, *index)));
    reader->attributes.values.count = 0;
    return NULL;
}

static void note_time(struct reader *reader, uint64_t start_unix_ns, uint64_t duration_ns)
{
    if (start_unix_ns)
        reader->start_unix_ns = MIN(reader->start_unix_ns, start_unix_ns);
    reader->end_unix_ns = MAX(reader->end_unix_ns, start_unix_ns + MIN(duration_ns, UINT64_MAX - start_unix_ns));
}

/* A timestamp without a value counts 1. */
static struct error *add_values(struct reader *reader, struct profile_sample sample, uint64_t stated_count)
{
    const struct proto_numbers *values = &reader->values, *timestamps = &reader->timestamps;
    bool is_timed = timestamps->values.count;
    reader->has_untimed |= !is_timed;
    for (size_t i = 0; i < MAX(values->values.count, timestamps->values.count); i++) {
        uint64_t value = values->values.count ? values->values.items[i] : 1;
        sample.time_ns = is_timed ? timestamps->values.items[i] : 0;
        reader->has_untimed |= !sample.time_ns;
        note_time(reader, sample.time_ns, 1);
        if (!is_timed && stated_count && values->values.count == 1)
            sample.repeats = stated_count - 1;
        else if (!is_timed && reader->per_sample != 0)
            sample.repeats = intake_repeats((double)(int64_t)value / reader->per_sample);
        sample.flags = 0;
        TRY(intake_add_value(&reader->intake, &sample, &reader->column, value));
    }
    return NULL;
}

static struct error *add_sample(struct reader *reader, uint64_t stack, uint64_t link)
{
    struct intake *intake = &reader->intake;
    const struct otlp_dictionary *dictionary = &reader->dictionary;
    size_t inherited = reader->labels.count;
    TRY(add_attributes(reader));
    size_t own = reader->labels.count - inherited;
    uint64_t stated_count = intake_take_count(intake, reader->labels.items + inherited, &own);
    reader->labels.count = inherited + own;
    if (intake_check(intake, link, dictionary->links.count)) {
        TRY(add_label(reader, dictionary->links.items[link].trace));
        TRY(add_label(reader, dictionary->links.items[link].span));
    }
    stack = intake_check(intake, stack, dictionary->stacks.count);
    struct profile_sample sample = {.stack = dictionary->stacks.count ? dictionary->stacks.items[stack] : 0};
    TRY(intake_thread(intake, reader->labels.items, reader->labels.count, &sample.thread));
    reader->labels.count = inherited;
    return add_values(reader, sample, stated_count);
}

static struct error *read_sample(void *context, struct cursor entry)
{
    struct reader *reader = context;
    struct intake *intake = &reader->intake;
    uint64_t stack = 0, link = 0;
    reader->attributes.values.count = reader->values.values.count = reader->timestamps.values.count = 0;
    for (struct proto_field field; proto_next(&entry, &field);) {
        if (field.number == OTLP_SAMPLE_STACK)
            stack = field.value;
        else if (field.number == OTLP_SAMPLE_LINK && field.wire != WIRE_VARINT)
            return other_layout(reader);
        else if (field.number == OTLP_SAMPLE_LINK)
            link = field.value;
        else if (field.number == OTLP_SAMPLE_ATTRIBUTE)
            TRY(intake_add_numbers(intake, &entry, &field, &reader->attributes, LIST_ATTRIBUTES));
        else if (field.number == OTLP_SAMPLE_VALUE)
            TRY(intake_add_numbers(intake, &entry, &field, &reader->values, LIST_VALUES));
        else if (field.number == OTLP_SAMPLE_TIMESTAMP)
            TRY(intake_add_numbers(intake, &entry, &field, &reader->timestamps, LIST_TIMESTAMPS));
    }
    size_t values = reader->values.values.count, timestamps = reader->timestamps.values.count;
    bool has_neither = !values && !timestamps;
    if (!entry.failed && has_neither && reader->attributes.values.count && !intake->profile->samples.count)
        return other_layout(reader);
    if (!entry.failed && !has_neither && (!values || !timestamps || values == timestamps))
        return add_sample(reader, stack, link);
    intake_note(intake, entry.failed ? FLAW_SAMPLE : FLAW_VALUE_COUNT);
    return NULL;
}

static struct error *choose_column(struct reader *reader, struct cursor sample_type, double period_ns)
{
    struct intake *intake = &reader->intake;
    struct profile_info *info = &intake->profile->info;
    struct value_type type = intake_value_type(intake, sample_type, true);
    uint32_t frequency_hz = import_frequency_of(period_ns);
    if (frequency_hz) {
        info->frequency_hz = !reader->has_frequency || info->frequency_hz == frequency_hz ? frequency_hz : 0;
        reader->has_frequency = true;
    }
    bool is_count = type.unit == UNIT_COUNT && type.divisor == 1 && text_equal(type.name, text_of(METRIC_SAMPLES));
    bool is_cpu = type.unit == UNIT_NANOSECONDS && text_equal(type.name, text_of(METRIC_CPU));
    reader->per_sample = is_count ? 1 : is_cpu ? period_ns / type.multiplier : 0;
    reader->is_cpu_of_counts = is_count && period_ns != 0;
    if (reader->is_cpu_of_counts)
        type = (struct value_type){
            .name = text_of(METRIC_CPU), .unit = UNIT_NANOSECONDS, .multiplier = period_ns, .divisor = 1};
    return intake_add_column(intake, type, &reader->column);
}

static struct error *read_profile(void *context, struct cursor entry)
{
    struct reader *reader = context;
    struct intake *intake = &reader->intake;
    struct proto_field fields[OTLP_PROFILE_PERIOD + 1] = {0};
    struct cursor rest = entry;
    reader->attributes.values.count = 0;
    for (struct proto_field field; proto_next(&rest, &field);) {
        if (field.number == OTLP_PROFILE_TIME && field.wire != WIRE_FIXED64)
            return other_layout(reader);
        if (field.number == OTLP_PROFILE_ATTRIBUTE)
            TRY(intake_add_numbers(intake, &rest, &field, &reader->attributes, LIST_ATTRIBUTES));
        else if (field.number < ARRAY_SIZE(fields))
            fields[field.number] = field;
    }
    note_time(reader, fields[OTLP_PROFILE_TIME].value, fields[OTLP_PROFILE_DURATION].value);
    double period_ns =
        intake_cpu_period(intake, fields[OTLP_PROFILE_PERIOD_TYPE].bytes, fields[OTLP_PROFILE_PERIOD].value);
    TRY(choose_column(reader, fields[OTLP_PROFILE_SAMPLE_TYPE].bytes, period_ns));

    size_t inherited = reader->labels.count, first_sample = intake->profile->samples.count;
    TRY(add_attributes(reader));
    TRY(intake_each(intake, entry, OTLP_PROFILE_SAMPLE, read_sample, reader));
    reader->labels.count = inherited;
    return intake_name_column(intake, &reader->column,
                              reader->is_cpu_of_counts ? NULL : &fields[OTLP_PROFILE_SAMPLE_TYPE].bytes,
                              fields[OTLP_PROFILE_PERIOD_TYPE].bytes, first_sample, fields[OTLP_PROFILE_TIME].value);
}

static struct error *read_scope_profiles(void *context, struct cursor entry)
{
    struct reader *reader = context;
    return intake_each(&reader->intake, entry, OTLP_PROFILE, read_profile, reader);
}

static struct error *read_resource_attribute(void *context, struct cursor entry)
{
    struct reader *reader = context;
    struct profile_label label;
    TRY(otlp_read_pair(&reader->intake, entry, &label));
    return add_label(reader, label);
}

static struct error *read_resource(void *context, struct cursor entry)
{
    struct reader *reader = context;
    return intake_each(&reader->intake, entry, OTLP_RESOURCE_ATTRIBUTE, read_resource_attribute, reader);
}

static struct error *read_resource_profiles(void *context, struct cursor entry)
{
    struct reader *reader = context;
    reader->labels.count = 0;
    TRY(intake_each(&reader->intake, entry, OTLP_RESOURCE, read_resource, reader));
    return intake_each(&reader->intake, entry, OTLP_SCOPE_PROFILES, read_scope_profiles, reader);
}

static void settle_times(struct reader *reader)
{
    struct profile *profile = reader->intake.profile;
    struct profile_info *info = &profile->info;
    info->start_unix_ns = reader->start_unix_ns == UINT64_MAX ? 0 : reader->start_unix_ns;
    info->duration_ns = reader->end_unix_ns - info->start_unix_ns;
    info->has_times = profile->samples.count && !reader->has_untimed;
    VECTOR_EACH(sample, &profile->samples)
        sample->time_ns = info->has_times ? sample->time_ns - info->start_unix_ns : 0;
}

static double total_of(const struct profile *profile, const char *name)
{
    size_t metric = profile_find_metric(profile, name);
    double total = 0;
    VECTOR_EACH(sample, &profile->samples)
        total += sample->metric == metric ? sample->weight : 0;
    return total;
}

/* Where wall time is just CPU time and waits over again, as dwell writes it, its records are no further samples. */
static void settle_wall(struct profile *profile)
{
    size_t wall = profile_find_metric(profile, METRIC_WALL);
    if (wall == profile->metrics.count || profile->info.has_times ||
        total_of(profile, METRIC_WALL) != total_of(profile, METRIC_CPU) + total_of(profile, METRIC_WAIT))
        return;
    VECTOR_EACH(sample, &profile->samples) {
        if (sample->metric != wall)
            continue;
        sample->flags |= SAMPLE_DERIVED;
        if (!profile_stack_waits(profile, sample->stack, NULL))
            sample->repeats = intake_repeats(sample->weight * profile->info.frequency_hz / SECOND_NS);
    }
}

static struct error *decode(struct intake task)
{
    CLEANUP(reader_deinit) struct reader reader = {.intake = task, .start_unix_ns = UINT64_MAX};
    struct text message = task.message;
    struct intake *intake = reader.dictionary.intake = &reader.intake;
    struct cursor fields = cursor_of(message.bytes, message.length), dictionary = {0};
    TRY(intake_begin(intake, &fields));
    struct cursor rest = fields;
    for (struct proto_field field; proto_next(&rest, &field);) {
        if (field.number == OTLP_DICTIONARY && dictionary.at)
            return error_new("it has two dictionaries, as when messages are joined; give them as separate files");
        if (field.number == OTLP_DICTIONARY)
            dictionary = field.bytes;
    }
    if (!dictionary.at && cursor_left(&fields) == message.length && message.length)
        return other_layout(&reader);
    if (!dictionary.at && message.length)
        return intake_lacks(intake, "dictionary");
    TRY(otlp_dictionary_read(&reader.dictionary, dictionary));
    TRY(intake_each(intake, fields, OTLP_RESOURCE_PROFILES, read_resource_profiles, &reader));
    settle_times(&reader);
    settle_wall(intake->profile);
    return intake_finish(intake);
}

struct error *otlp_decode(struct text message, const char *name, struct warnings *warnings, struct profile *profile)
{
    return decode((struct intake){message, name, warnings, profile});
}

struct error *otlp_decode_whole(struct text message, struct profile *profile, struct named_columns *columns)
{
    CLEANUP(warnings_deinit) struct warnings unheard = {0};
    return decode((struct intake){message, "", &unheard, profile, columns});
}
