#include "as_folded.h"
#include "format/import.h"

TEST(sums_and_sorts_stacks)
{
    assert_becomes(LITERAL("b 1\na;bc 2\na;b;c 3\na;b 4\na;bc 5\n"), "a;b 4\na;b;c 3\na;bc 7\nb 1\n", NULL);
    assert_becomes(LITERAL("# total 9\n// 9\n\n  a;b\t 4 \t\r\n"), "a;b 4\n", NULL);
}

TEST(keeps_names_as_they_are)
{
    assert_unchanged("[truncated];_ZN1a1bEv;f(int, char*) const;g@plt;[libc.so+0x10];sys_read_[k] 1\n");
    assert_unchanged(" 3\n;a 1\na; 2\na;;b 4\n");
    assert_unchanged("[main];a 1\n{closure};a 1\n");
    assert_unchanged("events: x;main 5\n");
}

TEST(keeps_counts_as_they_are)
{
    assert_unchanged("a 0\nb -3\nc 274.321\nd 0.000000001\ne 9007199254740992\nf 0.30000000000000004\n");
    assert_becomes(LITERAL("a 0.1\na 0.2\nb 1.5e3\nc +19.0\nd .5\n"), "a 0.3\nb 1500\nc 19\nd 0.5\n", NULL);
    assert_becomes(LITERAL("a 9007199254740993\n"), "a 9007199254740992\n", "above 2^53 are rounded");
}

TEST(skips_a_line_without_a_count_and_says_so)
{
    static const char *const counts[] = {"", "nan", "inf", "0x10", "1,234", "1e999", "1.2.3", "5ms", "-", ".", "1;2"};
    for (size_t i = 0; i < ARRAY_SIZE(counts); i++) {
        CLEANUP(buffer_deinit) struct buffer input = {0};
        buffer_printf(&input, "a;b 1\na;c %s\n", counts[i]);
        assert_becomes(buffer_text(&input), "a;b 1\n", ":2: skipped a line that does not end in a count: a;c");
    }
    assert_becomes(LITERAL("a;b 1\n//anon;c 2\n"), "a;b 1\n", ":2: skipped a comment that looks like a stack");
}

TEST(takes_the_second_of_two_counts_only_when_that_is_plain)
{
    assert_becomes(LITERAL("# diff\na;b 31 56\na;c 2 0\n"), "a;b 56\na;c 0\n", "differential file: using the second");
    assert_becomes(LITERAL("a;b 1 5\na;c 2 6\na;d 7\n"), "a;b 1 5\na;c 2 6\na;d 7\n", "2 of 3 stacks end in two");
    assert_becomes(LITERAL("a;job 1 5\na;job 2 6\n"), "a;job 1 5\na;job 2 6\n", "not plainly differential");
    assert_unchanged("a;job 1 5\nb 1\nc 1\n");
}

TEST(writes_any_name_as_one_frame_on_one_line)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(buffer_deinit) struct buffer output = {0};
    assert_ok(read_text(LITERAL("a;b 1\n"), &warnings, &profile));
    assert_ok(profile_intern_string(profile, LITERAL("#[T; 3]"), &profile->symbols.items[0].name));
    assert_ok(profile_intern_string(profile, LITERAL("x 9\ny\0\033\377"), &profile->symbols.items[1].name));
    write_folded(profile, &output);
    assert_string_equal(buffer_string(&output), "\\x23[T: 3];x 9\\x0ay\\x00\\x1b\\xff 1\n");
    assert_unchanged(buffer_string(&output));
}

TEST(refuses_text_that_is_not_stacks)
{
    assert_refused(LITERAL(""), "the file is empty");
    assert_refused(LITERAL("\n# nothing\n"), "holds no stacks");
    assert_refused(LITERAL("Dear all,\nsee you in 2031\n"), "not a profile");
    assert_refused(LITERAL("1\n2\n3\n"), "not a profile");
    assert_refused(LITERAL("\1\2\3\4\5\6\7\0\0\0\0\0\0\0\0 1\n"), "not a profile");
}

TEST(a_stack_may_be_deep_up_to_a_limit)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    for (int i = 0; i < 30000; i++)
        buffer_append(&line, "f;", 2);
    buffer_printf(&line, "leaf 1\n");
    assert_unchanged(buffer_string(&line));

    buffer_clear(&line);
    memset(buffer_extend(&line, IMPORT_MAX_FRAMES), ';', IMPORT_MAX_FRAMES);
    buffer_printf(&line, " 1\n");
    assert_refused(buffer_text(&line), "more than the limit of 1000000 frames");
}

enum {
    NAME_COUNT = 3,
    STACK_CODES = 4 * 4 * 4 * 4
};

/* A stack is four digits in base 4, where 0 ends it. Codes in order are stacks in the order of output. */
static bool append_stack(struct buffer *text, unsigned code, unsigned count)
{
    /* Each name begins like the one before, which must not mislead a shortcut. */
    static const char *const names[NAME_COUNT] = {"function", "function_", "function_with_more"};
    CLEANUP(buffer_deinit) struct buffer line = {0};
    for (; code >= STACK_CODES / 4; code = code * 4 % STACK_CODES)
        buffer_printf(&line, "%s%s", line.length ? ";" : "", names[code / (STACK_CODES / 4) - 1]);
    if (!code)
        buffer_printf(text, "%s %u\n", buffer_string(&line), count);
    return !code;
}

TEST(random_lines_give_their_sums_with_one_sample_a_stack)
{
    CLEANUP(buffer_deinit) struct buffer input = {0}, expected = {0};
    unsigned sums[STACK_CODES] = {0}, distinct = 0;
    uint64_t seed = 1;
    for (int i = 0; i < 50000; i++) {
        unsigned code = random_below(&seed, STACK_CODES), count = 1 + random_below(&seed, 1000);
        sums[code] += append_stack(&input, code, count) ? count : 0;
    }
    for (unsigned code = 0; code < STACK_CODES; code++)
        distinct += sums[code] && append_stack(&expected, code, sums[code]);
    assert_becomes(buffer_text(&input), buffer_string(&expected), NULL);

    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    assert_ok(read_text(buffer_text(&input), &(struct warnings){0}, &profile));
    assert_int_equal(profile->samples.count, distinct);
}

RUN_TESTS(cmocka_unit_test(sums_and_sorts_stacks), cmocka_unit_test(keeps_names_as_they_are),
          cmocka_unit_test(keeps_counts_as_they_are), cmocka_unit_test(skips_a_line_without_a_count_and_says_so),
          cmocka_unit_test(takes_the_second_of_two_counts_only_when_that_is_plain),
          cmocka_unit_test(writes_any_name_as_one_frame_on_one_line), cmocka_unit_test(refuses_text_that_is_not_stacks),
          cmocka_unit_test(a_stack_may_be_deep_up_to_a_limit),
          cmocka_unit_test(random_lines_give_their_sums_with_one_sample_a_stack))
