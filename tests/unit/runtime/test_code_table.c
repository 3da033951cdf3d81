#include "../unit.h"
#include "runtime/jit/perf_map.h"
#include "runtime/node/names.h"

static void write_lines(struct code_table *table, const char *lines, uint64_t first_ns, uint64_t last_ns)
{
    struct perf_map_reader reader = {0};
    assert_ok(perf_map_read(&reader, text_of(lines), (struct time_span){first_ns, last_ns}, table));
}

/* "?" is ambiguous, and "" unnamed. */
static void expect_name(const struct code_table *table, uint64_t address, uint64_t time_ns, const char *name)
{
    struct named_call call;
    enum code_verdict verdict = code_table_find(table, address, (struct time_span){time_ns, time_ns}, &call);
    struct text found = verdict == CODE_NAMED ? call.function : text_of(verdict == CODE_AMBIGUOUS ? "?" : "");
    if (!text_equal(found, text_of(name)))
        fail_msg("expected '%s', not '%.*s'", name, (int)found.length, found.bytes);
}

TEST(a_name_is_open_while_its_successor_may_have_been_written)
{
    CLEANUP(code_table_deinit) struct code_table table = {MIB};
    write_lines(&table, "10f0 10000 large\n", 10, 20);
    write_lines(&table, "20f8 10 small\n", 30, 40);
    expect_name(&table, 0x2100, 25, "large");
    expect_name(&table, 0x2100, 35, "?");
    expect_name(&table, 0x2100, 45, "small");
    expect_name(&table, 0x2108, 35, "large");
    expect_name(&table, 0x2108, 5, "large");
    expect_name(&table, 0x2100, 5, "?");
    expect_name(&table, 0x110f0, 45, "");
}

TEST(replaced_code_is_forgotten_first_and_never_misnamed)
{
    CLEANUP(code_table_deinit) struct code_table table = {4 * KIB};
    write_lines(&table, "100 10 lasting\n200 10 early\n", 1, 2);
    for (uint64_t time_ns = 10; time_ns < 1000; time_ns++)
        write_lines(&table, "200 10 late\n", time_ns, time_ns);
    assert_true(table.bytes <= table.limit_bytes && !table.has_forgotten);
    expect_name(&table, 0x100, 2000, "lasting");
    expect_name(&table, 0x200, 2000, "late");
    expect_name(&table, 0x200, 5, "?");
}

TEST(v8_names_lose_their_tier)
{
    static const struct {
        const char *name, *function, *file;
        uint32_t line;
    } cases[] = {
        {"JS:~get x /my app/a.js:2:15", "get x", "/my app/a.js", 2},
        {"JS:+'run file:///a.mjs:30:1", "run", "/a.mjs", 30},
        {"LazyCompile:*emit node:events:7", "emit", "node:events", 7},
        {"Eval:~ [eval]:4:80", "(anonymous:4)", "[eval]", 4},
        {"JS:wasm-function[3]-3-turbofan", "wasm-function[3]", "", 0},
        {"RegExp:a:b", "RegExp /a:b/", "", 0},
        {"RegExp.> src: 'a:b' flags: 'g'", "RegExp /a:b/", "", 0},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        char scratch[NAMED_TEXT_LIMIT_BYTES];
        struct named_call call = node_split_name(text_of(cases[i].name), scratch);
        if (!text_equal(call.function, text_of(cases[i].function)) || !text_equal(call.file, text_of(cases[i].file)) ||
            call.line != cases[i].line)
            fail_msg("%s gave '%.*s'", cases[i].name, (int)call.function.length, call.function.bytes);
    }
}

RUN_TESTS(cmocka_unit_test(a_name_is_open_while_its_successor_may_have_been_written),
          cmocka_unit_test(replaced_code_is_forgotten_first_and_never_misnamed),
          cmocka_unit_test(v8_names_lose_their_tier))
