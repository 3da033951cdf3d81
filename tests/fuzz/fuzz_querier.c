/*
 * The input is a request to each of the querier's methods, as protobuf and as JSON. One that is accepted must stay the
 * same when it is turned into JSON and back twice.
 */
#include "fuzz.h"
#include "service/server/querier/messages.h"

static void check_accepted(const struct message_type *type, struct cursor message)
{
    CLEANUP(buffer_deinit) struct buffer json = {0};
    CLEANUP(buffer_deinit) struct buffer again = {0};
    CLEANUP(buffer_deinit) struct buffer second_json = {0};
    CLEANUP(buffer_deinit) struct buffer third = {0};
    message_to_json(type, message, &json);
    REQUIRE(succeeds(message_from_json(type, buffer_text(&json), &again)));
    REQUIRE(succeeds(message_check(type, message_of(&again))));
    message_to_json(type, message_of(&again), &second_json);
    REQUIRE(succeeds(message_from_json(type, buffer_text(&second_json), &third)));
    REQUIRE(text_equal(buffer_text(&again), buffer_text(&third)));
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    const struct message_type *const types[] = {&types_request,  &names_request, &values_request, &sets_request,
                                                &stacks_request, &merge_request, &totals_request, &diff_request};
    for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
        if (succeeds(message_check(types[i], cursor_of(bytes, size))))
            check_accepted(types[i], cursor_of(bytes, size));
        CLEANUP(buffer_deinit) struct buffer message = {0};
        if (succeeds(message_from_json(types[i], (struct text){(const char *)bytes, size}, &message)))
            check_accepted(types[i], message_of(&message));
    }
    return 0;
}
