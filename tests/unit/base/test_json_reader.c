#include <math.h>

#include "../memory_file.h"
#include "../trickle.h"
#include "base/json_reader.h"
#include "base/utf8.h"

static void describe_string(struct buffer *description, struct text string)
{
    buffer_printf(description, "<");
    buffer_append(description, string.bytes, string.length);
    buffer_printf(description, ">");
}

static void describe(struct json_reader *json, struct buffer *description)
{
    enum json_kind kind = json_peek(json);
    if (kind == JSON_OBJECT) {
        buffer_printf(description, "{");
        json_enter_object(json);
        for (struct text key; json_next_key(json, &key); describe(json, description))
            describe_string(description, key);
        buffer_printf(description, "}");
    } else if (kind == JSON_ARRAY) {
        buffer_printf(description, "[");
        for (json_enter_array(json); json_next_element(json);)
            describe(json, description);
        buffer_printf(description, "]");
    } else if (kind == JSON_STRING) {
        describe_string(description, json_read_string(json));
    } else if (kind == JSON_NUMBER) {
        buffer_printf(description, "(%.17g)", json_read_number(json));
    } else if (kind == JSON_BOOLEAN) {
        buffer_printf(description, "%c", json_read_boolean(json) ? 'T' : 'F');
    } else {
        json_skip(json);
        buffer_printf(description, "N");
    }
}

/* Skips the document if `description` is NULL. */
static struct error *read_document(struct text text, bool streamed, struct buffer *description)
{
    CLEANUP(stream_destroy_pointer) struct stream *stream = trickle_of(text);
    CLEANUP(json_reader_deinit)
    struct json_reader json = streamed ? json_reader_of_stream(stream) : json_reader_of_text(text);
    if (description)
        describe(&json, description);
    else
        json_skip(&json);
    return json_finish(&json);
}

static void assert_reads(struct text text, struct text expected)
{
    for (int streamed = 0; streamed < 2; streamed++) {
        CLEANUP(buffer_deinit) struct buffer description = {0};
        assert_ok(read_document(text, streamed, &description));
        assert_ok(read_document(text, streamed, NULL));
        if (!text_equal(buffer_text(&description), expected))
            fail_msg("%s gave %s", text.bytes, description.bytes);
    }
}

static void assert_refused(struct text text, const char *cause)
{
    assert_error(read_document(text, false, NULL), cause);
    assert_error(read_document(text, true, NULL), cause);
}

TEST(reads_every_kind_of_value)
{
    assert_reads(LITERAL(" {\"a\" : [1, -0.5e1,true , false,null],\r\n\t\"\":{}, \"b\":[]} "),
                 LITERAL("{<a>[(1)(-5)TFN]<>{}<b>[]}"));
    assert_reads(LITERAL("12"), LITERAL("(12)"));
    assert_reads(LITERAL("\"\\\"\\\\\\/\\b\\f\\n\\r\\t\\u0000\\u00E9\xff\""), LITERAL("<\"\\/\b\f\n\r\t\0é\xff>"));
    assert_reads(LITERAL("\"\\ud83d\\ude00 \\ud83d\\u0041 \\ude00\""), LITERAL("<\U0001f600 \ufffdA \ufffd>"));
}

TEST(refuses_what_is_not_json_and_says_where)
{
    static const char *const cases[][2] = {
        {"", "line 1, offset 0: the JSON is cut short"},
        {"[1,\n 2,\n]", "line 3, offset 8: expected a value, not ']'"},
        {"[,1]", "expected a value"},
        {"[1 2]", "offset 3: expected ',' or ']', not '2'"},
        {"[1}", "expected ',' or ']'"},
        {"{\"a\":1,}", "expected a string"},
        {"{\"a\" 1}", "expected ':'"},
        {"{} x", "expected the end"},
        {"[\f]", "the byte 0x0c"},
        {"[nul]", "expected 'null'"},
        {"[NaN]", "expected a value"},
        {"[+1]", "expected a value"},
        {"[01]", "malformed"},
        {"[-]", "malformed"},
        {"[1.]", "malformed"},
        {"[1e+]", "malformed"},
        {"[1e999]", "too large"},
        {"\"a\nb\"", "offset 2: a string holds the control character 0x0a"},
        {"\"ab\\x\"", "offset 3: a string holds a bad escape"},
        {"\"\\u12g4\"", "bad escape"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_refused(text_of(cases[i][0]), cases[i][1]);
}

static void append_repeated(struct buffer *text, char byte, size_t count)
{
    memset(buffer_extend(text, count), byte, count);
}

TEST(has_limits)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    append_repeated(&text, '[', JSON_MAX_DEPTH + 1);
    append_repeated(&text, ']', JSON_MAX_DEPTH);
    assert_ok(read_document(text_after(buffer_text(&text), 1), false, NULL));
    assert_refused(buffer_text(&text), "limit of 8192 levels");
    buffer_clear(&text);
    append_repeated(&text, '1', JSON_MAX_NUMBER_BYTES + 1);
    assert_refused(buffer_text(&text), "limit of 512 characters");
    append_repeated(&text, 'a', JSON_MAX_STRING_BYTES + 2 * MIB);
    text.bytes[0] = '"';
    assert_refused(buffer_text(&text), "limit of 16 MiB");
}

TEST(reads_integers_within_bounds)
{
    static const char *const bad[] = {"10", "-4", "1.5", "07", "1e30", "\"1\""};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
        CLEANUP(buffer_deinit) struct buffer text = {0};
        buffer_printf(&text, "[9,-3,2.0,%s,0]%20s", bad[i], "");
        CLEANUP(json_reader_deinit) struct json_reader json = json_reader_of_text(buffer_text(&text));
        int64_t sum = 0;
        for (json_enter_array(&json); json_next_element(&json);)
            sum += json_read_integer(&json, -3, 9);
        assert_int_equal(sum, 8);
        assert_error(json_finish(&json), "line 1");
    }
}

TEST(passes_over_nulls_and_known_arrays)
{
    CLEANUP(json_reader_deinit) struct json_reader json = json_reader_of_text(LITERAL("{\"a\":null,\"b\": [1,\n2]x"));
    struct text key;
    json_enter_object(&json);
    assert_true(json_next_field(&json, &key) && json_key_is(key, "b"));
    struct text array = json_peek_flat_array(&json);
    assert_true(text_equal(array, text_of("[1,\n2]")));
    json_skip_known(&json, array);
    assert_false(json_next_field(&json, &key));
    assert_error(json_finish(&json), "line 2, offset 21");
}

struct generator {
    uint64_t seed;
    struct buffer text, description;
};

static void emit(struct generator *generator, const char *text, const char *description)
{
    static const char *const spaces[] = {"", "", "", " ", "\r\n\t"};
    buffer_printf(&generator->text, "%s%s", spaces[random_below(&generator->seed, ARRAY_SIZE(spaces))], text);
    buffer_printf(&generator->description, "%s", description);
}

static void emit_string(struct generator *generator)
{
    static const uint32_t points[] = {0, '\n', '"', '\\', ']', 'a', 0xe9, 0x20ac, 0xffff, 0x1f600, 0x10ffff};
    emit(generator, "\"", "<");
    for (uint64_t left = random_below(&generator->seed, 6); left > 0; left--) {
        uint32_t point = points[random_below(&generator->seed, ARRAY_SIZE(points))];
        char bytes[UTF8_MAX_BYTES];
        size_t size = utf8_encode(point, bytes);
        buffer_append(&generator->description, bytes, size);
        if (point > '\\' && random_below(&generator->seed, 2))
            buffer_append(&generator->text, bytes, size);
        else if (point < 0x10000)
            buffer_printf(&generator->text, "\\u%04x", point);
        else
            buffer_printf(&generator->text, "\\u%04X\\u%04x", 0xd7c0 + (point >> 10), 0xdc00 + (point & 0x3ff));
    }
    buffer_printf(&generator->text, "\"");
    buffer_printf(&generator->description, ">");
}

static void emit_number(struct generator *generator)
{
    char text[96], description[48];
    double value = ldexp((double)(int64_t)random_next(&generator->seed), -(int)random_below(&generator->seed, 80));
    int digits = (int)random_below(&generator->seed, 18);
    snprintf(text, sizeof(text), random_below(&generator->seed, 4) ? "%.*f" : "%.*E", digits, value);
    snprintf(description, sizeof(description), "(%.17g)", strtod(text, NULL));
    emit(generator, text, description);
}

static void emit_value(struct generator *generator, unsigned depth)
{
    static const char *const words[][2] = {{"true", "T"}, {"false", "F"}, {"null", "N"}};
    uint64_t kind = depth ? random_below(&generator->seed, depth < 4 ? 9 : 7) : 7 + generator->seed % 2;
    if (kind < 3) {
        emit(generator, words[kind][0], words[kind][1]);
    } else if (kind < 7) {
        (kind < 5 ? emit_string : emit_number)(generator);
    } else {
        bool is_object = kind == 7;
        emit(generator, is_object ? "{" : "[", is_object ? "{" : "[");
        for (uint64_t left = random_below(&generator->seed, 7); left > 0; left--) {
            if (is_object) {
                emit_string(generator);
                emit(generator, ":", "");
            }
            emit_value(generator, depth + 1);
            emit(generator, left > 1 ? "," : "", "");
        }
        emit(generator, is_object ? "}" : "]", is_object ? "}" : "]");
    }
}

TEST(reads_random_documents_and_finds_each_cut_short_anywhere)
{
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct generator generator = {.seed = seed};
        emit_value(&generator, 0);
        assert_reads(buffer_text(&generator.text), buffer_text(&generator.description));
        for (int i = 0; i < 10; i++) {
            char cause[64];
            size_t length = random_below(&generator.seed, generator.text.length);
            snprintf(cause, sizeof(cause), "offset %zu: the JSON is cut short", length);
            assert_refused((struct text){generator.text.bytes, length}, cause);
        }
        buffer_deinit(&generator.text);
        buffer_deinit(&generator.description);
    }
}

RUN_TESTS(cmocka_unit_test(reads_every_kind_of_value), cmocka_unit_test(refuses_what_is_not_json_and_says_where),
          cmocka_unit_test(has_limits), cmocka_unit_test(reads_integers_within_bounds),
          cmocka_unit_test(passes_over_nulls_and_known_arrays),
          cmocka_unit_test(reads_random_documents_and_finds_each_cut_short_anywhere))
