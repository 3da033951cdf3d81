#define ZLIB_CONST
#include <iconv.h>
#include <zlib.h>
#include <zstd.h>

#include "../memory_file.h"
#include "base/decompress.h"
#include "base/input.h"

/* Appends each line of a file with these contents, and a '|' after it. */
static struct error *read_lines(struct text contents, struct buffer *lines)
{
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(contents);
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(input_destroy_pointer) struct input *input = NULL;
    TRY(input_create(file.path, &warnings, &input));
    for (struct text line; input_next_line(input, &line);) {
        if (lines) {
            buffer_append(lines, line.bytes, line.length);
            buffer_append(lines, "|", 1);
        }
    }
    return input_take_error(input);
}

static void assert_lines(struct text contents, const char *expected)
{
    CLEANUP(buffer_deinit) struct buffer lines = {0};
    assert_ok(read_lines(contents, &lines));
    assert_int_equal(lines.length, strlen(expected));
    assert_memory_equal(buffer_string(&lines), expected, lines.length);
}

static void append_gzip(struct buffer *file, struct text text)
{
    z_stream gzip = {.next_in = (const Bytef *)text.bytes, .avail_in = text.length};
    assert_int_equal(deflateInit2(&gzip, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY), Z_OK);
    gzip.avail_out = deflateBound(&gzip, text.length);
    gzip.next_out = buffer_extend(file, gzip.avail_out);
    assert_int_equal(deflate(&gzip, Z_FINISH), Z_STREAM_END);
    file->length -= gzip.avail_out;
    deflateEnd(&gzip);
}

static void append_zstd(struct buffer *file, struct text text)
{
    size_t bound = ZSTD_compressBound(text.length);
    size_t size = ZSTD_compress(buffer_extend(file, bound), bound, text.bytes, text.length, 1);
    assert_false(ZSTD_isError(size));
    file->length -= bound - size;
}

static void append_encoded(struct buffer *file, struct text text, const char *encoding)
{
    iconv_t converter = iconv_open(encoding, "UTF-8");
    size_t room_bytes = 2 * text.length + 2;
    char *from = (char *)text.bytes, *room = buffer_extend(file, room_bytes);
    assert_int_equal(iconv(converter, &from, &text.length, &room, &room_bytes), 0);
    file->length -= room_bytes;
    iconv_close(converter);
}

static void (*const compressors[])(struct buffer *, struct text) = {append_gzip, append_zstd};

TEST(lines_end_in_any_way)
{
    assert_lines(LITERAL(""), "");
    assert_lines(LITERAL("a"), "a|");
    assert_lines(LITERAL("a\nb\r\nc\rd"), "a|b|c|d|");
    assert_lines(LITERAL("\n\r\n\r\ra\r"), "||||a|");
    assert_lines(LITERAL("\357\273\277a\n\357\273\277b\n"), "a|b|");
}

TEST(a_crlf_may_straddle_two_reads)
{
    for (int shift = 0; shift < 3; shift++) {
        CLEANUP(buffer_deinit) struct buffer file = {0}, expected = {0};
        for (size_t i = 0; i < 2 * STREAM_MIN_ROOM_BYTES; i++) {
            buffer_printf(&file, "%*s\r\n", i ? 1 : shift + 1, "x");
            buffer_printf(&expected, "%*s|", i ? 1 : shift + 1, "x");
        }
        assert_lines(buffer_text(&file), buffer_string(&expected));
    }
}

TEST(every_encoding_and_compression_gives_the_same_lines)
{
    static const char *const words[] = {"main;", "x", " 12", "é", "日本", "😀", "😀😀"};
    static const char *const encodings[] = {"UTF-8", "UTF-16", "UTF-16LE", "UTF-16BE"};
    CLEANUP(buffer_deinit) struct buffer text = {0}, expected = {0};
    uint64_t seed = 1;
    while (text.length < MIB) {
        const char *word = words[random_below(&seed, ARRAY_SIZE(words))];
        bool ends_line = random_below(&seed, 9) == 0;
        buffer_printf(&text, "%s%s", word, ends_line ? "\r\n" : "");
        buffer_printf(&expected, "%s%s", word, ends_line ? "|" : "");
    }
    buffer_printf(&text, "last");
    buffer_printf(&expected, "last|");

    for (size_t i = 0; i < ARRAY_SIZE(encodings); i++) {
        CLEANUP(buffer_deinit) struct buffer encoded = {0};
        append_encoded(&encoded, buffer_text(&text), encodings[i]);
        assert_lines(buffer_text(&encoded), buffer_string(&expected));
        for (size_t j = 0; j < ARRAY_SIZE(compressors); j++) {
            CLEANUP(buffer_deinit) struct buffer joined = {0};
            size_t first_bytes = random_below(&seed, encoded.length);
            compressors[j](&joined, (struct text){encoded.bytes, first_bytes});
            compressors[j](&joined, text_of(""));
            compressors[j](&joined, text_after(buffer_text(&encoded), first_bytes));
            assert_lines(buffer_text(&joined), buffer_string(&expected));
        }
    }
}

TEST(broken_utf16_is_marked_or_refused)
{
    assert_lines(LITERAL("\376\377\330\000\000a\334\000\330\000"), "\ufffda\ufffd\ufffd|");
    assert_error(read_lines(LITERAL("\377\376a\000b"), NULL), "ends in the middle of a character");
}

TEST(binary_contents_come_as_they_are)
{
    struct text binary = LITERAL("a\0b\0\1\0\r\n\0\0"), contents;
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(binary);
    CLEANUP(input_destroy_pointer) struct input *input = NULL;
    assert_ok(input_create(file.path, NULL, &input));
    assert_true(text_equal(input_peek(input), binary));
    assert_ok(input_contents(input, &contents));
    assert_true(text_equal(contents, binary));
}

TEST(compressed_data_that_is_cut_or_damaged_is_an_error)
{
    for (size_t i = 0; i < ARRAY_SIZE(compressors); i++) {
        CLEANUP(buffer_deinit) struct buffer file = {0};
        compressors[i](&file, text_of("main;work 1\nmain;rest 2\n"));
        for (size_t length = sizeof(uint32_t); length < file.length; length++)
            assert_error(read_lines((struct text){file.bytes, length}, NULL), "cut short");
        buffer_printf(&file, "main;more 3\n");
        assert_error(read_lines(buffer_text(&file), NULL), i ? "zstd data" : "gzip data");
    }
}

TEST(lines_and_expansion_have_limits)
{
    CLEANUP(buffer_deinit) struct buffer line = {0}, frame = {0}, bomb = {0};
    memset(buffer_extend(&line, INPUT_MAX_LINE_BYTES + 1), 'x', INPUT_MAX_LINE_BYTES + 1);
    assert_error(read_lines(buffer_text(&line), NULL), "line 1 is longer than the limit of 16 MiB");
    line.bytes[INPUT_MAX_LINE_BYTES] = '\n';
    assert_ok(read_lines(buffer_text(&line), NULL));

    append_zstd(&frame, buffer_text(&line));
    for (size_t size = 0; size < 2 * DECOMPRESS_ALLOWANCE_BYTES; size += line.length)
        buffer_append(&bomb, frame.bytes, frame.length);
    assert_error(read_lines(buffer_text(&bomb), NULL), "expands to more than 500 times its size");
}

TEST(warnings_name_the_file_and_line)
{
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(text_of("a\r\nb\r\n"));
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(input_destroy_pointer) struct input *input = NULL;
    assert_ok(input_create(file.path, &warnings, &input));
    for (struct text line; input_next_line(input, &line);)
        input_warn(input, "odd %c", line.bytes[0]);
    input_warn(input, "odd file");

    assert_true(string_starts_with(warnings.messages[1], file.path));
    assert_string_equal(warnings.messages[1] + strlen(file.path), ":2: odd b");
    assert_string_equal(warnings.messages[2] + strlen(file.path), ": odd file");
}

RUN_TESTS(cmocka_unit_test(lines_end_in_any_way), cmocka_unit_test(a_crlf_may_straddle_two_reads),
          cmocka_unit_test(every_encoding_and_compression_gives_the_same_lines),
          cmocka_unit_test(broken_utf16_is_marked_or_refused), cmocka_unit_test(binary_contents_come_as_they_are),
          cmocka_unit_test(compressed_data_that_is_cut_or_damaged_is_an_error),
          cmocka_unit_test(lines_and_expansion_have_limits), cmocka_unit_test(warnings_name_the_file_and_line))
