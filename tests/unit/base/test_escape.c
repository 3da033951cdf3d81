#include <locale.h>
#include <wchar.h>
#include <wctype.h>

#include "../unit.h"
#include "base/escape.h"
#include "base/utf8.h"

#define assert_escaped(escape, input, expected)                    \
    do {                                                           \
        CLEANUP(buffer_deinit) struct buffer escaped = {0};        \
        escape(&escaped, (struct text){input, sizeof(input) - 1}); \
        assert_string_equal(buffer_string(&escaped), expected);    \
    } while (0)

TEST(terminal_text_holds_no_commands)
{
    assert_escaped(escape_terminal, "f<a>(\"é日😀\\\")", "f<a>(\"é日😀\\\")");
    assert_escaped(escape_terminal, "\x1b[2J\t\r\n\0\x7f", "\\x1b[2J\\x09\\x0d\\x0a\\x00\\x7f");
    assert_escaped(escape_terminal, "\xc2\x9b \x9b", "\\u009b \\x9b");
    assert_escaped(escape_terminal, "\xe2\x80\xae-\xe2\x80\xac\xe2\x80\xa8", "\\u202e-\\u202c\\u2028");
}

TEST(bytes_that_are_not_utf8_are_spelt_out)
{
    assert_escaped(escape_terminal, "\xc0\xaf", "\\xc0\\xaf");                   /* overlong */
    assert_escaped(escape_terminal, "\xed\xa0\x80", "\\xed\\xa0\\x80");          /* a surrogate */
    assert_escaped(escape_terminal, "\xf4\x90\x80\x80", "\\xf4\\x90\\x80\\x80"); /* past U+10FFFF */
    assert_escaped(escape_terminal, "x\xe6\x97", "x\\xe6\\x97");
    assert_escaped(escape_xml, "\xe6<", "\\xe6&lt;");
}

TEST(xml_text_holds_no_markup)
{
    assert_escaped(escape_xml, "<a b='c'>&\"]]>", "&lt;a b=&#39;c&#39;&gt;&amp;&quot;]]&gt;");
    assert_escaped(escape_xml, "\x01\xef\xbf\xbf", "\\x01\\uffff");
}

TEST(json_text_stays_inside_its_quotes)
{
    assert_escaped(escape_json, "\"\\<é>", "\\\"\\\\<é>");
    assert_escaped(escape_json, "\n\0\xe2\x80\xa9\xff", "\\u000a\\u0000\\u2029\\\\xff");
}

TEST(every_character_survives_encoding)
{
    for (uint32_t code_point = 0; code_point <= 0x10ffff; code_point++) {
        char bytes[UTF8_MAX_BYTES];
        uint32_t decoded = code_point;
        size_t size = utf8_encode(code_point, bytes);
        bool surrogate = code_point >= 0xd800 && code_point <= 0xdfff;
        assert_int_equal(utf8_decode((struct text){bytes, size}, &decoded), surrogate ? 0 : size);
        assert_int_equal(decoded, code_point);
    }
}

TEST(libc_finds_no_fault_in_escaped_noise)
{
    if (!setlocale(LC_CTYPE, "C.UTF-8"))
        skip(); /* no UTF-8 locale to compare with */
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        CLEANUP(buffer_deinit) struct buffer once = {0}, twice = {0};
        uint64_t noise = random_next(&seed) | (round % 2 ? 0x8080808080808080 : 0);
        escape_terminal(&once, (struct text){(const char *)&noise, sizeof(noise)});

        wchar_t characters[64];
        size_t count = mbstowcs(characters, buffer_string(&once), ARRAY_SIZE(characters));
        assert_in_range(count, 1, ARRAY_SIZE(characters));
        for (size_t i = 0; i < count; i++)
            assert_false(iswcntrl(characters[i]));

        escape_terminal(&twice, buffer_text(&once));
        assert_string_equal(buffer_string(&twice), buffer_string(&once));
    }
}

TEST(no_byte_hides_in_a_long_run)
{
    for (unsigned byte = 0; byte < 0x100; byte++) {
        for (size_t at = 0; at < 16; at++) {
            char text[] = " ~ ~ ~ ~ ~ ~ ~ ~";
            text[at] = (char)byte;
            CLEANUP(buffer_deinit) struct buffer escaped = {0};
            escape_terminal(&escaped, (struct text){text, 16});
            assert_int_equal(escaped.length, byte >= ' ' && byte <= '~' ? 16 : 19);
        }
    }
}

RUN_TESTS(cmocka_unit_test(terminal_text_holds_no_commands), cmocka_unit_test(bytes_that_are_not_utf8_are_spelt_out),
          cmocka_unit_test(xml_text_holds_no_markup), cmocka_unit_test(json_text_stays_inside_its_quotes),
          cmocka_unit_test(every_character_survives_encoding), cmocka_unit_test(libc_finds_no_fault_in_escaped_noise),
          cmocka_unit_test(no_byte_hides_in_a_long_run))
