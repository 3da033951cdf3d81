#include "format/pprof/otlp_dictionary.h"

#include "format/pprof/otlp_schema.h"

enum {
    MAX_VALUE_NESTING = 8,
    MAX_VALUE_BYTES = 64 * KIB, /* of a value that is put together from parts */
};

void otlp_dictionary_deinit(struct otlp_dictionary *dictionary)
{
    vector_deinit(&dictionary->attributes);
    vector_deinit(&dictionary->links);
    vector_deinit(&dictionary->stacks);
    vector_deinit(&dictionary->numbers);
}

static void append_hex(struct buffer *text, struct cursor bytes)
{
    while (cursor_left(&bytes) && text->length < MAX_VALUE_BYTES)
        buffer_printf(text, "%02x", cursor_u8(&bytes));
}

/* The member of an AnyValue that is set; field 0 if none is. */
static struct proto_field value_member(struct intake *intake, struct cursor value)
{
    struct proto_field member = {0};
    for (struct proto_field field; proto_next(&value, &field);)
        member = field.number <= OTLP_VALUE_STRING_INDEX ? field : member;
    if (value.failed)
        intake_note(intake, FLAW_ENTRY);
    return member;
}

/* A label has only text, so an array reads "[a, b]", and a list of pairs, which no profiler has, "{...}". */
// NOLINTNEXTLINE(misc-no-recursion): MAX_VALUE_NESTING bounds it
static void describe_value(struct intake *intake, struct proto_field member, unsigned depth, struct buffer *text)
{
    double real;
    memcpy(&real, &member.value, sizeof(real));
    if (member.number == OTLP_VALUE_STRING || member.number == OTLP_VALUE_STRING_INDEX) {
        struct text string = member.number == OTLP_VALUE_STRING
                                 ? proto_text(&member)
                                 : intake->profile->strings.items[intake_string(intake, member.value)];
        buffer_append(text, string.bytes, MIN(string.length, MAX_VALUE_BYTES));
    } else if (member.number == OTLP_VALUE_BOOL) {
        buffer_printf(text, "%s", member.value ? "true" : "false");
    } else if (member.number == OTLP_VALUE_INT) {
        buffer_printf(text, "%lld", (long long)member.value);
    } else if (member.number == OTLP_VALUE_DOUBLE) {
        buffer_printf(text, "%.15g", real);
    } else if (member.number == OTLP_VALUE_BYTES) {
        append_hex(text, member.bytes);
    } else if (member.number == OTLP_VALUE_ARRAY && depth < MAX_VALUE_NESTING) {
        buffer_printf(text, "[");
        size_t count = 0;
        for (struct proto_field item; text->length < MAX_VALUE_BYTES && proto_next(&member.bytes, &item); count++) {
            buffer_printf(text, "%s", count ? ", " : "");
            describe_value(intake, value_member(intake, item.bytes), depth + 1, text);
        }
        buffer_printf(text, "%s]", cursor_left(&member.bytes) ? ", ..." : "");
    } else if (member.number) {
        buffer_printf(text, "{...}");
    }
}

static struct error *read_value(struct intake *intake, struct cursor value, struct profile_label *label)
{
    struct proto_field member = value_member(intake, value);
    label->is_number = member.number == OTLP_VALUE_INT;
    if (member.number == OTLP_VALUE_STRING)
        return profile_intern_string(intake->profile, proto_text(&member), &label->value);
    if (member.number == OTLP_VALUE_STRING_INDEX) {
        label->value = intake_string(intake, member.value);
        return NULL;
    }
    CLEANUP(buffer_deinit) struct buffer text = {0};
    describe_value(intake, member, 0, &text);
    TRY_ALLOC(!text.failed);
    intake->made_bytes += text.length;
    if (intake->made_bytes > INTAKE_MAX_MADE_BYTES)
        return intake_over_limit(intake, INTAKE_MAX_MADE_BYTES, "bytes in attributes that are not strings");
    return profile_intern_string(intake->profile, buffer_text(&text), &label->value);
}

struct error *otlp_read_pair(struct intake *intake, struct cursor message, struct profile_label *ret)
{
    *ret = (struct profile_label){0};
    for (struct proto_field field; proto_next(&message, &field);) {
        if (field.number == OTLP_PAIR_KEY)
            TRY(profile_intern_string(intake->profile, proto_text(&field), &ret->key));
        else if (field.number == OTLP_PAIR_KEY_INDEX && field.value)
            ret->key = intake_string(intake, field.value);
        else if (field.number == OTLP_PAIR_VALUE)
            TRY(read_value(intake, field.bytes, ret));
    }
    intake_end_entry(intake, &message);
    return NULL;
}

static struct error *read_attribute(void *context, struct cursor entry)
{
    struct otlp_dictionary *dictionary = context;
    struct intake *intake = dictionary->intake;
    struct profile_label label = {0};
    for (struct proto_field field; proto_next(&entry, &field);) {
        if (field.number == OTLP_ATTRIBUTE_KEY)
            label.key = intake_string(intake, field.value);
        else if (field.number == OTLP_ATTRIBUTE_UNIT)
            label.unit = intake_string(intake, field.value);
        else if (field.number == OTLP_ATTRIBUTE_VALUE)
            TRY(read_value(intake, field.bytes, &label));
    }
    intake_end_entry(intake, &entry);
    if (text_equal(intake->profile->strings.items[label.unit], text_of("By")))
        TRY(profile_intern_string(intake->profile, text_of("bytes"), &label.unit));
    TRY_ALLOC(VECTOR_PUSH(&dictionary->attributes, label));
    return NULL;
}

struct profile_label otlp_attribute(struct otlp_dictionary *dictionary, uint64_t index)
{
    bool exists = intake_check(dictionary->intake, index, dictionary->attributes.count);
    return exists ? dictionary->attributes.items[index] : (struct profile_label){0};
}

/* Reads one occurrence of a list of attributes, and sets `*value` if it has this key. */
static struct error *find_attribute(struct otlp_dictionary *dictionary, struct cursor *entry,
                                    const struct proto_field *field, const char *key, uint32_t *value)
{
    dictionary->numbers.values.count = 0;
    TRY(intake_add_numbers(dictionary->intake, entry, field, &dictionary->numbers, LIST_ATTRIBUTES));
    VECTOR_EACH(index, &dictionary->numbers.values) {
        struct profile_label label = otlp_attribute(dictionary, *index);
        if (text_equal(dictionary->intake->profile->strings.items[label.key], text_of(key)))
            *value = label.value;
    }
    return NULL;
}

static struct error *read_mapping(void *context, struct cursor entry)
{
    struct otlp_dictionary *dictionary = context;
    struct code_mapping mapping = {0};
    for (struct proto_field field; proto_next(&entry, &field);) {
        if (field.number == OTLP_MAPPING_START)
            mapping.start = field.value;
        else if (field.number == OTLP_MAPPING_LIMIT)
            mapping.limit = field.value;
        else if (field.number == OTLP_MAPPING_OFFSET)
            mapping.offset = field.value;
        else if (field.number == OTLP_MAPPING_FILE)
            mapping.path = intake_string(dictionary->intake, field.value);
        else if (field.number == OTLP_MAPPING_ATTRIBUTE)
            TRY(find_attribute(dictionary, &entry, &field, OTLP_KEY_BUILD_ID, &mapping.build_id));
    }
    intake_end_entry(dictionary->intake, &entry);
    TRY_ALLOC(VECTOR_PUSH(&dictionary->intake->code.mappings, mapping));
    return NULL;
}

static struct error *read_function(void *context, struct cursor entry)
{
    struct intake *intake = ((struct otlp_dictionary *)context)->intake;
    uint64_t fields[OTLP_FUNCTION_FIELDS];
    if (!proto_read_numbers(entry, fields, ARRAY_SIZE(fields)))
        intake_note(intake, FLAW_ENTRY);
    struct code_function function = {
        .name = intake_string(intake, fields[OTLP_FUNCTION_NAME]),
        .system_name = intake_string(intake, fields[OTLP_FUNCTION_SYSTEM_NAME]),
        .file = intake_string(intake, fields[OTLP_FUNCTION_FILE]),
    };
    TRY_ALLOC(VECTOR_PUSH(&intake->code.functions, function));
    return NULL;
}

static struct error *read_location(void *context, struct cursor entry)
{
    struct otlp_dictionary *dictionary = context;
    struct intake *intake = dictionary->intake;
    struct code_tables *code = &intake->code;
    struct code_location location = {0};
    uint32_t type = 0;
    uint64_t line[LINE_FIELDS];
    for (struct proto_field field; proto_next(&entry, &field);) {
        if (field.number == OTLP_LOCATION_MAPPING)
            location.mapping = intake_check(intake, field.value, code->mappings.count);
        else if (field.number == OTLP_LOCATION_ADDRESS)
            location.address = field.value;
        else if (field.number == OTLP_LOCATION_ATTRIBUTE)
            TRY(find_attribute(dictionary, &entry, &field, OTLP_KEY_FRAME_TYPE, &type));
        if (field.number != OTLP_LOCATION_LINE)
            continue;
        if (!proto_read_numbers(field.bytes, line, LINE_FIELDS))
            intake_note(intake, FLAW_ENTRY);
        TRY(intake_add_line(intake, &location, intake_check(intake, line[LINE_FUNCTION], code->functions.count), line));
    }
    intake_end_entry(intake, &entry);
    location.is_kernel = text_equal(intake->profile->strings.items[type], text_of("kernel"));
    code->mappings.items[location.mapping].is_kernel |= location.is_kernel;
    TRY_ALLOC(VECTOR_PUSH(&code->locations, location));
    return NULL;
}

/* An id of zeroes is none. */
static struct error *read_id(struct intake *intake, const char *key, struct cursor id, struct profile_label *ret)
{
    CLEANUP(buffer_deinit) struct buffer digits = {0};
    append_hex(&digits, id);
    TRY_ALLOC(!digits.failed);
    if (strspn(buffer_string(&digits), "0") == digits.length)
        return NULL;
    TRY(profile_intern_string(intake->profile, text_of(key), &ret->key));
    return profile_intern_string(intake->profile, buffer_text(&digits), &ret->value);
}

static struct error *read_link(void *context, struct cursor entry)
{
    struct otlp_dictionary *dictionary = context;
    struct otlp_link link = {0};
    for (struct proto_field field; proto_next(&entry, &field);) {
        if (field.number == OTLP_LINK_TRACE_ID)
            TRY(read_id(dictionary->intake, "trace_id", field.bytes, &link.trace));
        else if (field.number == OTLP_LINK_SPAN_ID)
            TRY(read_id(dictionary->intake, "span_id", field.bytes, &link.span));
    }
    intake_end_entry(dictionary->intake, &entry);
    TRY_ALLOC(VECTOR_PUSH(&dictionary->links, link));
    return NULL;
}

static struct error *read_stack(void *context, struct cursor entry)
{
    struct otlp_dictionary *dictionary = context;
    struct intake *intake = dictionary->intake;
    struct proto_numbers *locations = &dictionary->numbers;
    locations->values.count = 0;
    for (struct proto_field field; proto_next(&entry, &field);) {
        if (field.number == OTLP_STACK_LOCATION)
            TRY(intake_add_numbers(intake, &entry, &field, locations, LIST_FRAMES));
    }
    intake_end_entry(intake, &entry);
    VECTOR_EACH(location, &locations->values)
        *location = intake_check(intake, *location, intake->code.locations.count);
    uint32_t stack;
    TRY(intake_stack(intake, locations->values.items, locations->values.count, &stack));
    TRY_ALLOC(VECTOR_PUSH(&dictionary->stacks, stack));
    return NULL;
}

/* Reads a table of `code`, whose row 0 gives way to the file's own first entry, if it has one. */
static struct error *read_table(struct otlp_dictionary *dictionary, struct cursor message, uint32_t number,
                                entry_reader *read, size_t *count)
{
    *count = 0;
    TRY(intake_each(dictionary->intake, message, number, read, dictionary));
    *count = MAX(*count, 1);
    return NULL;
}

struct error *otlp_dictionary_read(struct otlp_dictionary *dictionary, struct cursor message)
{
    struct intake *intake = dictionary->intake;
    TRY(intake_each(intake, message, OTLP_STRINGS, intake_add_string, intake));
    TRY(intake_each(intake, message, OTLP_ATTRIBUTES, read_attribute, dictionary));
    TRY(intake_each(intake, message, OTLP_LINKS, read_link, dictionary));
    TRY(read_table(dictionary, message, OTLP_MAPPINGS, read_mapping, &intake->code.mappings.count));
    TRY(read_table(dictionary, message, OTLP_FUNCTIONS, read_function, &intake->code.functions.count));
    TRY(read_table(dictionary, message, OTLP_LOCATIONS, read_location, &intake->code.locations.count));
    TRY(intake_import_code(intake));
    return intake_each(intake, message, OTLP_STACKS, read_stack, dictionary);
}
