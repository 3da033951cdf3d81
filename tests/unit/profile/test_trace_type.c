#include "profile/trace_type.h"
#include "unit.h"

#define TYPE CLEANUP(trace_type_deinit) struct trace_type
#define RECORD(bytes) ((struct text){bytes, sizeof(bytes) - 1})
#define HEAD "name: test\nID: 7\nformat:\n\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
#define FIELD(declaration, offset, size, is_signed) \
    "\tfield:" declaration ";\toffset:" #offset ";\tsize:" #size ";\tsigned:" #is_signed ";\n"

static void assert_described(const char *description, struct text record, const char *expected)
{
    TYPE type = {0};
    CLEANUP(buffer_deinit) struct buffer words = {0};
    assert_ok(trace_type_init(&type, text_of("system"), text_of(description)));
    VECTOR_EACH(field, &type.fields) {
        buffer_printf(&words, "%s%s=", words.length ? " " : "", field->name);
        trace_field_describe(&words, &type, field, record);
    }
    assert_string_equal(buffer_string(&words), expected);
}

static void numbers_keep_their_size_and_sign(void **state)
{
    (void)state;
    assert_described(HEAD FIELD("s8 a", 0, 1, 1) FIELD("u8 b", 0, 1, 0) FIELD("long c", 0, 4, 1)
                         FIELD("struct page * d", 0, 4, 1) FIELD("u64 e", 0, 8, 0),
                     RECORD("\xfe\xff\xff\xff"), "a=-2 b=254 c=-2 d=0xfffffffe e=?");
}

static void strings_and_arrays_are_found_in_every_spelling(void **state)
{
    (void)state;
    assert_described(HEAD FIELD("char a[TASK_COMM_LEN]", 8, 2, 1) FIELD("__data_loc char[] b", 0, 4, 1)
                         FIELD("__rel_loc char[] c", 4, 4, 1) FIELD("char d", 9, 0, 1) FIELD("__u8 e[2]", 8, 2, 0)
                             FIELD("__data_loc u16[] f", 0, 4, 0),
                     RECORD("\x08\0\x04\0\x02\0\x02\0"
                            "abc\0"),
                     "a=ab b=abc c=c d=bc e=[97,98] f=[25185,99]");
}

static void a_string_outside_the_record_is_empty(void **state)
{
    (void)state;
    assert_described(HEAD FIELD("__data_loc char[] a", 0, 4, 1) FIELD("__data_loc char[] b", 2, 4, 1),
                     RECORD("\x04\0\x02\0"
                            "a"),
                     "a= b=");
}

static void an_old_description_with_other_line_ends_reads(void **state)
{
    (void)state;
    assert_described("name: old\r\nID: 1\r\nformat:\r\n\tfield special:char comm[4];\toffset:0;\tsize:4;\r\n",
                     RECORD("init"), "comm=init");
}

static void values_have_the_names_of_the_print_format(void **state)
{
    (void)state;
    const char *description = HEAD FIELD("s8 why", 0, 1, 1) FIELD("u8 bits", 1, 1, 0) FIELD(
        "u8 part", 1, 1,
        0) "print fmt: \"%s %s %s\", __print_symbolic(REC->why, { UNRESOLVED, \"wrong\" }, { (ENUM) - 1, \"wrong\" }, "
           "{ -(1 + 2 * 3), \"seven\" }, { 0, \"none\" }, { -1, ((void *)0) }), "
           "__print_flags(REC->bits, \"|\", { (unsigned long)((( gfp_t)0x1u) | (( gfp_t)(1UL << (1)))), \"both\" }, "
           "{ 1, \"one\" }, { 010, \"eight\" }), __print_symbolic(REC->part >> 3, { 1, \"wrong\" })";
    assert_described(description, RECORD("\xf9\x0b"), "why=seven bits=both|eight part=11");
    assert_described(description, RECORD("\0\x41"), "why=none bits=one|0x40 part=65");
    assert_described(description, RECORD("\xff\x01"), "why=-1 bits=one part=1");
}

static void a_switch_names_a_runnable_thread(void **state)
{
    (void)state;
    const char *description = "name: sched_switch\nID: 1\n" FIELD(
        "u8 prev_state", 0, 1,
        0) "print fmt: __print_flags(REC->prev_state & (4-1), \"|\", { 1, \"S\"} , { 2, \"D\" })";
    assert_described(description, RECORD("\0"), "prev_state=R");
    assert_described(description, RECORD("\2"), "prev_state=D");
    assert_described(description, RECORD("\4"), "prev_state=R+");
}

static void deep_nesting_costs_only_its_entry(void **state)
{
    (void)state;
    CLEANUP(buffer_deinit) struct buffer description = {0};
    buffer_printf(&description, HEAD FIELD("u8 a", 0, 1, 0) "print fmt: __print_symbolic(REC->a, {");
    memset(buffer_extend(&description, 200000), '(', 200000);
    buffer_printf(&description, "1, \"deep\" }, { 1, \"plain\" })");
    assert_described(buffer_string(&description), RECORD("\1"), "a=plain");
}

static void a_damaged_description_is_refused(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"", "no name"},
        {"name: a\nID: 65536\n", "no ID"},
        {HEAD "\tfield:int a;\toffset:8;\n", "the description of test: a field has no offset or no size"},
        {HEAD FIELD("*", 8, 4, 0), "a field has no name"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        TYPE type = {0};
        CLEANUP(error_free_pointer) struct error *error = trace_type_init(&type, text_of(""), text_of(cases[i][0]));
        assert_true(error && strstr(error->message, cases[i][1]));
    }
}

RUN_TESTS(cmocka_unit_test(numbers_keep_their_size_and_sign),
          cmocka_unit_test(strings_and_arrays_are_found_in_every_spelling),
          cmocka_unit_test(a_string_outside_the_record_is_empty),
          cmocka_unit_test(an_old_description_with_other_line_ends_reads),
          cmocka_unit_test(values_have_the_names_of_the_print_format),
          cmocka_unit_test(a_switch_names_a_runnable_thread), cmocka_unit_test(deep_nesting_costs_only_its_entry),
          cmocka_unit_test(a_damaged_description_is_refused))
