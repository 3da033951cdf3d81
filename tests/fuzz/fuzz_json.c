/* The input is JSON of any kind. Reading its values from a stream and skipping them in memory must end the same way. */
#include "../unit/trickle.h"
#include "base/json_reader.h"
#include "fuzz.h"

#define MAX_READ_DEPTH 32

static void read_value(struct json_reader *json, unsigned depth)
{
    enum json_kind kind = depth < MAX_READ_DEPTH ? json_peek(json) : JSON_NONE;
    if (kind == JSON_OBJECT) {
        json_enter_object(json);
        for (struct text key; json_next_field(json, &key); read_value(json, depth + 1))
            touch(key);
    } else if (kind == JSON_ARRAY) {
        touch(json_peek_flat_array(json));
        for (json_enter_array(json); json_next_element(json);)
            read_value(json, depth + 1);
    } else if (kind == JSON_STRING) {
        touch(json_read_string(json));
    } else {
        json_skip(json);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct text text = {(const char *)bytes, size};
    CLEANUP(json_reader_deinit) struct json_reader skipper = json_reader_of_text(text);
    json_skip(&skipper);
    CLEANUP(error_free_pointer) struct error *expected = json_finish(&skipper);

    CLEANUP(stream_destroy_pointer) struct stream *stream = trickle_of(text);
    CLEANUP(json_reader_deinit) struct json_reader reader = json_reader_of_stream(stream);
    read_value(&reader, 0);
    CLEANUP(error_free_pointer) struct error *error = json_finish(&reader);
    REQUIRE(error && expected ? strcmp(error->message, expected->message) == 0 : error == expected);
    return 0;
}
