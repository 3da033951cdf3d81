/* The input is a tracepoint's description, and then records for it. */
#include "fuzz.h"
#include "profile/trace.h"

static void use_event(const struct profile *profile, const struct trace_event *event)
{
    /* On its own, so that a read past its end is seen. */
    AUTO_FREE char *alone = malloc(MAX(event->size, 1));
    struct text record = {memcpy(alone, trace_record(profile->trace, event).bytes, event->size), event->size};
    const struct trace_type *type = &profile->trace->types.items[event->type];
    CLEANUP(buffer_deinit) struct buffer words = {0};
    VECTOR_EACH(field, &type->fields) {
        trace_field_number(field, record);
        touch(trace_field_text(field, record));
        buffer_clear(&words);
        trace_field_describe(&words, type, field, record);
        trace_describe_value(&words, profile, event, field);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct cursor input = cursor_of(bytes, size), part = next_part(&input);
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    REQUIRE(succeeds(profile_create(&profile)) && succeeds(trace_begin(profile)));
    uint16_t type;
    struct text description = {(const char *)part.at, cursor_left(&part)};
    if (!succeeds(trace_add_type(profile->trace, text_of("test"), description, &type)))
        return 0;
    while (cursor_left(&input)) {
        part = next_part(&input);
        struct text record = {(const char *)part.at, cursor_left(&part)};
        succeeds(trace_add_event(profile->trace, type, 0, record.length, record));
    }
    REQUIRE(succeeds(trace_finish(profile)));
    VECTOR_EACH(event, &profile->trace->events)
        use_event(profile, event);
    return 0;
}
