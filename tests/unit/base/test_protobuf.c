#include "../unit.h"
#include "base/protobuf.h"

#define BYTES(literal) cursor_of(literal, sizeof(literal) - 1)

TEST(writes_the_examples_of_the_specification)
{
    CLEANUP(buffer_deinit) struct buffer message = {0};
    proto_put_number(&message, 1, 150);
    proto_put_number(&message, 9, 0);
    proto_put_text(&message, 2, text_of("testing"));
    size_t opened = proto_open(&message, 6);
    proto_put_varint(&message, 3);
    proto_put_varint(&message, 270);
    proto_put_varint(&message, 86942);
    proto_close(&message, opened);
    assert_string_equal(buffer_string(&message), "\x08\x96\x01\x12\x07testing\x32\x06\x03\x8e\x02\x9e\xa7\x05");
}

TEST(nested_messages_of_any_length_read_back)
{
    static const char filler[20000];
    for (size_t length = 0; length < sizeof(filler); length += length < 140 || length > 16360 ? 1 : 811) {
        CLEANUP(buffer_deinit) struct buffer message = {0};
        size_t opened = proto_open(&message, 1000);
        proto_put_text(&message, 1, (struct text){filler, length});
        proto_put_fixed64(&message, 2, UINT64_MAX - length);
        proto_close(&message, opened);

        struct cursor cursor = cursor_of(message.bytes, message.length);
        struct proto_field outer = {0}, inner = {0};
        assert_true(proto_next(&cursor, &outer) && outer.number == 1000 && !cursor_left(&cursor));
        assert_true(proto_next(&outer.bytes, &inner) && proto_text(&inner).length == length);
        assert_true(proto_next(&outer.bytes, &inner) && inner.value == UINT64_MAX - length);
    }
}

TEST(refuses_what_is_cut_or_no_field)
{
    uint64_t values[3];
    assert_true(proto_read_numbers(BYTES("\x10\x05\x7d\1\2\3\4"), values, 3) && values[1] == 0 && values[2] == 5);
    assert_false(proto_read_numbers(BYTES("\x08\x80"), values, 3));
    assert_false(proto_read_numbers(BYTES("\x0a\5abc"), values, 3));
    assert_false(proto_read_numbers(BYTES("\x0b\x0c"), values, 3));
    assert_false(proto_read_numbers(BYTES("\0\1"), values, 3));
}

TEST(repeated_numbers_may_be_packed_or_not_up_to_a_limit)
{
    CLEANUP(vector_deinit) struct proto_numbers numbers = {0};
    struct proto_field single = {.number = 1, .wire = WIRE_VARINT, .value = 7},
                       packed = {1, WIRE_BYTES, 0, BYTES("\1\x80\1")};
    assert_int_equal(proto_add_numbers(&numbers, &single, WIRE_VARINT, 3), PROTO_OK);
    assert_int_equal(proto_add_numbers(&numbers, &packed, WIRE_VARINT, 3), PROTO_OK);
    assert_memory_equal(numbers.values.items, ((uint64_t[]){7, 1, 128}), 3 * sizeof(uint64_t));
    assert_int_equal(proto_add_numbers(&numbers, &single, WIRE_VARINT, 3), PROTO_TOO_MANY);
    assert_int_equal(proto_add_numbers(&numbers, &packed, WIRE_VARINT, 4), PROTO_TOO_MANY);
    assert_int_equal(proto_add_numbers(&numbers, &packed, WIRE_FIXED64, 9), PROTO_MALFORMED);
}

RUN_TESTS(cmocka_unit_test(writes_the_examples_of_the_specification),
          cmocka_unit_test(nested_messages_of_any_length_read_back), cmocka_unit_test(refuses_what_is_cut_or_no_field),
          cmocka_unit_test(repeated_numbers_may_be_packed_or_not_up_to_a_limit))
