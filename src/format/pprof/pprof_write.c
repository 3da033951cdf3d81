#include "format/pprof/outlet.h"
#include "format/pprof/pprof.h"
#include "format/pprof/pprof_schema.h"
#include "format/pprof/value_types.h"
#include "profile/labels.h"

static void put_label(struct buffer *message, struct outlet_label label)
{
    size_t opened = proto_open(message, PPROF_SAMPLE_LABEL);
    proto_put_number(message, PPROF_LABEL_KEY, label.key);
    proto_put_number(message, PPROF_LABEL_STRING, label.value);
    proto_put_number(message, PPROF_LABEL_NUMBER, (uint64_t)label.number);
    proto_put_number(message, PPROF_LABEL_UNIT, label.is_number ? label.unit : 0);
    proto_close(message, opened);
}

static void put_id(struct outlet *outlet, struct buffer *message, const char *key, uint32_t id)
{
    if (id)
        put_label(message, (struct outlet_label){.key = outlet_string(outlet, text_of(key)), .number = id});
}

static void put_name(struct outlet *outlet, struct buffer *message, const char *key, uint32_t name)
{
    if (!name)
        return;
    struct outlet_label label = {.key = outlet_string(outlet, text_of(key))};
    label.value = outlet_profile_string(outlet, name);
    put_label(message, label);
}

static void put_labels(struct outlet *outlet, struct buffer *message, const struct outlet_record *record)
{
    const struct profile_thread *thread = &outlet->view->profile->threads.items[record->thread];
    put_id(outlet, message, LABEL_PID, thread->pid);
    put_id(outlet, message, LABEL_TID, thread->tid);
    put_name(outlet, message, LABEL_PROCESS_NAME, thread->process_name);
    put_name(outlet, message, LABEL_THREAD_NAME, thread->thread_name);
    struct outlet_label labels[OUTLET_MAX_LABELS];
    size_t count = outlet_labels(outlet, record, labels);
    for (struct outlet_label *label = labels; label < labels + count; label++) {
        /* pprof takes a label for a number only if that is not 0 or has a unit. Its default unit is the key. */
        if (label->is_number && !label->number && !label->unit)
            label->unit = label->key;
        put_label(message, *label);
    }
}

/* The default comes last, for the tools that do not know default_sample_type. */
static size_t column_at(const struct outlet *outlet, size_t place)
{
    return place == outlet->columns.count - 1 ? outlet->default_column : place + (place >= outlet->default_column);
}

static void put_sample(struct outlet *outlet, struct buffer *message, size_t row)
{
    const struct outlet_record *record = &outlet->records.items[row];
    size_t opened = proto_open(message, PPROF_SAMPLE);
    outlet_put_stack(outlet, message, PPROF_SAMPLE_LOCATION, record->stack);
    size_t values = proto_open(message, PPROF_SAMPLE_VALUE);
    for (size_t place = 0; place < outlet->columns.count; place++)
        proto_put_varint(message, (uint64_t)outlet_values(outlet, row)[column_at(outlet, place)]);
    proto_close(message, values);
    put_labels(outlet, message, record);
    proto_close(message, opened);
}

static void put_mapping(struct buffer *message, size_t id, const struct code_mapping *mapping)
{
    size_t opened = proto_open(message, PPROF_MAPPING);
    proto_put_number(message, PPROF_MAPPING_ID, id);
    proto_put_number(message, PPROF_MAPPING_START, mapping->start);
    proto_put_number(message, PPROF_MAPPING_LIMIT, mapping->limit);
    proto_put_number(message, PPROF_MAPPING_OFFSET, mapping->offset);
    proto_put_number(message, PPROF_MAPPING_FILE, mapping->path);
    proto_put_number(message, PPROF_MAPPING_BUILD_ID, mapping->build_id);
    proto_put_number(message, PPROF_MAPPING_HAS_FUNCTIONS, mapping->has_functions);
    proto_put_number(message, PPROF_MAPPING_HAS_FILES, mapping->has_lines);
    proto_put_number(message, PPROF_MAPPING_HAS_LINES, mapping->has_lines);
    proto_put_number(message, PPROF_MAPPING_HAS_INLINED, mapping->has_lines);
    proto_close(message, opened);
}

static void put_code(const struct outlet *outlet, struct buffer *message)
{
    const struct code_tables *code = &outlet->code;
    for (size_t id = 1; id < code->mappings.count; id++)
        put_mapping(message, id, &code->mappings.items[id]);
    for (size_t id = 1; id < code->locations.count; id++) {
        size_t opened = proto_open(message, PPROF_LOCATION);
        proto_put_number(message, PPROF_LOCATION_ID, id);
        proto_put_number(message, PPROF_LOCATION_MAPPING, code->locations.items[id].mapping);
        proto_put_number(message, PPROF_LOCATION_ADDRESS, code->locations.items[id].address);
        outlet_put_lines(outlet, message, PPROF_LOCATION_LINE, &code->locations.items[id]);
        proto_close(message, opened);
    }
    for (size_t id = 1; id < code->functions.count; id++) {
        size_t opened = proto_open(message, PPROF_FUNCTION);
        proto_put_number(message, PPROF_FUNCTION_ID, id);
        proto_put_number(message, PPROF_FUNCTION_NAME, code->functions.items[id].name);
        proto_put_number(message, PPROF_FUNCTION_SYSTEM_NAME, code->functions.items[id].system_name);
        proto_put_number(message, PPROF_FUNCTION_FILE, code->functions.items[id].file);
        proto_close(message, opened);
    }
}

static void put_comment(struct outlet *outlet, struct buffer *message, const char *comment)
{
    proto_put_number(message, PPROF_COMMENT, outlet_string(outlet, text_of(comment)));
}

/* pprof prints comments above each report, which is where these doubts belong. */
static void put_caveats(struct outlet *outlet, struct buffer *message)
{
    const struct profile_info *info = &outlet->view->profile->info;
    if (!info->complete)
        put_comment(outlet, message, PPROF_COMMENT_INCOMPLETE);
    if (info->counters[COUNTER_LOST_SAMPLES] || info->counters[COUNTER_THROTTLES])
        put_comment(outlet, message, PPROF_COMMENT_LOSSES);
    if (info->counters[COUNTER_LOST_BLOCKS] || info->counters[COUNTER_UNHOOKED_PROGRAMS])
        put_comment(outlet, message, "Allocations were lost or not seen: totals of memory are too low.");
    if (info->user_only)
        put_comment(outlet, message, PPROF_COMMENT_USER_ONLY);
}

static void put_heading(struct outlet *outlet, struct buffer *message)
{
    struct text name = {0};
    for (size_t place = 0; place < outlet->columns.count; place++) {
        const struct outlet_column *column = &outlet->columns.items[column_at(outlet, place)];
        name = value_type_name(column->name, column->unit);
        outlet_put_value_type(outlet, message, PPROF_SAMPLE_TYPE, name, outlet_unit_name(column));
    }
    proto_put_number(message, PPROF_DEFAULT_SAMPLE_TYPE, outlet_string(outlet, name));
    proto_put_number(message, PPROF_TIME_NANOS, outlet->view->profile->info.start_unix_ns);
    proto_put_number(message, PPROF_DURATION_NANOS, outlet->view->profile->info.duration_ns);
    if (outlet->period_ns)
        outlet_put_value_type(outlet, message, PPROF_PERIOD_TYPE, text_of(METRIC_CPU), "nanoseconds");
    proto_put_number(message, PPROF_PERIOD, outlet->period_ns);
    put_caveats(outlet, message);
}

struct error *pprof_encode(const struct view *view, struct buffer *message)
{
    CLEANUP(outlet_deinit) struct outlet outlet = {0};
    TRY(outlet_init(&outlet, view));
    put_heading(&outlet, message);

    /* The samples go last, so that a file which is cut short still has names for those that are left. */
    CLEANUP(buffer_deinit) struct buffer samples = {0};
    for (size_t row = 0; row < outlet.records.count; row++)
        put_sample(&outlet, &samples, row);
    outlet_put_strings(&outlet, message, PPROF_STRING);
    put_code(&outlet, message);
    buffer_append(message, samples.bytes, samples.length);
    TRY_ALLOC(!outlet.failed && !samples.failed && !message->failed);
    return NULL;
}

static void put_part_sample(struct outlet *outlet, struct buffer *message, const struct part_stack *stack)
{
    size_t opened = proto_open(message, PPROF_SAMPLE);
    outlet_put_stack(outlet, message, PPROF_SAMPLE_LOCATION, stack->stack);
    proto_put_number(message, PPROF_SAMPLE_VALUE, (uint64_t)stack->weight_ns);
    if (outlet_needs_count(stack, outlet->part->is_wait ? 0 : outlet->period_ns))
        put_label(message, (struct outlet_label){.key = outlet_string(outlet, text_of(LABEL_SAMPLE_COUNT)),
                                                 .number = (int64_t)stack->samples});
    proto_close(message, opened);
}

/* The types are Alloy's, from which Pyroscope makes the names that its users know. */
struct error *pprof_encode_part(const struct part *part, struct buffer *message)
{
    CLEANUP(outlet_deinit) struct outlet outlet = {0};
    TRY(outlet_init_part(&outlet, part));
    outlet_put_value_type(&outlet, message, PPROF_SAMPLE_TYPE, text_of(part->is_wait ? "offcpu" : "cpu"),
                          "nanoseconds");
    if (!part->is_wait)
        outlet_put_value_type(&outlet, message, PPROF_PERIOD_TYPE, text_of("cpu"), "nanoseconds");
    proto_put_number(message, PPROF_PERIOD, part->is_wait ? 1 : outlet.period_ns);
    proto_put_number(message, PPROF_TIME_NANOS, part->start_unix_ns);
    proto_put_number(message, PPROF_DURATION_NANOS, part->duration_ns);
    for (size_t i = 0; i < part->stack_count; i++)
        put_part_sample(&outlet, message, &part->stacks[i]);
    outlet_put_strings(&outlet, message, PPROF_STRING);
    put_code(&outlet, message);
    TRY_ALLOC(!outlet.failed && !message->failed);
    return NULL;
}
