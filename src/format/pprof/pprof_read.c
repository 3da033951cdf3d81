/* The fields of a profile come in any order, so each kind has a pass of its own, after those that it refers to. */
#include "base/hash.h"
#include "format/import.h"
#include "format/pprof/intake.h"
#include "format/pprof/pprof.h"
#include "format/pprof/pprof_schema.h"
#include "format/pprof/pruning.h"

/* The id of each row of a table. Most files number them from 1, and only the others need the index. */
struct ids {
    VECTOR(uint64_t) of_row;
    struct index index;
};

struct reader {
    struct intake intake;
    struct cursor fields;
    uint64_t numbers[PPROF_FIELDS];
    struct cursor period_type;
    struct ids mappings, functions, locations;
    uint8_t *prunings; /* for each location; or NULL */

    VECTOR(struct cursor) value_types;
    struct column *columns;
    struct column cpu_of_counts; /* for a file that has only counts of samples and their period; else zeroed */
    size_t counted;              /* the column that tells how many samples a record sums up, */
    double counted_per_sample;   /* and its value for one of them; 0 if none does */

    struct proto_numbers stack, values; /* of the sample being read */
};

static void ids_deinit(struct ids *ids)
{
    vector_deinit(&ids->of_row);
    index_deinit(&ids->index);
}

static void reader_deinit(struct reader *reader)
{
    intake_deinit(&reader->intake);
    ids_deinit(&reader->mappings);
    ids_deinit(&reader->functions);
    ids_deinit(&reader->locations);
    free(reader->prunings);
    vector_deinit(&reader->value_types);
    free(reader->columns);
    vector_deinit(&reader->stack);
    vector_deinit(&reader->values);
}

/* 0 if no row has that id. */
static inline uint32_t find_id(const struct ids *ids, uint64_t id)
{
    if (id < ids->of_row.count && ids->of_row.items[id] == id)
        return (uint32_t)id;
    uint32_t row;
    for (struct index_probe probe = index_probe(&ids->index, hash_pair(id, 0));
         index_next(&ids->index, &probe, &row);) {
        if (ids->of_row.items[row] == id)
            return row;
    }
    return 0;
}

static inline uint32_t follow(struct reader *reader, const struct ids *ids, uint64_t id)
{
    uint32_t row = find_id(ids, id);
    if (id && !row)
        intake_note(&reader->intake, FLAW_REFERENCE);
    return row;
}

/* Gives the table's next row its id. One that is 0 or taken leaves the row out of reach. */
static struct error *add_id(struct reader *reader, struct ids *ids, uint64_t id, bool well_formed)
{
    if (!ids->of_row.count)
        TRY_ALLOC(VECTOR_PUSH(&ids->of_row, 0));
    id = find_id(ids, id) ? 0 : id;
    if (!id || !well_formed)
        intake_note(&reader->intake, FLAW_ENTRY);
    if (id && id != ids->of_row.count)
        TRY_ALLOC(index_add(&ids->index, hash_pair(id, 0), ids->of_row.count));
    TRY_ALLOC(VECTOR_PUSH(&ids->of_row, id));
    return NULL;
}

static struct error *read_mapping(void *context, struct cursor entry)
{
    struct reader *reader = context;
    uint64_t fields[PPROF_MAPPING_FIELDS];
    bool well_formed = proto_read_numbers(entry, fields, ARRAY_SIZE(fields));
    struct code_mapping mapping = {
        .start = fields[PPROF_MAPPING_START],
        .limit = fields[PPROF_MAPPING_LIMIT],
        .offset = fields[PPROF_MAPPING_OFFSET],
        .path = intake_string(&reader->intake, fields[PPROF_MAPPING_FILE]),
        .build_id = intake_string(&reader->intake, fields[PPROF_MAPPING_BUILD_ID]),
    };
    TRY_ALLOC(VECTOR_PUSH(&reader->intake.code.mappings, mapping));
    return add_id(reader, &reader->mappings, fields[PPROF_MAPPING_ID], well_formed);
}

static struct error *read_function(void *context, struct cursor entry)
{
    struct reader *reader = context;
    uint64_t fields[PPROF_FUNCTION_FIELDS];
    bool well_formed = proto_read_numbers(entry, fields, ARRAY_SIZE(fields));
    struct code_function function = {
        .name = intake_string(&reader->intake, fields[PPROF_FUNCTION_NAME]),
        .system_name = intake_string(&reader->intake, fields[PPROF_FUNCTION_SYSTEM_NAME]),
        .file = intake_string(&reader->intake, fields[PPROF_FUNCTION_FILE]),
    };
    TRY_ALLOC(VECTOR_PUSH(&reader->intake.code.functions, function));
    return add_id(reader, &reader->functions, fields[PPROF_FUNCTION_ID], well_formed);
}

static struct error *read_location(void *context, struct cursor entry)
{
    struct reader *reader = context;
    struct code_location location = {0};
    uint64_t id = 0, line[LINE_FIELDS];
    for (struct proto_field field; proto_next(&entry, &field);) {
        if (field.number == PPROF_LOCATION_ID)
            id = field.value;
        else if (field.number == PPROF_LOCATION_MAPPING)
            location.mapping = follow(reader, &reader->mappings, field.value);
        else if (field.number == PPROF_LOCATION_ADDRESS)
            location.address = field.value;
        if (field.number != PPROF_LOCATION_LINE)
            continue;
        if (!proto_read_numbers(field.bytes, line, LINE_FIELDS))
            intake_note(&reader->intake, FLAW_ENTRY);
        TRY(intake_add_line(&reader->intake, &location, follow(reader, &reader->functions, line[LINE_FUNCTION]), line));
    }
    TRY_ALLOC(VECTOR_PUSH(&reader->intake.code.locations, location));
    return add_id(reader, &reader->locations, id, !entry.failed);
}

static struct error *mark_prunings(struct reader *reader)
{
    struct intake *intake = &reader->intake;
    uint32_t drop = intake_string(intake, reader->numbers[PPROF_DROP_FRAMES]);
    uint32_t keep = intake_string(intake, reader->numbers[PPROF_KEEP_FRAMES]);
    if (!drop)
        return NULL;
    TRY_ALLOC(reader->prunings = calloc(intake->code.locations.count, 1));
    CLEANUP(error_free_pointer)
    struct error *error = pruning_mark(&intake->code, intake->profile, drop, keep, reader->prunings);
    if (error)
        warnings_add(intake->warnings, "%s: no frames were dropped, though its drop_frames asks for that: %.200s",
                     intake->name, error->message);
    return NULL;
}

static struct error *read_code(struct reader *reader)
{
    struct intake *intake = &reader->intake;
    TRY(intake_each(intake, reader->fields, PPROF_MAPPING, read_mapping, reader));
    TRY(intake_each(intake, reader->fields, PPROF_FUNCTION, read_function, reader));
    TRY(intake_each(intake, reader->fields, PPROF_LOCATION, read_location, reader));
    TRY(mark_prunings(reader));
    return intake_import_code(intake);
}

/* Two values of a sample must not add up in one metric, so a name that is taken gets a number. */
static struct error *add_column(struct reader *reader, size_t column)
{
    struct intake *intake = &reader->intake;
    struct value_type type = intake_value_type(intake, reader->value_types.items[column], true);
    CLEANUP(buffer_deinit) struct buffer name = {0};
    const char *plain = type.name.bytes;
    for (size_t number = column + 1;
         profile_find_metric(intake->profile, type.name.bytes) < intake->profile->metrics.count;
         number += INTAKE_MAX_VALUE_TYPES) {
        buffer_clear(&name);
        buffer_printf(&name, "%.200s_%zu", plain, number);
        TRY_ALLOC(!name.failed);
        type.name = buffer_text(&name);
    }
    return intake_add_column(intake, type, &reader->columns[column]);
}

static size_t find_default_column(struct reader *reader)
{
    uint32_t wanted = intake_string(&reader->intake, reader->numbers[PPROF_DEFAULT_SAMPLE_TYPE]);
    for (size_t column = 0; wanted && column < reader->value_types.count; column++) {
        uint64_t fields[VALUE_TYPE_FIELDS];
        proto_read_numbers(reader->value_types.items[column], fields, VALUE_TYPE_FIELDS);
        if (intake_string(&reader->intake, fields[VALUE_TYPE_NAME]) == wanted)
            return column;
    }
    return reader->value_types.count - 1;
}

/* Chooses the column of this metric to count samples by, if there is one. */
static void count_by(struct reader *reader, const char *name, enum metric_unit unit, double per_sample)
{
    const struct profile *profile = reader->intake.profile;
    size_t metric = profile_find_metric(profile, name);
    for (size_t i = 0; i < reader->value_types.count; i++) {
        const struct column *column = &reader->columns[i];
        if (column->metric == metric && profile->metrics.items[metric].unit == unit && column->divisor == 1) {
            reader->counted = i;
            reader->counted_per_sample = per_sample / column->multiplier;
        }
    }
}

static struct error *read_period(struct reader *reader)
{
    struct profile *profile = reader->intake.profile;
    double period_ns = intake_cpu_period(&reader->intake, reader->period_type, reader->numbers[PPROF_PERIOD]);
    profile->info.frequency_hz = import_frequency_of(period_ns);
    count_by(reader, METRIC_SAMPLES, UNIT_COUNT, 1);
    if (profile->info.frequency_hz && reader->counted_per_sample == 0) {
        count_by(reader, METRIC_CPU, UNIT_NANOSECONDS, period_ns);
    } else if (profile->info.frequency_hz && profile->metrics.count == 1) {
        struct value_type cpu = {
            .name = text_of(METRIC_CPU), .unit = UNIT_NANOSECONDS, .multiplier = period_ns, .divisor = 1};
        TRY(intake_add_column(&reader->intake, cpu, &reader->cpu_of_counts));
    }
    return NULL;
}

static struct error *read_metrics(struct reader *reader)
{
    TRY_ALLOC(reader->columns = calloc(reader->value_types.count, sizeof(*reader->columns)));
    size_t first = find_default_column(reader);
    TRY(add_column(reader, first));
    for (size_t column = 0; column < reader->value_types.count; column++)
        TRY(column == first ? NULL : add_column(reader, column));
    return read_period(reader);
}

static struct error *read_label(struct intake *intake, struct cursor *sample, struct cursor entry,
                                struct profile_label *ret)
{
    uint64_t fields[PPROF_LABEL_FIELDS];
    if (!proto_read_numbers(entry, fields, ARRAY_SIZE(fields)))
        cursor_fail(sample);
    *ret = (struct profile_label){.key = intake_string(intake, fields[PPROF_LABEL_KEY]),
                                  .value = intake_string(intake, fields[PPROF_LABEL_STRING])};
    if (fields[PPROF_LABEL_STRING] || !(fields[PPROF_LABEL_NUMBER] || fields[PPROF_LABEL_UNIT]))
        return NULL;
    ret->is_number = true;
    ret->unit = intake_string(intake, fields[PPROF_LABEL_UNIT]);
    return intake_number_string(intake, (int64_t)fields[PPROF_LABEL_NUMBER], &ret->value);
}

static struct error *add_sample(struct reader *reader, struct profile_label *labels, size_t label_count)
{
    struct intake *intake = &reader->intake;
    uint64_t *locations = reader->stack.values.items, *values = reader->values.values.items;
    size_t depth = reader->stack.values.count;
    for (size_t i = 0; i < depth; i++)
        locations[i] = follow(reader, &reader->locations, locations[i]);
    size_t pruned = reader->prunings ? pruning_count(reader->prunings, locations, depth) : 0;

    struct profile_sample sample = {0};
    uint64_t stated_count = intake_take_count(intake, labels, &label_count);
    if (stated_count)
        sample.repeats = stated_count - 1;
    else if (reader->counted_per_sample != 0)
        sample.repeats = intake_repeats((double)(int64_t)values[reader->counted] / reader->counted_per_sample);
    TRY(depth ? intake_stack(intake, locations + pruned, depth - pruned, &sample.stack) : NULL);
    TRY(label_count ? intake_thread(intake, labels, label_count, &sample.thread) : NULL);
    for (size_t column = 0; column < reader->value_types.count; column++)
        TRY(intake_add_value(intake, &sample, &reader->columns[column], values[column]));
    return reader->cpu_of_counts.metric ? intake_add_value(intake, &sample, &reader->cpu_of_counts, values[0]) : NULL;
}

static struct error *read_sample(void *context, struct cursor entry)
{
    struct reader *reader = context;
    struct intake *intake = &reader->intake;
    struct profile_label labels[PROFILE_MAX_LABELS_PER_SET];
    size_t label_count = 0;
    reader->stack.values.count = reader->values.values.count = 0;
    for (struct proto_field field; proto_next(&entry, &field);) {
        if (field.number == PPROF_SAMPLE_LOCATION)
            TRY(intake_add_numbers(intake, &entry, &field, &reader->stack, LIST_FRAMES));
        else if (field.number == PPROF_SAMPLE_VALUE)
            TRY(intake_add_numbers(intake, &entry, &field, &reader->values, LIST_VALUES));
        else if (field.number == PPROF_SAMPLE_LABEL && label_count == ARRAY_SIZE(labels))
            return intake_over_limit(intake, PROFILE_MAX_LABELS_PER_SET, "labels on one sample");
        else if (field.number == PPROF_SAMPLE_LABEL)
            TRY(read_label(intake, &entry, field.bytes, &labels[label_count++]));
    }
    if (!entry.failed && reader->values.values.count == reader->value_types.count)
        return add_sample(reader, labels, label_count);
    intake_note(intake, entry.failed ? FLAW_SAMPLE : FLAW_VALUE_COUNT);
    return NULL;
}

/* The fields that are few. */
static struct error *read_heading(struct reader *reader)
{
    struct cursor fields = reader->fields;
    const uint32_t tables = 1 << PPROF_SAMPLE | 1 << PPROF_LOCATION | 1 << PPROF_FUNCTION | 1 << PPROF_STRING;
    for (struct proto_field field; proto_next_of(&fields, ~tables, &field);) {
        if (field.number == PPROF_SAMPLE_TYPE && reader->value_types.count == INTAKE_MAX_VALUE_TYPES)
            return intake_over_limit(&reader->intake, INTAKE_MAX_VALUE_TYPES, "value types");
        if (field.number == PPROF_SAMPLE_TYPE)
            TRY_ALLOC(VECTOR_PUSH(&reader->value_types, field.bytes));
        else if (field.number == PPROF_PERIOD_TYPE)
            reader->period_type = field.bytes;
        else if (field.number < PPROF_FIELDS)
            reader->numbers[field.number] = field.value;
    }
    struct profile_info *info = &reader->intake.profile->info;
    info->start_unix_ns = (uint64_t)MAX((int64_t)reader->numbers[PPROF_TIME_NANOS], 0);
    info->duration_ns = (uint64_t)MAX((int64_t)reader->numbers[PPROF_DURATION_NANOS], 0);
    return NULL;
}

static void read_caveats(struct reader *reader)
{
    struct intake *intake = &reader->intake;
    struct profile *profile = intake->profile;
    struct cursor fields = reader->fields;
    for (struct proto_field field; proto_next_of(&fields, 1 << PPROF_COMMENT, &field);) {
        if (field.number != PPROF_COMMENT || field.value >= intake->strings.count)
            continue;
        const char *comment = profile_string(profile, intake->strings.items[field.value]);
        profile->info.complete &= strcmp(comment, PPROF_COMMENT_INCOMPLETE) != 0;
        profile->info.user_only |= strcmp(comment, PPROF_COMMENT_USER_ONLY) == 0;
        if (strcmp(comment, PPROF_COMMENT_LOSSES) == 0)
            warnings_add(intake->warnings, "%s: samples were lost in recording it: totals are too low", intake->name);
    }
}

static struct error *name_columns(struct reader *reader)
{
    struct intake *intake = &reader->intake;
    uint64_t start_unix_ns = intake->profile->info.start_unix_ns;
    for (size_t i = 0; i < reader->value_types.count; i++)
        TRY(intake_name_column(intake, &reader->columns[i], &reader->value_types.items[i], reader->period_type, 0,
                               start_unix_ns));
    if (!reader->cpu_of_counts.metric)
        return NULL;
    return intake_name_column(intake, &reader->cpu_of_counts, NULL, reader->period_type, 0, start_unix_ns);
}

static struct error *decode(struct intake task)
{
    CLEANUP(reader_deinit)
    struct reader reader = {.intake = task, .fields = cursor_of(task.message.bytes, task.message.length)};
    struct intake *intake = &reader.intake;
    TRY(intake_begin(intake, &reader.fields));
    TRY(read_heading(&reader));
    TRY(intake_each(intake, reader.fields, PPROF_STRING, intake_add_string, intake));
    if (!intake->strings.count)
        return intake_lacks(intake, "table of strings");
    if (!reader.value_types.count)
        return intake_lacks(intake, "sample types");
    read_caveats(&reader);
    TRY(read_metrics(&reader));
    TRY(read_code(&reader));
    TRY(intake_each(intake, reader.fields, PPROF_SAMPLE, read_sample, &reader));
    TRY(name_columns(&reader));
    return intake_finish(intake);
}

struct error *pprof_decode(struct text message, const char *name, struct warnings *warnings, struct profile *profile)
{
    return decode((struct intake){message, name, warnings, profile});
}

struct error *pprof_decode_whole(struct text message, struct profile *profile, struct named_columns *columns)
{
    CLEANUP(warnings_deinit) struct warnings unheard = {0};
    return decode((struct intake){message, "", &unheard, profile, columns});
}
