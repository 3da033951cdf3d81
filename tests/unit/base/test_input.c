#define ZLIB_CONST
#include <iconv.h>
#include <lzma.h>
#include <zlib.h>
#include <zstd.h>

#include "../memory_file.h"
#include "base/decompress.h"
#include "base/input.h"

/* Appends each line of a file with these contents, and a '|' after it. Damage is returned as an error. */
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
    TRY(input_take_error(input));
    TRY(input_finish(input));
    return input_damage(input) ? error_new("%s", input_damage(input)) : NULL;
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

static void append_xz(struct buffer *file, struct text text)
{
    size_t bound = lzma_stream_buffer_bound(text.length), size = 0;
    assert_int_equal(lzma_easy_buffer_encode(0, LZMA_CHECK_CRC64, NULL, (const uint8_t *)text.bytes, text.length,
                                             buffer_extend(file, bound), &size, bound),
                     LZMA_OK);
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

static void (*const compressors[])(struct buffer *, struct text) = {append_gzip, append_zstd, append_xz};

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

TEST(broken_utf16_is_marked_or_reported)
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

TEST(the_stored_size_is_that_before_any_expansion)
{
    CLEANUP(buffer_deinit) struct buffer packed = {0};
    append_gzip(&packed, text_of("some contents"));
    struct text files[] = {text_of("some contents"), buffer_text(&packed)}, contents;
    for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
        CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(files[i]);
        CLEANUP(input_destroy_pointer) struct input *input = NULL;
        assert_ok(input_create(file.path, NULL, &input));
        assert_ok(input_contents(input, &contents));
        assert_int_equal(input_stored_bytes(input), files[i].length);
    }
}

TEST(a_file_of_any_size_is_mapped_and_may_shrink)
{
    const size_t size = 2 * INPUT_MAX_CONTENTS_BYTES;
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(text_of("\357\273\277start"));
    CLEANUP(input_destroy_pointer) struct input *input = NULL;
    struct text contents;
    assert_int_equal(truncate(file.path, (off_t)size), 0);
    assert_ok(input_create(file.path, NULL, &input));
    stream_consume(input_stream(input), 1);
    assert_ok(input_contents(input, &contents));
    assert_int_equal(contents.length, size - 4);
    assert_true(text_starts_with(contents, "tart"));
    assert_ok(input_finish(input));

    assert_int_equal(truncate(file.path, 1), 0);
    assert_int_equal(contents.bytes[contents.length - 1], 0);
    assert_error(input_finish(input), "shrank");
}

TEST(compressed_data_that_is_cut_gives_its_whole_lines)
{
    for (size_t i = 0; i < ARRAY_SIZE(compressors); i++) {
        CLEANUP(buffer_deinit) struct buffer file = {0};
        compressors[i](&file, text_of("first 1\n"));
        size_t first_bytes = file.length;
        compressors[i](&file, text_of("main;work 1234\nmain;rest 5678\n"));
        for (size_t length = first_bytes + 1; length < file.length; length++) {
            CLEANUP(buffer_deinit) struct buffer lines = {0};
            assert_error(read_lines((struct text){file.bytes, length}, &lines), "cut short at offset");
            assert_true(text_starts_with(buffer_text(&lines), "first 1|"));
            assert_true(string_starts_with("first 1|main;work 1234|main;rest 5678|", buffer_string(&lines)));
        }
    }
}

TEST(what_precedes_damage_is_kept)
{
    for (size_t i = 0; i < ARRAY_SIZE(compressors); i++) {
        CLEANUP(buffer_deinit) struct buffer file = {0}, lines = {0};
        compressors[i](&file, text_of("a 1\nb 2\n"));
        if (compressors[i] != append_zstd)
            buffer_append(&file, "\0\0\0\0", 4);
        assert_lines(buffer_text(&file), "a 1|b 2|");
        buffer_printf(&file, "these are not compressed 3\n");
        assert_error(read_lines(buffer_text(&file), &lines), "data is damaged");
        assert_string_equal(buffer_string(&lines), "a 1|b 2|");
    }
}

TEST(a_checksum_is_checked_even_if_the_reader_stops_early)
{
    CLEANUP(buffer_deinit) struct buffer text = {0}, compressed = {0};
    buffer_printf(&text, "%*s", (int)MIB, "x");
    append_gzip(&compressed, buffer_text(&text));
    compressed.bytes[compressed.length - 8] ^= 1;

    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(buffer_text(&compressed));
    CLEANUP(input_destroy_pointer) struct input *input = NULL;
    assert_ok(input_create(file.path, NULL, &input));
    assert_null(input_damage(input));
    assert_ok(input_finish(input));
    assert_non_null(strstr(input_damage(input), "incorrect data check"));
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
    buffer_clear(&frame);
    append_gzip(&frame, buffer_text(&bomb));
    assert_error(read_lines(buffer_text(&frame), NULL), "expands to more than 500 times its size");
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
          cmocka_unit_test(broken_utf16_is_marked_or_reported), cmocka_unit_test(binary_contents_come_as_they_are),
          cmocka_unit_test(the_stored_size_is_that_before_any_expansion),
          cmocka_unit_test(a_file_of_any_size_is_mapped_and_may_shrink),
          cmocka_unit_test(compressed_data_that_is_cut_gives_its_whole_lines),
          cmocka_unit_test(what_precedes_damage_is_kept),
          cmocka_unit_test(a_checksum_is_checked_even_if_the_reader_stops_early),
          cmocka_unit_test(lines_and_expansion_have_limits), cmocka_unit_test(warnings_name_the_file_and_line))
