/* The two formats as files. Protocol buffers have no signature, so each is known by the shape of its first fields. */
#include "base/gzip.h"
#include "base/input.h"
#include "base/protobuf.h"
#include "format/pprof/otlp_schema.h"
#include "format/pprof/pprof.h"
#include "format/pprof/pprof_schema.h"

enum {
    FIELDS_TO_CHECK = 6
};

/* The number of the first field, if it has this type; otherwise 0. */
static uint32_t first_field(struct cursor message, enum wire_type wire)
{
    struct proto_field field;
    return proto_peek(&message, &field) && field.wire == wire ? field.number : 0;
}

/* No text begins a message with a number's tag, which is a control character, nor has the NUL of an empty string. */
static bool pprof_detect(struct text start)
{
    const unsigned messages = 1 << PPROF_SAMPLE_TYPE | 1 << PPROF_SAMPLE | 1 << PPROF_MAPPING | 1 << PPROF_LOCATION |
                              1 << PPROF_FUNCTION | 1 << PPROF_PERIOD_TYPE;
    struct cursor fields = cursor_of(start.bytes, start.length);
    struct proto_field field;
    bool is_binary = false;
    for (int i = 0; i < FIELDS_TO_CHECK && proto_peek(&fields, &field); i++) {
        if (field.number >= PPROF_FIELDS)
            return false;
        bool is_message = messages >> field.number & 1, has_bytes = is_message || field.number == PPROF_STRING;
        if (field.wire != (has_bytes ? WIRE_BYTES : WIRE_VARINT) && field.number != PPROF_COMMENT)
            return false;
        uint32_t inner = first_field(field.bytes, WIRE_VARINT);
        if (field.number == PPROF_SAMPLE_TYPE && cursor_left(&field.bytes) > 1 && !inner)
            return false;
        is_binary |= is_message ? inner == 1 || inner == 2
                                : field.number == PPROF_STRING && !cursor_left(&field.bytes) && cursor_left(&fields);
    }
    return is_binary;
}

/* Resource profiles that hold scope profiles; or a dictionary, whose first table begins with an empty entry. */
static bool otlp_detect(struct text start)
{
    struct cursor fields = cursor_of(start.bytes, start.length);
    struct proto_field outer, inner;
    if (!proto_peek(&fields, &outer) || outer.wire != WIRE_BYTES)
        return false;
    if (outer.number == OTLP_DICTIONARY)
        return proto_peek(&outer.bytes, &inner) && inner.wire == WIRE_BYTES && inner.number <= OTLP_STACKS &&
               !cursor_left(&inner.bytes) && first_field(outer.bytes, WIRE_BYTES);
    while (outer.number == OTLP_RESOURCE_PROFILES && proto_peek(&outer.bytes, &inner)) {
        if (inner.wire != WIRE_BYTES || inner.number > OTLP_RESOURCE_SCHEMA_URL)
            return false;
        uint32_t first = first_field(inner.bytes, WIRE_BYTES);
        if (inner.number == OTLP_SCOPE_PROFILES)
            return first == OTLP_SCOPE || first == OTLP_PROFILE;
    }
    return false;
}

static struct error *pprof_read(const struct format_input *from, struct profile *profile)
{
    struct text message;
    TRY(input_contents(from->input, &message));
    return pprof_decode(message, input_file_name(from->input), input_warnings(from->input), profile);
}

static struct error *otlp_read(const struct format_input *from, struct profile *profile)
{
    struct text message;
    TRY(input_contents(from->input, &message));
    return otlp_decode(message, input_file_name(from->input), input_warnings(from->input), profile);
}

static struct error *pprof_write(const struct view *view, const struct format_output *output)
{
    CLEANUP(buffer_deinit) struct buffer message = {0};
    CLEANUP(buffer_deinit) struct buffer compressed = {0};
    TRY(pprof_encode(view, &message));
    gzip_append(&compressed, buffer_text(&message));
    return format_flush(output, &compressed);
}

static struct error *otlp_write(const struct view *view, const struct format_output *output)
{
    CLEANUP(buffer_deinit) struct buffer message = {0};
    TRY(otlp_encode(view, &message));
    return format_flush(output, &message);
}

const struct format pprof_format = {
    .name = "pprof",
    .summary = "for go tool pprof, Pyroscope and Parca",
    .extensions = {".pb.gz", ".pprof", ".pprof.gz"},
    .keeps = "every metric, binaries, lines, inlining, threads, labels, what was waited for",
    .loses = "times of samples, single waits and their wakers, system calls",
    .detect = pprof_detect,
    .read = pprof_read,
    .write = pprof_write,
    .is_binary = true,
    .holds_metrics = true,
};

const struct format otlp_format = {
    .name = "otlp",
    .summary = "OpenTelemetry profiles, as in its release 1.10",
    .extensions = {".otlp"},
    .keeps = "what pprof keeps; on reading, also times of samples",
    .loses = "on writing, what pprof loses",
    .detect = otlp_detect,
    .read = otlp_read,
    .write = otlp_write,
    .is_binary = true,
    .holds_metrics = true,
};
