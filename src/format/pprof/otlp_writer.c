#include "format/pprof/otlp_writer.h"

#include "format/pprof/otlp_schema.h"

struct error *otlp_writer_begin(struct otlp_writer *writer)
{
    TRY(profile_create(&writer->attributes));
    TRY_ALLOC(writer->stack_indices = calloc(writer->outlet.view->profile->stacks.count, sizeof(uint32_t)));
    return NULL;
}

void otlp_writer_deinit(struct otlp_writer *writer)
{
    outlet_deinit(&writer->outlet);
    if (writer->attributes)
        profile_destroy(writer->attributes);
    buffer_deinit(&writer->attribute);
    free(writer->stack_indices);
    vector_deinit(&writer->stacks);
}

void otlp_put_value(struct otlp_writer *writer, struct buffer *message, uint32_t field,
                    const struct outlet_label *label)
{
    size_t opened = proto_open(message, field);
    if (label->is_number)
        proto_put_present(message, OTLP_VALUE_INT, (uint64_t)label->number);
    else
        proto_put_text(message, OTLP_VALUE_STRING, writer->outlet.pool->strings.items[label->value]);
    proto_close(message, opened);
}

uint32_t otlp_attribute_index(struct otlp_writer *writer)
{
    uint32_t index = 0;
    CLEANUP(error_free_pointer)
    struct error *error = profile_intern_string(writer->attributes, buffer_text(&writer->attribute), &index);
    writer->outlet.failed |= error || writer->attribute.failed;
    return index;
}

void otlp_put_attribute(struct otlp_writer *writer, const struct outlet_label *labels, size_t count)
{
    struct buffer *entry = &writer->attribute;
    buffer_clear(entry);
    proto_put_number(entry, OTLP_ATTRIBUTE_KEY, labels->key);
    if (count == 1) {
        otlp_put_value(writer, entry, OTLP_ATTRIBUTE_VALUE, labels);
    } else {
        size_t value = proto_open(entry, OTLP_ATTRIBUTE_VALUE), array = proto_open(entry, OTLP_VALUE_ARRAY);
        for (size_t i = 0; i < count; i++)
            otlp_put_value(writer, entry, OTLP_ARRAY_VALUE, &labels[i]);
        proto_close(entry, array);
        proto_close(entry, value);
    }
    bool in_bytes = text_equal(writer->outlet.pool->strings.items[labels->unit], text_of("bytes"));
    proto_put_number(entry, OTLP_ATTRIBUTE_UNIT,
                     in_bytes ? outlet_string(&writer->outlet, text_of("By")) : labels->unit);
    proto_put_varint(writer->message, otlp_attribute_index(writer));
}

struct outlet_label otlp_label(struct otlp_writer *writer, const char *key, uint32_t value, uint32_t number)
{
    return (struct outlet_label){
        .key = outlet_string(&writer->outlet, text_of(key)), .value = value, .is_number = !value, .number = number};
}

static void put_sole_attribute(struct otlp_writer *writer, uint32_t field, const char *key, uint32_t value)
{
    size_t opened = proto_open(writer->message, field);
    struct outlet_label label = otlp_label(writer, key, value, 0);
    otlp_put_attribute(writer, &label, 1);
    proto_close(writer->message, opened);
}

static void put_code(struct otlp_writer *writer)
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

void otlp_put_dictionary(struct otlp_writer *writer)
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

uint32_t otlp_stack_index(struct otlp_writer *writer, uint32_t stack)
{
    if (stack && !writer->stack_indices[stack]) {
        writer->outlet.failed |= !VECTOR_PUSH(&writer->stacks, stack);
        writer->stack_indices[stack] = (uint32_t)writer->stacks.count;
    }
    return writer->stack_indices[stack];
}

size_t otlp_open_scope(struct buffer *message)
{
    size_t profiles = proto_open(message, OTLP_SCOPE_PROFILES), scope = proto_open(message, OTLP_SCOPE);
    proto_put_text(message, OTLP_SCOPE_NAME, text_of("dwell"));
    proto_put_text(message, OTLP_SCOPE_VERSION, text_of(DWELL_VERSION));
    proto_close(message, scope);
    return profiles;
}
