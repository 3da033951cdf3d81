/* A resource for each process, and in it a profile for each metric. */
#include "format/pprof/otlp_schema.h"
#include "format/pprof/otlp_writer.h"
#include "format/pprof/pprof.h"
#include "format/pprof/value_types.h"

/* A record, with what places it in a resource. */
struct entry {
    bool follows; /* it is not of the process that comes first */
    uint32_t pid, process_name;
    uint32_t record;
};

static int compare_keys(const void *left, const void *right)
{
    const struct outlet_label *a = left, *b = right;
    if (a->key != b->key)
        return COMPARE(a->key, b->key);
    return a->value != b->value ? COMPARE(a->value, b->value) : COMPARE(a->number, b->number);
}

static void put_sample_attributes(struct otlp_writer *writer, const struct outlet_record *record)
{
    struct outlet *outlet = &writer->outlet;
    const struct profile_thread *thread = &outlet->view->profile->threads.items[record->thread];
    struct outlet_label labels[OUTLET_MAX_LABELS + 2];
    size_t count = outlet_labels(outlet, record, labels);
    if (thread->tid)
        labels[count++] = otlp_label(writer, OTLP_KEY_TID, 0, thread->tid);
    if (thread->thread_name)
        labels[count++] =
            otlp_label(writer, OTLP_KEY_THREAD_NAME, outlet_profile_string(outlet, thread->thread_name), 0);
    if (!count)
        return;
    qsort(labels, count, sizeof(*labels), compare_keys);
    size_t opened = proto_open(writer->message, OTLP_SAMPLE_ATTRIBUTE);
    for (size_t first = 0, end = 0; first < count; first = end) {
        while (end < count && labels[end].key == labels[first].key)
            end++;
        otlp_put_attribute(writer, &labels[first], end - first);
    }
    proto_close(writer->message, opened);
}

static void put_sample(struct otlp_writer *writer, const struct outlet_record *record, int64_t value)
{
    struct buffer *message = writer->message;
    size_t opened = proto_open(message, OTLP_PROFILE_SAMPLE);
    proto_put_number(message, OTLP_SAMPLE_STACK, otlp_stack_index(writer, record->stack));
    put_sample_attributes(writer, record);
    size_t values = proto_open(message, OTLP_SAMPLE_VALUE);
    proto_put_varint(message, (uint64_t)value);
    proto_close(message, values);
    proto_close(message, opened);
}

/* As OpenTelemetry's own profiler has them. Pyroscope names any other profile after its period's type. */
static void put_types(struct otlp_writer *writer, size_t row)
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

static void put_profile(struct otlp_writer *writer, size_t column, const struct entry *entries, size_t count)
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

static void put_resource_attribute(struct otlp_writer *writer, const char *key, uint32_t value, uint32_t number)
{
    if (!value && !number)
        return;
    size_t opened = proto_open(writer->message, OTLP_RESOURCE_ATTRIBUTE);
    proto_put_text(writer->message, OTLP_PAIR_KEY, text_of(key));
    otlp_put_value(writer, writer->message, OTLP_PAIR_VALUE,
                   &(struct outlet_label){.value = value, .is_number = !value, .number = number});
    proto_close(writer->message, opened);
}

static void put_process(struct otlp_writer *writer, const struct entry *entries, size_t count)
{
    struct outlet *outlet = &writer->outlet;
    struct buffer *message = writer->message;
    size_t opened = proto_open(message, OTLP_RESOURCE_PROFILES), resource = proto_open(message, OTLP_RESOURCE);
    put_resource_attribute(writer, OTLP_KEY_PID, 0, entries->pid);
    put_resource_attribute(writer, OTLP_KEY_PROCESS_NAME, outlet_profile_string(outlet, entries->process_name), 0);
    proto_close(message, resource);

    size_t profiles = otlp_open_scope(message);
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

static struct error *put_processes(struct otlp_writer *writer)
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

/* Receivers expect CPU time as counts of samples and a period. That is done wherever it loses nothing. */
static void choose_cpu_column(struct otlp_writer *writer)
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
    CLEANUP(otlp_writer_deinit) struct otlp_writer writer = {.message = message};
    TRY(outlet_init(&writer.outlet, view));
    TRY(otlp_writer_begin(&writer));
    choose_cpu_column(&writer);
    TRY(put_processes(&writer));
    otlp_put_dictionary(&writer);
    TRY_ALLOC(!writer.outlet.failed && !message->failed);
    return NULL;
}
