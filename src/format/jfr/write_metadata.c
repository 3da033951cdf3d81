#include <stdio.h>

#include "format/jfr/writer.h"

enum {
    CONSTANT = 1 << 0,
    ARRAY = 1 << 1,
    MAX_FIELDS = 14,
};

struct field {
    enum jfr_field_name name;
    enum jfr_kind type;
    unsigned flags;
    enum jfr_kind content; /* the annotation that says what a number means, or 0 */
};

struct type {
    enum jfr_kind kind;
    const char *label;
    struct field fields[MAX_FIELDS];
};

// clang-format off
#define START_TIME {FIELD_START_TIME, JFR_LONG, .content = JFR_TIMESTAMP}
#define DURATION {FIELD_DURATION, JFR_LONG, .content = JFR_TIMESPAN}
#define ADDRESS {FIELD_ADDRESS, JFR_LONG, .content = JFR_MEMORY_ADDRESS}
#define BYTES(name) {name, JFR_LONG, .content = JFR_DATA_AMOUNT}
#define PLACE(thread) {thread, JFR_THREAD, CONSTANT}, {FIELD_STACK_TRACE, JFR_STACK_TRACE, CONSTANT}
#define WEIGHT {FIELD_METRIC, JFR_DWELL_METRIC, CONSTANT}, {FIELD_IN_WALL, JFR_BOOLEAN}, \
    {FIELD_DERIVED, JFR_BOOLEAN}, {FIELD_WEIGHT, JFR_DOUBLE}
#define SYMBOL(name) {name, JFR_SYMBOL, CONSTANT}

/*
 * But for dwell's own, these have async-profiler's fields in its order. Its converter lets classes and threads have
 * further numbers after those.
 */
static const struct type types[] = {
    {JFR_BOOLEAN}, {JFR_INT}, {JFR_LONG}, {JFR_DOUBLE}, {JFR_STRING},

    {JFR_CLASS, "Java Class", {{FIELD_CLASS_LOADER, JFR_CLASS_LOADER, CONSTANT}, SYMBOL(FIELD_NAME),
        {FIELD_PACKAGE, JFR_PACKAGE, CONSTANT}, {FIELD_MODIFIERS, JFR_INT}, SYMBOL(FIELD_SOURCE_FILE)}},
    {JFR_CLASS_LOADER, "Java Class Loader", {{FIELD_TYPE, JFR_CLASS, CONSTANT}, SYMBOL(FIELD_NAME)}},
    {JFR_FRAME_TYPE, "Frame Type", {{FIELD_DESCRIPTION, JFR_STRING}}},
    {JFR_METHOD, "Java Method", {{FIELD_TYPE, JFR_CLASS, CONSTANT}, SYMBOL(FIELD_NAME), SYMBOL(FIELD_DESCRIPTOR),
        {FIELD_MODIFIERS, JFR_INT}, {FIELD_HIDDEN, JFR_BOOLEAN}}},
    {JFR_PACKAGE, "Package", {SYMBOL(FIELD_NAME)}},
    {JFR_STACK_FRAME, "Stack Frame", {{FIELD_METHOD, JFR_METHOD, CONSTANT}, {FIELD_LINE_NUMBER, JFR_INT},
        {FIELD_BYTECODE_INDEX, JFR_INT}, {FIELD_TYPE, JFR_FRAME_TYPE, CONSTANT}}},
    {JFR_STACK_TRACE, "Stack Trace", {{FIELD_TRUNCATED, JFR_BOOLEAN}, {FIELD_FRAMES, JFR_STACK_FRAME, ARRAY}}},
    {JFR_SYMBOL, "Symbol", {{FIELD_STRING, JFR_STRING}}},
    {JFR_THREAD, "Thread", {{FIELD_OS_NAME, JFR_STRING}, {FIELD_OS_THREAD_ID, JFR_LONG}, {FIELD_JAVA_NAME, JFR_STRING},
        {FIELD_JAVA_THREAD_ID, JFR_LONG}, {FIELD_PID, JFR_LONG}, SYMBOL(FIELD_PROCESS_NAME)}},
    {JFR_THREAD_STATE, "Thread State", {{FIELD_NAME, JFR_STRING}}},
    {JFR_DWELL_METRIC, "Metric", {{FIELD_NAME, JFR_STRING}, {FIELD_UNIT, JFR_STRING}}},
    {JFR_DWELL_SUBJECT, "What Was Waited For", {{FIELD_NAME, JFR_STRING}, {FIELD_KIND, JFR_LONG},
        {FIELD_PID, JFR_LONG}, ADDRESS, {FIELD_OFFSET, JFR_LONG}}},

    {JFR_CONTENT_TYPE},
    {JFR_DATA_AMOUNT, "Data Amount", {{FIELD_VALUE, JFR_STRING}}},
    {JFR_LABEL, NULL, {{FIELD_VALUE, JFR_STRING}}},
    {JFR_MEMORY_ADDRESS, "Memory Address"},
    {JFR_TIMESPAN, "Timespan", {{FIELD_VALUE, JFR_STRING}}},
    {JFR_TIMESTAMP, "Timestamp", {{FIELD_VALUE, JFR_STRING}}},

    {JFR_ACTIVE_SETTING, "Setting", {START_TIME, {FIELD_ID, JFR_LONG}, {FIELD_NAME, JFR_STRING},
        {FIELD_VALUE, JFR_STRING}}},
    {JFR_EXECUTION_SAMPLE, "Method Profiling Sample", {START_TIME, PLACE(FIELD_SAMPLED_THREAD),
        {FIELD_STATE, JFR_THREAD_STATE, CONSTANT}}},
    {JFR_WALL_CLOCK_SAMPLE, "Wall Clock Sample", {START_TIME, PLACE(FIELD_SAMPLED_THREAD),
        {FIELD_STATE, JFR_THREAD_STATE, CONSTANT}, {FIELD_SAMPLES, JFR_INT},
        {FIELD_TIME_SPAN, JFR_LONG, .content = JFR_TIMESPAN}}},
    {JFR_NATIVE_LOCK, "Native Lock", {START_TIME, DURATION, PLACE(FIELD_EVENT_THREAD), ADDRESS}},
    {JFR_MALLOC, "malloc", {START_TIME, PLACE(FIELD_EVENT_THREAD), ADDRESS, BYTES(FIELD_SIZE)}},
    {JFR_FREE, "free", {START_TIME, PLACE(FIELD_EVENT_THREAD), ADDRESS}},
    {JFR_DWELL_RECORDING, "dwell Recording", {START_TIME, {FIELD_COMPLETE, JFR_BOOLEAN}, {FIELD_HAS_TIMES, JFR_BOOLEAN},
        {FIELD_HAS_GAPS, JFR_BOOLEAN}, {FIELD_HAS_WAITS, JFR_BOOLEAN}, {FIELD_USER_ONLY, JFR_BOOLEAN},
        {FIELD_LOST_SAMPLES, JFR_LONG}, {FIELD_TARGET, JFR_STRING}}},
    {JFR_DWELL_SAMPLE, "dwell Sample", {START_TIME, PLACE(FIELD_EVENT_THREAD), WEIGHT, {FIELD_REPEATS, JFR_LONG}}},
    {JFR_DWELL_WAIT, "dwell Wait", {START_TIME, DURATION, PLACE(FIELD_EVENT_THREAD), WEIGHT,
        {FIELD_SUBJECT, JFR_DWELL_SUBJECT, CONSTANT}, {FIELD_WAKER, JFR_THREAD, CONSTANT},
        {FIELD_WAKER_STACK, JFR_STACK_TRACE, CONSTANT}, {FIELD_OWNER, JFR_LONG}, {FIELD_FLAGS, JFR_LONG}}},
    {JFR_DWELL_HEAP, "dwell Heap", {START_TIME, BYTES(FIELD_INTERVAL), {FIELD_PEAK_IS_MARKED, JFR_BOOLEAN},
        {FIELD_LOST_SAMPLES, JFR_LONG}, {FIELD_LOST_FREES, JFR_LONG}, {FIELD_THINNED_SAMPLES, JFR_LONG},
        {FIELD_UNHOOKED_PROGRAMS, JFR_LONG}}},
    {JFR_DWELL_BLOCK, "dwell Block", {START_TIME, PLACE(FIELD_EVENT_THREAD), {FIELD_ID, JFR_LONG},
        {FIELD_AGE, JFR_LONG, .content = JFR_TIMESPAN}, {FIELD_LIFETIME, JFR_LONG, .content = JFR_TIMESPAN},
        BYTES(FIELD_SIZE), BYTES(FIELD_AMOUNT), {FIELD_SAMPLES, JFR_LONG}, {FIELD_FATE, JFR_LONG},
        {FIELD_FLAGS, JFR_LONG}, {FIELD_CALLS, JFR_DOUBLE}}},
    {JFR_DWELL_FOOTPRINT, "dwell Resident Memory", {START_TIME, {FIELD_PID, JFR_LONG}, BYTES(FIELD_SIZE)}},
};
// clang-format on

/* The tree of elements, and the table of strings that it refers to. */
struct tree {
    struct buffer bytes, strings;
    size_t string_count;
};

static void tree_deinit(struct tree *tree)
{
    buffer_deinit(&tree->bytes);
    buffer_deinit(&tree->strings);
}

/* A few kilobytes of repeats are not worth an index. */
static void put_listed_string(struct tree *tree, const char *string)
{
    jfr_put_string(&tree->strings, text_of(string));
    jfr_put_number(&tree->bytes, tree->string_count++);
}

struct attribute {
    const char *key, *value; /* it is left out if the value is NULL */
};

#define MAX_ATTRIBUTES 5

/* Its children must follow. */
static void put_element(struct tree *tree, const char *tag, const struct attribute attributes[static MAX_ATTRIBUTES],
                        size_t child_count)
{
    size_t count = 0;
    for (size_t i = 0; i < MAX_ATTRIBUTES; i++)
        count += attributes[i].value != NULL;
    put_listed_string(tree, tag);
    jfr_put_number(&tree->bytes, count);
    for (size_t i = 0; i < MAX_ATTRIBUTES; i++) {
        if (attributes[i].value) {
            put_listed_string(tree, attributes[i].key);
            put_listed_string(tree, attributes[i].value);
        }
    }
    jfr_put_number(&tree->bytes, child_count);
}

#define ATTRIBUTES(...) ((const struct attribute[MAX_ATTRIBUTES]){__VA_ARGS__})

struct id {
    char text[12];
};

static struct id id_of(enum jfr_kind kind)
{
    struct id id;
    snprintf(id.text, sizeof(id.text), "%d", (int)kind);
    return id;
}

static void put_annotation(struct tree *tree, enum jfr_kind kind, const char *value)
{
    struct id id = id_of(kind);
    put_element(tree, "annotation", ATTRIBUTES({"class", id.text}, {"value", value}), 0);
}

static void put_field(struct tree *tree, const struct field *field)
{
    static const char *const units[JFR_KIND_COUNT] = {
        [JFR_DATA_AMOUNT] = "BYTES", [JFR_TIMESPAN] = "TICKS", [JFR_TIMESTAMP] = "TICKS"};
    struct id id = id_of(field->type);
    put_element(tree, "field",
                ATTRIBUTES({"name", jfr_field_names[field->name]}, {"class", id.text},
                           {"constantPool", field->flags & CONSTANT ? "true" : NULL},
                           {"dimension", field->flags & ARRAY ? "1" : NULL}),
                field->content != 0);
    if (field->content)
        put_annotation(tree, field->content, units[field->content]);
}

static void put_type(struct tree *tree, const struct type *type)
{
    size_t field_count = 0;
    while (field_count < MAX_FIELDS && type->fields[field_count].name)
        field_count++;
    bool is_event = type->kind >= JFR_ACTIVE_SETTING, is_annotation = !is_event && type->kind >= JFR_CONTENT_TYPE;
    bool is_content = is_annotation && type->label;
    bool wraps_string = !is_annotation && field_count == 1 && type->fields[0].type == JFR_STRING;
    struct id id = id_of(type->kind);
    put_element(tree, "class",
                ATTRIBUTES({"name", jfr_kind_names[type->kind]}, {"id", id.text},
                           {"superType", is_event ? "jdk.jfr.Event" : NULL},
                           {"superType", is_annotation ? "java.lang.annotation.Annotation" : NULL},
                           {"simpleType", wraps_string ? "true" : NULL}),
                field_count + is_content + (type->label != NULL));
    if (type->label)
        put_annotation(tree, JFR_LABEL, type->label);
    if (is_content)
        put_annotation(tree, JFR_CONTENT_TYPE, NULL);
    for (size_t i = 0; i < field_count; i++)
        put_field(tree, &type->fields[i]);
}

struct error *jfr_put_metadata(struct buffer *file)
{
    CLEANUP(tree_deinit) struct tree tree = {0};
    put_element(&tree, "root", ATTRIBUTES({0}), 2);
    put_element(&tree, "metadata", ATTRIBUTES({0}), ARRAY_SIZE(types));
    for (size_t i = 0; i < ARRAY_SIZE(types); i++)
        put_type(&tree, &types[i]);
    put_element(&tree, "region", ATTRIBUTES({"locale", "en_US"}, {"gmtOffset", "0"}), 0);
    TRY_ALLOC(!tree.bytes.failed && !tree.strings.failed);

    /* Where files are joined, the JDK keeps the types of the chunk before if this number is the same. */
    const uint64_t serial_number = INT32_MAX - 1;
    size_t start = file->length;
    JFR_PUT(file, JFR_METADATA, 0, 0, serial_number, tree.string_count);
    buffer_append(file, tree.strings.bytes, tree.strings.length);
    buffer_append(file, tree.bytes.bytes, tree.bytes.length);
    jfr_end_event(file, start);
    return NULL;
}
