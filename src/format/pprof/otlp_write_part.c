/* One resource with one profile, in the two shapes that Pyroscope knows for CPU time and waits. */
#include "format/pprof/otlp_schema.h"
#include "format/pprof/otlp_writer.h"

static void put_resource(struct buffer *message, const struct part *part)
{
    size_t resource = proto_open(message, OTLP_RESOURCE);
    for (size_t i = 0; i < part->attribute_count; i++) {
        size_t pair = proto_open(message, OTLP_RESOURCE_ATTRIBUTE);
        proto_put_text(message, OTLP_PAIR_KEY, text_of(part->attributes[i].key));
        size_t value = proto_open(message, OTLP_PAIR_VALUE);
        proto_put_text(message, OTLP_VALUE_STRING, text_of(part->attributes[i].value));
        proto_close(message, value);
        proto_close(message, pair);
    }
    proto_close(message, resource);
}

/* CPU time can only be given as a multiple of the period. One of a nanosecond keeps any other weight exact. */
static uint64_t choose_period_ns(const struct outlet *outlet)
{
    uint64_t period_ns = MAX(outlet->period_ns, 1);
    for (size_t i = 0; i < outlet->part->stack_count; i++) {
        if ((uint64_t)outlet->part->stacks[i].weight_ns % period_ns)
            return 1;
    }
    return period_ns;
}

/* As a double: of an integer, Pyroscope would make a label, and so a series for each count. */
static void put_count(struct otlp_writer *writer, double samples)
{
    uint64_t bits;
    memcpy(&bits, &samples, sizeof(bits));
    struct buffer *entry = &writer->attribute;
    buffer_clear(entry);
    proto_put_number(entry, OTLP_ATTRIBUTE_KEY, outlet_string(&writer->outlet, text_of(LABEL_SAMPLE_COUNT)));
    size_t value = proto_open(entry, OTLP_ATTRIBUTE_VALUE);
    proto_put_fixed64(entry, OTLP_VALUE_DOUBLE, bits);
    proto_close(entry, value);
    size_t indices = proto_open(writer->message, OTLP_SAMPLE_ATTRIBUTE);
    proto_put_varint(writer->message, otlp_attribute_index(writer));
    proto_close(writer->message, indices);
}

static void put_sample(struct otlp_writer *writer, const struct part_stack *stack, uint64_t period_ns)
{
    struct buffer *message = writer->message;
    size_t opened = proto_open(message, OTLP_PROFILE_SAMPLE);
    proto_put_number(message, OTLP_SAMPLE_STACK, otlp_stack_index(writer, stack->stack));
    if (outlet_needs_count(stack, period_ns))
        put_count(writer, (double)stack->samples);
    size_t values = proto_open(message, OTLP_SAMPLE_VALUE);
    proto_put_varint(message, (uint64_t)stack->weight_ns / MAX(period_ns, 1));
    proto_close(message, values);
    proto_close(message, opened);
}

static void put_profile(struct otlp_writer *writer, const struct part *part)
{
    struct outlet *outlet = &writer->outlet;
    struct buffer *message = writer->message;
    uint64_t period_ns = part->is_wait ? 0 : choose_period_ns(outlet);
    size_t opened = proto_open(message, OTLP_PROFILE);
    if (part->is_wait) {
        outlet_put_value_type(outlet, message, OTLP_PROFILE_SAMPLE_TYPE, text_of("off_cpu"), "nanoseconds");
    } else {
        outlet_put_value_type(outlet, message, OTLP_PROFILE_SAMPLE_TYPE, text_of("samples"), "count");
        outlet_put_value_type(outlet, message, OTLP_PROFILE_PERIOD_TYPE, text_of("cpu"), "nanoseconds");
    }
    proto_put_number(message, OTLP_PROFILE_PERIOD, period_ns);
    proto_put_fixed64(message, OTLP_PROFILE_TIME, part->start_unix_ns);
    proto_put_number(message, OTLP_PROFILE_DURATION, part->duration_ns);
    proto_put_text(message, OTLP_PROFILE_ID, (struct text){(const char *)part->id, sizeof(part->id)});
    for (size_t i = 0; i < part->stack_count; i++)
        put_sample(writer, &part->stacks[i], period_ns);
    proto_close(message, opened);
}

struct error *otlp_encode_part(const struct part *part, struct buffer *message)
{
    CLEANUP(otlp_writer_deinit) struct otlp_writer writer = {.message = message};
    TRY(outlet_init_part(&writer.outlet, part));
    TRY(otlp_writer_begin(&writer));
    size_t resource = proto_open(message, OTLP_RESOURCE_PROFILES);
    put_resource(message, part);
    size_t scope = otlp_open_scope(message);
    put_profile(&writer, part);
    proto_close(message, scope);
    proto_close(message, resource);
    otlp_put_dictionary(&writer);
    TRY_ALLOC(!writer.outlet.failed && !message->failed);
    return NULL;
}
