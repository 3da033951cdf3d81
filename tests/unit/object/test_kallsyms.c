#include "../memory_file.h"
#include "object/kallsyms.h"

static const char listing[] = "0000000000000000 A fixed_percpu_data\n"
                              "ffffffff81000000 T _stext\n"
                              "ffffffff81000000 T startup\n"
                              "ffffffff81000100 T __pfx_padded\n"
                              "ffffffff81000100 T __sched_text_start\n"
                              "ffffffff81000110 T padded\n"
                              "ffffffff81000120 t unpadded\n"
                              "ffffffff81000200 T __ia32_sys_getpid\n"
                              "ffffffff81000200 T __x64_sys_getpid\n"
                              "ffffffff81000300 W weak\n"
                              "ffffffff81000400 T _etext\n"
                              "ffffffff81000500 T not_code\n"
                              "ffffffff82000000 T _sinittext\n"
                              "ffffffff82000000 t early\n"
                              "ffffffff82000100 T _einittext\n"
                              "not a symbol\n"
                              "ffffffffc0002100 t ext4_second\t[ext4]\n"
                              "ffffffffc0002200 d ext4_data\t[ext4]\n"
                              "ffffffffc0002000 t ext4_first\t[ext4]\n"
                              "ffffffffc0001000 t xfs_only\t[xfs]\n"
                              "ffffffffc0100000 t bpf_prog_6deef7357e7b4530_walk\t[bpf]";

static struct error *parse(struct text text, struct kallsyms **ret)
{
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(text);
    return kallsyms_create(file.path, ret);
}

TEST(names_addresses_in_text_alone)
{
    static const struct {
        uint64_t address;
        struct kernel_symbol expected;
    } cases[] = {
        {0x10},
        {0xffffffff80ffffff},
        {0xffffffff810000ff, {"startup", "", 0xffffffff81000000}},
        {0xffffffff81000104, {"padded", "", 0xffffffff81000110}},
        {0xffffffff8100011f, {"padded", "", 0xffffffff81000110}},
        {0xffffffff81000120, {"unpadded", "", 0xffffffff81000120}},
        {0xffffffff81000210, {"__x64_sys_getpid", "", 0xffffffff81000200}},
        {0xffffffff810003ff, {"weak", "", 0xffffffff81000300}},
        {0xffffffff81000400},
        {0xffffffff81000508},
        {0xffffffff82000010, {"early", "", 0xffffffff82000000}},
        {0xffffffff82000100},
        {0xffffffffc0001010, {"xfs_only", "xfs", 0xffffffffc0001000}},
        {0xffffffffc00020ff, {"ext4_first", "ext4", 0xffffffffc0002000}},
        {0xffffffffc0002100, {"ext4_second", "ext4", 0xffffffffc0002100}},
        {0xffffffffc0002200},
        {0xffffffffc0100040, {"bpf_prog_6deef7357e7b4530_walk", "bpf", 0xffffffffc0100000}},
        {0xffffffffc0200000},
    };
    CLEANUP(kallsyms_destroy_pointer) struct kallsyms *kallsyms = NULL;
    assert_ok(parse(LITERAL(listing), &kallsyms));
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct kernel_symbol symbol;
        bool found = kallsyms_find(kallsyms, cases[i].address, &symbol);
        assert_string_equal(found ? symbol.name : "", cases[i].expected.name ? cases[i].expected.name : "");
        if (found) {
            assert_string_equal(symbol.module, cases[i].expected.module);
            assert_int_equal(symbol.start_address, cases[i].expected.start_address);
        }
    }
}

TEST(says_why_there_are_no_names)
{
    struct kallsyms *kallsyms;
    assert_error(parse(LITERAL("0000000000000000 T _stext\n0000000000000000 t a\n"), &kallsyms), "kptr_restrict");
    assert_error(parse(LITERAL(""), &kallsyms), "no symbols");
    assert_error(kallsyms_create("/nonexistent/kallsyms", &kallsyms), "/nonexistent/kallsyms: No such file");
    assert_error(kallsyms_create("/", &kallsyms), "Is a directory");
}

TEST(damaged_lines_leave_the_others_usable)
{
    uint64_t seed = 3;
    unsigned named = 0;
    for (unsigned round = 0; round < 2000; round++) {
        char text[sizeof(listing)];
        memcpy(text, listing, sizeof(text));
        for (unsigned i = 0; i < 4; i++)
            text[random_below(&seed, sizeof(text))] = "\0\n\t []f"[random_below(&seed, 7)];
        CLEANUP(kallsyms_destroy_pointer) struct kallsyms *kallsyms = NULL;
        assert_ok(parse(LITERAL(text), &kallsyms));
        struct kernel_symbol symbol;
        named += kallsyms_find(kallsyms, 0xffffffffc0001010, &symbol) && strcmp(symbol.name, "xfs_only") == 0;
    }
    assert_in_range(named, 1500, 1999);
}

RUN_TESTS(cmocka_unit_test(names_addresses_in_text_alone), cmocka_unit_test(says_why_there_are_no_names),
          cmocka_unit_test(damaged_lines_leave_the_others_usable))
