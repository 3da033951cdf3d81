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
        "shifts: mov %rdi, %rax; mov %rdi, %rcx; shr $26, %rax; add %fs:0, %rax; cmp (%rax), %rcx\n"
        "shifts_branch: jne 1f; nop; 1: ret\n"
        "loops: mov %rdi, %rax; 1: cmp $1, %rdi; je 2f; mov (%rdi), %rdi; jmp 1b; 2: ret\n"
        "early: .cfi_startproc; push %rbx; sub $16, %rsp; test %rdi, %rdi\n"
        "early_taken: js 1f; cmp $9, %rdi\n"
        "early_not_taken: jae 2f; mov %r11, %rbx; mov %r10w, (%rdi); 1: mov %rbx, %rax; add $16, %rsp; pop %rbx; ret\n"
        "2: test %rsi, %rsi; je 3f; mov (%rsi), %rax\n"
        "after_load: ret\n"
        "3: call tail; add $16, %rsp\n"
        "after_call: ret; .cfi_endproc\n"
        "clears: .cfi_startproc; push %rbx; 1: sub $1, %rdi; jne 1b; pop %rbx\n"
        "after_loop: ret; .cfi_endproc\n"
        ".popsection");
#pragma GCC visibility push(hidden)
extern const char guarded[], guarded_branch[], guarded_return[], tail[], tail_return[], overlapping[];
extern const char shifts[], shifts_branch[], loops[], early[], early_taken[], early_not_taken[], after_load[];
extern const char after_call[], clears[], after_loop[];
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

static struct error *find_exits(struct elf_file *file, const char *label, bool returns_block,
                                struct function_exits *ret)
{
    struct function_start start = {elf_vaddr_of(file, label), returns_block};
    return probe_sites_find_exits(file, NULL, &start, 1, ret);
}

static struct function_exit exit_at(const struct elf_file *file, const struct function_exits *found, const char *label)
{
    VECTOR_EACH(end, &found->exits)
        if (end->elf_vaddr == elf_vaddr_of(file, label))
            return *end;
    return (struct function_exit){.kind = SITE_MMAP};
}

static bool has_entry(const struct elf_file *file, const char *start, bool has_one_argument, const char *entry)
{
    size_t size_bytes = start == shifts ? (uintptr_t)loops - (uintptr_t)shifts : 16;
    return probe_sites_find_entry(file, elf_vaddr_of(file, start), size_bytes, has_one_argument) ==
           elf_vaddr_of(file, entry);
}

TEST(returns_are_found_through_jumps_and_not_in_operands)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = open_self();
    CLEANUP(function_exits_deinit) struct function_exits found = {0};
    assert_null(find_exits(file, guarded, true, &found));
    assert_int_equal(found.exits.count, 2);
    assert_int_equal(found.exits.items[0].elf_vaddr, elf_vaddr_of(file, guarded_return));
    assert_int_equal(found.exits.items[1].elf_vaddr, elf_vaddr_of(file, tail_return));
}

TEST(code_with_two_readings_is_refused)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = open_self();
    CLEANUP(function_exits_deinit) struct function_exits found = {0};
    CLEANUP(error_free_pointer)
    struct error *error = find_exits(file, overlapping, true, &found);
    assert_non_null(error);
}

TEST(an_entry_moves_only_past_what_keeps_the_arguments)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = open_self();
    assert_true(has_entry(file, guarded, false, guarded_branch));
    assert_true(has_entry(file, tail, true, tail));
    assert_true(has_entry(file, shifts, true, shifts_branch));
    assert_true(has_entry(file, shifts, false, shifts));
    assert_true(has_entry(file, loops, true, loops));
}

TEST(jumps_stand_in_for_a_return_only_where_they_know_its_result)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = open_self();
    CLEANUP(function_exits_deinit) struct function_exits found = {0};
    assert_null(find_exits(file, early, true, &found));
    assert_null(find_exits(file, clears, true, &found));
    assert_int_equal(found.exits.count, 5);
    struct early_return if_negative = {.condition = 8, .result_register = 3, .popped_bytes = 24};
    struct early_return if_below = {.condition = 2, .result_register = 11, .popped_bytes = 24};
    assert_int_equal(early_return_cookie(exit_at(file, &found, early_taken).early), early_return_cookie(if_negative));
    assert_int_equal(early_return_cookie(exit_at(file, &found, early_not_taken).early), early_return_cookie(if_below));
    assert_int_equal(exit_at(file, &found, after_load).kind, SITE_RETURN);
    assert_int_equal(exit_at(file, &found, after_call).kind, SITE_RETURN);
    assert_int_equal(exit_at(file, &found, after_loop).kind, SITE_RETURN);

    CLEANUP(function_exits_deinit) struct function_exits unhastened = {0};
    assert_null(find_exits(file, early, false, &unhastened));
    assert_int_equal(unhastened.exits.count, 3);
}

TEST(conditions_are_the_processors)
{
    static const int64_t values[] = {INT64_MIN, -2, 0, 1, 3, INT64_MAX};
    for (size_t i = 0; i < ARRAY_SIZE(values) * ARRAY_SIZE(values); i++) {
        uint8_t holds[CONDITION_ALWAYS + 1] = {[CONDITION_ALWAYS] = true};
        uint64_t flags;
        __asm__("cmp %[right], %[left]\n"
                ".irp condition, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15\n"
                ".byte 0x0f, 0x90 + \\condition, 0x47, \\condition\n" /* setCC condition(%rdi) */
                ".endr; lea -128(%%rsp), %%rsp; pushf; pop %[flags]; lea 128(%%rsp), %%rsp"
                : [flags] "=r"(flags)
                : [left] "r"(values[i / ARRAY_SIZE(values)]), [right] "r"(values[i % ARRAY_SIZE(values)]), "D"(holds)
                : "memory", "cc");
        for (size_t condition = 0; condition <= CONDITION_ALWAYS; condition++)
            assert_int_equal(x86_condition_holds((uint8_t)condition, flags), holds[condition]);
    }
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
          cmocka_unit_test(jumps_stand_in_for_a_return_only_where_they_know_its_result),
          cmocka_unit_test(conditions_are_the_processors), cmocka_unit_test(gaps_follow_the_logarithm))
