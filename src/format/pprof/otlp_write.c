/* A resource for each process, and in it a profile for each metric. */
#include "format/pprof/otlp_schema.h"
#include "format/pprof/outlet.h"
#include "format/pprof/pprof.h"
#include "format/pprof/value_types.h"

/* A record, with what places it in a resource. */
struct entry {
    bool follows; /* it is not of the process that comes first */
    uint32_t pid, process_name;
    uint32_t record;
};

struct writer {
    struct outlet outlet;
    struct buffer *message;
    struct profile *attributes; /* for its strings alone, which are the encoded entries of the table */
    struct buffer attribute;    /* the one being put together */
    uint32_t *stack_indices;    /* for each of the profile's stacks, its position in the table, or 0 */
    VECTOR(uint32_t) stacks;
    size_t cpu, counts; /* if `cpu` is a column, it is written as counts of samples, in place of the column `counts` */
};

static void writer_deinit(struct writer *writer)
{
    outlet_deinit(&writer->outlet);
    if (writer->attributes)
        profile_destroy(writer->attributes);
    buffer_deinit(&writer->attribute);
    free(writer->stack_indices);
    vector_deinit(&writer->stacks);
}

/* Strings stand in the value itself: Pyroscope does not follow references from there. */
static void put_value(struct writer *writer, struct buffer *message, uint32_t field, const struct outlet_label *label)
{
    size_t opened = proto_open(message, field);
    if (label->is_number)
        proto_put_present(message, OTLP_VALUE_INT, (uint64_t)label->number);
    else
        proto_put_text(message, OTLP_VALUE_STRING, writer->outlet.pool->strings.items[label->value]);
    proto_close(message, opened);
}

/* Several labels with one key become an array, since a key may stand only once. Adds the position to a packed field. */
static void put_attribute(struct writer *writer, const struct outlet_label *labels, size_t count)
{
    struct buffer *entry = &writer->attribute;
    buffer_clear(entry);
    proto_put_number(entry, OTLP_ATTRIBUTE_KEY, labels->key);
    if (count == 1) {
        put_value(writer, entry, OTLP_ATTRIBUTE_VALUE, labels);
    } else {
        size_t value = proto_open(entry, OTLP_ATTRIBUTE_VALUE), array = proto_open(entry, OTLP_VALUE_ARRAY);
        for (size_t i = 0; i < count; i++)
            put_value(writer, entry, OTLP_ARRAY_VALUE, &labels[i]);
        proto_close(entry, array);
        proto_close(entry, value);
    }
    bool in_bytes = text_equal(writer->outlet.pool->strings.items[labels->unit], text_of("bytes"));
    proto_put_number(entry, OTLP_ATTRIBUTE_UNIT,
                     in_bytes ? outlet_string(&writer->outlet, text_of("By")) : labels->unit);

    uint32_t index = 0;
    CLEANUP(error_free_pointer)
    struct error *error = profile_intern_string(writer->attributes, buffer_text(entry), &index);
    writer->outlet.failed |= error || entry->failed;
    proto_put_varint(writer->message, index);
}

static struct outlet_label label_of(struct writer *writer, const char *key, uint32_t value, uint32_t number)
{
    return (struct outlet_label){
        .key = outlet_string(&writer->outlet, text_of(key)), .value = value, .is_number = !value, .number = number};
}

static void put_sole_attribute(struct writer *writer, uint32_t field, const char *key, uint32_t value)
{
    size_t opened = proto_open(writer->message, field);
    struct outlet_label label = label_of(writer, key, value, 0);
    put_attribute(writer, &label, 1);
    proto_close(writer->message, opened);
}

static int compare_keys(const void *left, const void *right)
{
    const struct outlet_label *a = left, *b = right;
    if (a->key != b->key)
        return COMPARE(a->key, b->key);
    return a->value != b->value ? COMPARE(a->value, b->value) : COMPARE(a->number, b->number);
}

static void put_sample_attributes(struct writer *writer, const struct outlet_record *record)
{
    struct outlet *outlet = &writer->outlet;
    const struct profile_thread *thread = &outlet->view->profile->threads.items[record->thread];
    struct outlet_label labels[OUTLET_MAX_LABELS + 2];
    size_t count = outlet_labels(outlet, record, labels);
    if (thread->tid)
        labels[count++] = label_of(writer, OTLP_KEY_TID, 0, thread->tid);
    if (thread->thread_name)
        labels[count++] = label_of(writer, OTLP_KEY_THREAD_NAME, outlet_profile_string(outlet, thread->thread_name), 0);
    if (!count)
        return;
    qsort(labels, count, sizeof(*labels), compare_keys);
    size_t opened = proto_open(writer->message, OTLP_SAMPLE_ATTRIBUTE);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && labels[end].key == labels[first].key)
            end++;
        put_attribute(writer, &labels[first], end - first);
    }
    proto_close(writer->message, opened);
}

static void put_sample(struct writer *writer, const struct outlet_record *record, int64_t value)
{
    struct buffer *message = writer->message;
    if (record->stack && !writer->stack_indices[record->stack]) {
        writer->outlet.failed |= !VECTOR_PUSH(&writer->stacks, record->stack);
        writer->stack_indices[record->stack] = (uint32_t)writer->stacks.count;
    }
    size_t opened = proto_open(message, OTLP_PROFILE_SAMPLE);
    proto_put_number(message, OTLP_SAMPLE_STACK, writer->stack_indices[record->stack]);
    put_sample_attributes(writer, record);
    size_t values = proto_open(message, OTLP_SAMPLE_VALUE);
    proto_put_varint(message, (uint64_t)value);
    proto_close(message, values);
    proto_close(message, opened);
}

/* As OpenTelemetry's own profiler has them. Pyroscope names any other profile after its period's type. */
static void put_types(struct writer *writer, size_t row)
{
    struct outlet *outlet = &writer->outlet;
    const struct outlet_column *column = &outlet->columns.items[row];
    struct text name = value_type_name(column->name, column->unit);
    const char *unit = outlet_unit_name(column);
    bool is_time = column->unit == UNIT_NANOSECONDS;
    if (is_time && text_equal(name, text_of(METRIC_WAIT))) {
        outlet_put_value_type(outlet, writer->message, OTLP_PROFILE_SAMPLE_TYPE, text_of("off_cpu"), unit);
        return;
    }
    if (row == writer->cpu)
        outlet_put_value_type(outlet, writer->message, OTLP_PROFILE_SAMPLE_TYPE, text_of(METRIC_SAMPLES), "count");
    else
        outlet_put_value_type(outlet, writer->message, OTLP_PROFILE_SAMPLE_TYPE, name, unit);
    outlet_put_value_type(outlet, writer->message, OTLP_PROFILE_PERIOD_TYPE, name, unit);
    if (is_time && text_equal(name, text_of(METRIC_CPU)))
        proto_put_number(writer->message, OTLP_PROFILE_PERIOD, outlet->period_ns);
}

static void put_profile(struct writer *writer, size_t column, const struct entry *entries, size_t count)
{
    struct outlet *outlet = &writer->outlet;
    struct buffer *message = writer->message;
    bool has_values = false;
    for (size_t i = 0; i < count; i++)
        has_values |= outlet_values(outlet, entries[i].record)[column] != 0;
    if (!has_values || column == writer->counts)
        return;
    size_t opened = proto_open(message, OTLP_PROFILE);
    put_types(writer, column);
    proto_put_fixed64(message, OTLP_PROFILE_TIME, outlet->view->profile->info.start_unix_ns);
    proto_put_number(message, OTLP_PROFILE_DURATION, outlet->view->profile->info.duration_ns);
    int64_t divisor = column == writer->cpu ? (int64_t)outlet->period_ns : 1;
    for (const struct entry *entry = entries; entry < entries + count; entry++) {
        int64_t value = outlet_values(outlet, entry->record)[column];
        if (value)
            put_sample(writer, &outlet->records.items[entry->record], value / divisor);
    }
    proto_close(message, opened);
}

static void put_resource_attribute(struct writer *writer, const char *key, uint32_t value, uint32_t number)
{
    if (!value && !number)
        return;
    size_t opened = proto_open(writer->message, OTLP_RESOURCE_ATTRIBUTE);
    proto_put_text(writer->message, OTLP_PAIR_KEY, text_of(key));
    put_value(writer, writer->message, OTLP_PAIR_VALUE,
              &(struct outlet_label){.value = value, .is_number = !value, .number = number});
    proto_close(writer->message, opened);
}

static void put_process(struct writer *writer, const struct entry *entries, size_t count)
{
    struct outlet *outlet = &writer->outlet;
    struct buffer *message = writer->message;
    size_t opened = proto_open(message, OTLP_RESOURCE_PROFILES), resource = proto_open(message, OTLP_RESOURCE);
    put_resource_attribute(writer, OTLP_KEY_PID, 0, entries->pid);
    put_resource_attribute(writer, OTLP_KEY_PROCESS_NAME, outlet_profile_string(outlet, entries->process_name), 0);
    proto_close(message, resource);

    size_t profiles = proto_open(message, OTLP_SCOPE_PROFILES), scope = proto_open(message, OTLP_SCOPE);
    proto_put_text(message, OTLP_SCOPE_NAME, text_of("dwell"));
    proto_put_text(message, OTLP_SCOPE_VERSION, text_of(DWELL_VERSION));
    proto_close(message, scope);
    size_t first = outlet->default_column == writer->counts ? writer->cpu : outlet->default_column;
    put_profile(writer, first, entries, count); /* which viewers open */
    for (size_t column = 0; column < outlet->view->profile->metrics.count; column++) {
        if (column != first)
            put_profile(writer, column, entries, count);
    }
    proto_close(message, profiles);
    proto_close(message, opened);
}

static int compare_processes(const struct entry *a, const struct entry *b)
{
    if (a->follows != b->follows)
        return COMPARE(a->follows, b->follows);
    return a->pid != b->pid ? COMPARE(a->pid, b->pid) : COMPARE(a->process_name, b->process_name);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return compare_processes(a, b) ? compare_processes(a, b) : COMPARE(a->record, b->record);
}

/* The very first profile is the default, so the first process must have some of that metric. */
static const struct profile_thread *choose_first_process(const struct outlet *outlet)
{
    size_t row = 0;
    while (row < outlet->records.count && !outlet_values(outlet, row)[outlet->default_column])
        row++;
    return &outlet->view->profile->threads.items[row < outlet->records.count ? outlet->records.items[row].thread : 0];
}

static struct error *put_processes(struct writer *writer)
{
    const struct outlet *outlet = &writer->outlet;
    size_t count = outlet->records.count;
    AUTO_FREE struct entry *entries = calloc(count + 1, sizeof(*entries));
    TRY_ALLOC(entries);
    const struct profile_thread *leader = choose_first_process(outlet);
    for (uint32_t row = 0; row < count; row++) {
        const struct profile_thread *thread = &outlet->view->profile->threads.items[outlet->records.items[row].thread];
        bool follows = thread->pid != leader->pid || thread->process_name != leader->process_name;
        entries[row] =
            (struct entry){.follows = follows, .pid = thread->pid, .process_name = thread->process_name, .record = row};
    }
    qsort(entries, count, sizeof(*entries), compare_entries);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && compare_processes(&entries[first], &entries[end]) == 0)
            end++;
        put_process(writer, &entries[first], end - first);
    }
    return NULL;
}

static void put_code(struct writer *writer)
{
    struct buffer *message = writer->message;
    const struct code_tables *code = &writer->outlet.code;
    VECTOR_EACH(mapping, &code->mappings) {
        size_t opened = proto_open(message, OTLP_MAPPINGS);
        proto_put_number(message, OTLP_MAPPING_START, mapping->start);
        proto_put_number(message, OTLP_MAPPING_LIMIT, mapping->limit);
        proto_put_number(message, OTLP_MAPPING_OFFSET, mapping->offset);
        proto_put_number(message, OTLP_MAPPING_FILE, mapping->path);
        if (mapping->build_id)
            put_sole_attribute(writer, OTLP_MAPPING_ATTRIBUTE, OTLP_KEY_BUILD_ID, mapping->build_id);
        proto_close(message, opened);
    }
    VECTOR_EACH(location, &code->locations) {
        size_t opened = proto_open(message, OTLP_LOCATIONS);
        proto_put_number(message, OTLP_LOCATION_MAPPING, location->mapping);
        proto_put_number(message, OTLP_LOCATION_ADDRESS, location->address);
        outlet_put_lines(&writer->outlet, message, OTLP_LOCATION_LINE, location);
        if (location->mapping)
            put_sole_attribute(writer, OTLP_LOCATION_ATTRIBUTE, OTLP_KEY_FRAME_TYPE,
                               outlet_string(&writer->outlet, text_of(location->is_kernel ? "kernel" : "native")));
        proto_close(message, opened);
    }
    VECTOR_EACH(function, &code->functions) {
        size_t opened = proto_open(message, OTLP_FUNCTIONS);
        proto_put_number(message, OTLP_FUNCTION_NAME, function->name);
        proto_put_number(message, OTLP_FUNCTION_SYSTEM_NAME, function->system_name);
        proto_put_number(message, OTLP_FUNCTION_FILE, function->file);
        proto_close(message, opened);
    }
}

static void put_dictionary(struct writer *writer)
{
    static const char zeroes[OTLP_TRACE_ID_BYTES];
    struct buffer *message = writer->message;
    size_t opened = proto_open(message, OTLP_DICTIONARY);
    put_code(writer);
    size_t link = proto_open(message, OTLP_LINKS);
    proto_put_text(message, OTLP_LINK_TRACE_ID, (struct text){zeroes, OTLP_TRACE_ID_BYTES});
    proto_put_text(message, OTLP_LINK_SPAN_ID, (struct text){zeroes, OTLP_SPAN_ID_BYTES});
    proto_close(message, link);
    outlet_put_strings(&writer->outlet, message, OTLP_STRINGS);
    VECTOR_EACH(attribute, &writer->attributes->strings)
        proto_put_text(message, OTLP_ATTRIBUTES, *attribute);
    proto_put_text(message, OTLP_STACKS, text_of(""));
    VECTOR_EACH(stack, &writer->stacks) {
        size_t entry = proto_open(message, OTLP_STACKS);
        outlet_put_stack(&writer->outlet, message, OTLP_STACK_LOCATION, *stack);
        proto_close(message, entry);
    }
    proto_close(message, opened);
}

/* Receivers expect CPU time as counts of samples and a period. That is done wherever it loses nothing. */
static void choose_cpu_column(struct writer *writer)
{
    const struct outlet *outlet = &writer->outlet;
    const struct profile *profile = outlet->view->profile;
    size_t cpu = profile_find_metric(profile, METRIC_CPU), counts = profile_find_metric(profile, METRIC_SAMPLES);
    int64_t period = (int64_t)outlet->period_ns;
    bool has_counts = counts < profile->metrics.count;
    bool fits = period && cpu < profile->metrics.count && profile->metrics.items[cpu].unit == UNIT_NANOSECONDS;
    for (size_t row = 0; fits && row < outlet->records.count; row++) {
        const int64_t *values = outlet_values(outlet, row);
        fits = values[cpu] % period == 0 && (!has_counts || values[cpu] / period == values[counts]);
    }
    writer->cpu = fits ? cpu : SIZE_MAX;
    writer->counts = fits && has_counts ? counts : SIZE_MAX;
}

struct error *otlp_encode(const struct view *view, struct buffer *message)
{
    CLEANUP(writer_deinit) struct writer writer = {.message = message};
    TRY(outlet_init(&writer.outlet, view));
    TRY(profile_create(&writer.attributes));
    TRY_ALLOC(writer.stack_indices = calloc(view->profile->stacks.count, sizeof(*writer.stack_indices)));
    choose_cpu_column(&writer);
    TRY(put_processes(&writer));
    put_dictionary(&writer);
    TRY_ALLOC(!writer.outlet.failed && !message->failed);
    return NULL;
}
