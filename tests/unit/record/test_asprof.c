#include <time.h>

#include "base/clock.h"
#include "record/asprof.h"
#include "record/file_pattern.h"
#include "unit.h"

#define NOON_NS (UINT64_C(1700049600) * SECOND_NS) /* of 15 November 2023, in UTC */

static void use_utc(void)
{
    setenv("TZ", "UTC", 1);
    tzset();
}

static size_t parse(struct asprof_command *command, const char *string)
{
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    use_utc();
    asprof_deinit(command);
    assert_ok(asprof_parse(command, string, NOON_NS, &warnings));
    return warnings.count;
}

TEST(a_unit_means_what_its_word_needs)
{
    CLEANUP(asprof_deinit) struct asprof_command command = {0};
    assert_int_equal(parse(&command, ",Start,,LOOP=10min,interval=10M,nativemem=0x10m,timeout=010,file=a=B"), 0);
    assert_true(command.starts && command.nativemem && !command.wall);
    assert_int_equal(command.loop_ns, 600 * SECOND_NS);
    assert_int_equal(command.interval_ns, 10 * MILLISECOND_NS);
    assert_int_equal(command.nativemem_bytes, 16 * MIB);
    assert_int_equal(command.timeout_ns, 8 * SECOND_NS);
    assert_string_equal(command.file, "a=B");
}

TEST(a_time_of_day_is_the_next_such)
{
    CLEANUP(asprof_deinit) struct asprof_command command = {0};
    parse(&command, "loop=11:00,timeout=12:00:30");
    assert_int_equal(command.first_loop_ns, SECOND_NS * 3600 * 23);
    assert_int_equal(command.loop_ns, SECOND_NS * 3600 * 24);
    assert_int_equal(command.timeout_ns, 30 * SECOND_NS);
}

TEST(what_is_left_out_draws_a_warning)
{
    CLEANUP(asprof_deinit) struct asprof_command command = {0};
    assert_int_equal(parse(&command, "wall=x,nativemem=1.5m,event=alloc,lock=1ms, start,cpu total,=1"), 7);
    assert_false(command.wall || command.nativemem || command.starts);
}

TEST(a_bad_value_is_an_error)
{
    static const char *const strings[] = {"loop",       "loop=1.5s", "loop=-1", "loop=25:00", "loop=1:2:3:4",
                                          "interval=0", "file=",     "event",   "stop",       "timeout=99999999999d"};
    for (size_t i = 0; i < ARRAY_SIZE(strings); i++) {
        CLEANUP(asprof_deinit) struct asprof_command command = {0};
        CLEANUP(warnings_deinit) struct warnings warnings = {0};
        CLEANUP(error_free_pointer) struct error *error = asprof_parse(&command, strings[i], NOON_NS, &warnings);
        assert_non_null(error);
    }
}

TEST(patterns_in_a_name)
{
    use_utc();
    setenv("SET", "value", 1);
    CLEANUP(buffer_deinit) struct buffer name = {0};
    file_pattern_expand(&name, "%t %p %n %n{4} %n{0} %{SET} %{NOT_SET} %x%% %{ %",
                        (struct file_pattern_values){.unix_ns = NOON_NS, .number = 6, .pid = 42});
    assert_string_equal(buffer_string(&name), "20231115-120000 42 6 2 6 value {NOT_SET} x% { %");

    assert_true(file_pattern_tells_apart("%t", SECOND_NS));
    assert_false(file_pattern_tells_apart("%t", SECOND_NS - 1));
    assert_false(file_pattern_tells_apart("%p%%n", SECOND_NS));
    buffer_clear(&name);
    file_pattern_add_number(&name, "a.b/.c.pb.gz");
    assert_string_equal(buffer_string(&name), "a.b/.c-%n.pb.gz");
}

RUN_TESTS(cmocka_unit_test(a_unit_means_what_its_word_needs), cmocka_unit_test(a_time_of_day_is_the_next_such),
          cmocka_unit_test(what_is_left_out_draws_a_warning), cmocka_unit_test(a_bad_value_is_an_error),
          cmocka_unit_test(patterns_in_a_name))
