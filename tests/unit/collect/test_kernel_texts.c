#include "../unit.h"

#include "collect/kernel_names.h"
#include "collect/perf_event.h"
#include "collect/support.h"

TEST(kernels_are_judged_by_their_true_level)
{
    static const struct {
        const char *release, *version;
        enum bpf_obstacle expected;
    } kernels[] = {
        {"5.15.0-91-generic", "#101-Ubuntu SMP", BPF_KERNEL_TOO_OLD},
        {"6.1.0-9-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.27-1 (2023-05-08)", BPF_KERNEL_UNSAFE},
        {"6.1.0-10-amd64", "#1 SMP PREEMPT_DYNAMIC Debian 6.1.38-1 (2023-07-14)", BPF_USABLE},
        {"6.1.35", "#1", BPF_KERNEL_UNSAFE},
        {"6.1.36", "#1", BPF_USABLE},
        {"6.1.300+", "#1", BPF_USABLE},
        {"6.2.16-300.fc38.x86_64", "#1", BPF_KERNEL_UNSAFE},
        {"6.3.9-arch1-1", "#1", BPF_KERNEL_UNSAFE},
        {"6.3.10", "#1", BPF_USABLE},
        {"6.12-rc1", "#1", BPF_USABLE},
        {"10.0.0", "", BPF_USABLE},
        {"nonsense", "Debian ", BPF_KERNEL_TOO_OLD},
    };
    for (size_t i = 0; i < ARRAY_SIZE(kernels); i++) {
        if (support_judge_kernel(kernels[i].release, kernels[i].version) != kernels[i].expected)
            fail_msg("%s is misjudged", kernels[i].release);
    }
}

TEST(breakpoints_hang_under_bpf_on_old_arm64_alone)
{
    assert_true(support_breakpoints_can_hang(&(struct utsname){.release = "6.5.0", .machine = "aarch64"}));
    assert_false(support_breakpoints_can_hang(&(struct utsname){.release = "6.6.0", .machine = "aarch64"}));
    assert_false(support_breakpoints_can_hang(&(struct utsname){.release = "6.5.0", .machine = "x86_64"}));
}

TEST(lists_of_cpus_may_have_holes)
{
    CLEANUP(vector_deinit) struct cpu_list list = {0};
    assert_ok(cpu_list_parse("0-1,4,6-7\n", &list));
    assert_int_equal(list.cpus.count, 5);
    assert_memory_equal(list.cpus.items, ((int[]){0, 1, 4, 6, 7}), 5 * sizeof(int));
    assert_error(cpu_list_parse("", &list), "not a list");
    assert_error(cpu_list_parse("3-1", &list), "not a list");
    assert_error(cpu_list_parse("0-4000000000", &list), "not a list");
}

static void assert_symbol(char *text, const char *name, const char *module, uint64_t start_address)
{
    struct kernel_symbol symbol;
    assert_true(kernel_names_parse(text, 0x1100, &symbol));
    assert_string_equal(symbol.name, name);
    assert_string_equal(symbol.module, module);
    assert_int_equal(symbol.start_address, start_address);
}

TEST(the_kernels_descriptions_of_addresses_are_split)
{
    assert_symbol((char[]){"vfs_read+0x10/0x80"}, "vfs_read", "", 0x10f0);
    assert_symbol((char[]){"ext4_iget.cold+0x0/0x8 [ext4]"}, "ext4_iget.cold", "ext4", 0x1100);
    assert_symbol((char[]){"bpf_prog_0123456789abcdef_f+0x1/0x8"}, "bpf_prog_0123456789abcdef_f", "bpf", 0x10ff);
    assert_symbol((char[]){"bpf_prog_load+0x1/0x8"}, "bpf_prog_load", "", 0x10ff);
    assert_symbol((char[]){"__ia32_sys_getppid+0x0/0x8"}, "sys_getppid", "", 0x1100);
    struct kernel_symbol symbol;
    assert_false(kernel_names_parse((char[]){"0xffffffffc0001100"}, 0x1100, &symbol));
}

RUN_TESTS(cmocka_unit_test(kernels_are_judged_by_their_true_level),
          cmocka_unit_test(breakpoints_hang_under_bpf_on_old_arm64_alone),
          cmocka_unit_test(lists_of_cpus_may_have_holes),
          cmocka_unit_test(the_kernels_descriptions_of_addresses_are_split))
