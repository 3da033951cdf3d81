#include "../unit.h"

#include <math.h>

#include "collect/allocator.h"
#include "collect/probe_sites.h"

__asm__(".pushsection .text\n"
        "guarded: endbr64; test %rdi, %rdi\n"
        "guarded_branch: je tail; mov $0xc3c3c3c3, %eax\n"
        "guarded_return: ret\n"
        "unreached: ret\n"
        "tail: mov %rsi, %rdi; push %rbx; pop %rbx\n"
        "tail_return: ret\n"
        "overlapping: je overlapping + 3; mov $0xc3c3c3c3, %eax; ret\n"
        ".popsection");
#pragma GCC visibility push(hidden)
extern const char guarded[], guarded_branch[], guarded_return[], tail[], tail_return[], overlapping[];
extern const char __ehdr_start[]; /* NOLINT(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
#pragma GCC visibility pop

static struct elf_file *open_self(void)
{
    struct elf_file *file = NULL;
    assert_null(elf_file_open("/proc/self/exe", &file));
    return file;
}

static uint64_t elf_vaddr_of(const struct elf_file *file, const char *label)
{
    return (uintptr_t)label - (uintptr_t)__ehdr_start + elf_file_segment(file, PT_LOAD)->p_vaddr;
}

TEST(returns_are_found_through_jumps_and_not_in_operands)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = open_self();
    CLEANUP(function_exits_deinit) struct function_exits found = {0};
    assert_null(probe_sites_find_exits(file, NULL, &(uint64_t){elf_vaddr_of(file, guarded)}, 1, &found));
    assert_int_equal(found.exits.count, 2);
    assert_int_equal(found.exits.items[0].elf_vaddr, elf_vaddr_of(file, guarded_return));
    assert_int_equal(found.exits.items[1].elf_vaddr, elf_vaddr_of(file, tail_return));
}

TEST(code_with_two_readings_is_refused)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = open_self();
    CLEANUP(function_exits_deinit) struct function_exits found = {0};
    CLEANUP(error_free_pointer)
    struct error *error = probe_sites_find_exits(file, NULL, &(uint64_t){elf_vaddr_of(file, overlapping)}, 1, &found);
    assert_non_null(error);
}

TEST(an_entry_moves_only_past_what_keeps_the_arguments)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = open_self();
    assert_int_equal(probe_sites_find_entry(file, elf_vaddr_of(file, guarded)), elf_vaddr_of(file, guarded_branch));
    assert_int_equal(probe_sites_find_entry(file, elf_vaddr_of(file, tail)), elf_vaddr_of(file, tail));
}

TEST(gaps_follow_the_logarithm)
{
    for (uint64_t random = 1; random <= UINT32_MAX; random += random / 16 * 2 + 2) {
        for (uint64_t mean = 1; mean <= 1 << 30; mean *= 32) {
            double exact = -log(ldexp((double)random, -32)) * (double)mean;
            assert_true(fabs((double)exponential_gap((uint32_t)random, mean) - exact) <= 1 + 2e-5 * (double)mean);
        }
    }
}

RUN_TESTS(cmocka_unit_test(returns_are_found_through_jumps_and_not_in_operands),
          cmocka_unit_test(code_with_two_readings_is_refused),
          cmocka_unit_test(an_entry_moves_only_past_what_keeps_the_arguments),
          cmocka_unit_test(gaps_follow_the_logarithm))
