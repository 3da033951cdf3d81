#include "../object/elf_image.h"
#include "../scratch_folder.h"
#include "analysis/diagnosis_machine.h"
#include "analysis/diagnosis_package.h"

#define PARANOID "proc/sys/kernel/perf_event_paranoid"
#define KALLSYMS "proc/kallsyms"
#define STATUS "proc/self/status"
#define BTF "sys/kernel/btf/vmlinux"
#define HIDDEN_SYMBOLS "0000000000000000 T _stext\n"

/* A machine on which root has everything, for each test to spoil. */
struct fake {
    struct scratch scratch;
    struct machine_facts facts;
    struct diagnosis diagnosis;
};

static void put(struct fake *fake, const char *name, const char *contents)
{
    scratch_write(&fake->scratch, name, text_of(contents));
}

static void fake_init(struct fake *fake)
{
    *fake = (struct fake){.facts = {fake->scratch.root, "6.1.0-18-amd64", "#1 SMP Debian 6.1.76-1 (2024-02-01)",
                                    PERF_ACCESS_MACHINE, .is_root = true, .lockable_bytes = 8 * MIB, .cpu_count = 2}};
    scratch_init(&fake->scratch);
    put(fake, STATUS, "Name:\tdwell\nCapEff:\t000001ffffffffff\n");
    put(fake, PARANOID, "3\n");
    put(fake, KALLSYMS, "ffffffff81000000 T _stext\n");
    put(fake, BTF, "");
    put(fake, "proc/sys/kernel/perf_event_mlock_kb", "516\n");
    put(fake, "proc/sys/kernel/perf_event_max_sample_rate", "100000\n");
}

static void fake_deinit(struct fake *fake)
{
    diagnosis_deinit(&fake->diagnosis);
    scratch_deinit(&fake->scratch);
}

#define FAKE(name)                         \
    CLEANUP(fake_deinit) struct fake name; \
    fake_init(&(name))

static void drop_privileges(struct fake *fake, const char *paranoid, enum perf_access access)
{
    put(fake, STATUS, "Name:\tdwell\nCapEff:\t0000000000000000\n");
    put(fake, PARANOID, paranoid);
    fake->facts.is_root = false;
    fake->facts.perf_access = access;
}

static void judge(struct fake *fake, const char *collector, size_t findings)
{
    diagnosis_deinit(&fake->diagnosis);
    fake->diagnosis = (struct diagnosis){0};
    assert_ok(diagnosis_judge_machine(&fake->diagnosis, &fake->facts));
    assert_string_equal(fake->diagnosis.collector ? fake->diagnosis.collector : "none", collector);
    assert_int_equal(diagnosis_count_findings(&fake->diagnosis), findings);
    VECTOR_EACH(check, &fake->diagnosis.checklist.checks)
        assert_true(check->verdict != VERDICT_FINDING || check->fix);
}

/* `part` is in the check's text or in its fix. */
static void assert_check(const struct checklist *list, const char *name, enum verdict verdict, const char *part)
{
    const struct check *check = checklist_find(list, name);
    assert_non_null(check);
    if (check->verdict != verdict || !(strstr(check->text, part) || (check->fix && strstr(check->fix, part))))
        fail_msg("expected verdict %d with '%s', not %d: %s", verdict, part, check->verdict, check->text);
}

static void assert_finding(const struct fake *fake, const char *name, const char *part)
{
    assert_check(&fake->diagnosis.checklist, name, VERDICT_FINDING, part);
}

TEST(what_does_not_affect_cpu_profiles_is_a_note)
{
    FAKE(fake);
    put(&fake, "sys/kernel/sched_ext/state", "enabled\n");
    put(&fake, "sys/kernel/sched_ext/root/ops", "lavd\n");
    fake.facts.lockable_bytes = 0;
    judge(&fake, "bpf", 0);
    assert_check(&fake.diagnosis.checklist, "pmu", VERDICT_NOTE, "no hardware counters");
    assert_check(&fake.diagnosis.checklist, "scheduler", VERDICT_NOTE, "'lavd'");

    put(&fake, "sys/kernel/sched_ext/state", "disabled\n");
    put(&fake, "sys/bus/event_source/devices/cpu_core/type", "4\n");
    judge(&fake, "bpf", 0);
    assert_check(&fake.diagnosis.checklist, "pmu", VERDICT_OK, "");
    assert_check(&fake.diagnosis.checklist, "scheduler", VERDICT_OK, "");
}

TEST(each_obstacle_to_bpf_is_named)
{
    FAKE(fake);
    fake.facts.bpf_refusal = "the verifier said no";
    judge(&fake, "perf", 1);
    assert_finding(&fake, "privileges", "the verifier said no");

    fake.facts.bpf_refusal = NULL;
    fake.facts.version = "#1 SMP Debian 6.1.27-1 (2023-05-08)";
    judge(&fake, "perf", 1);
    assert_finding(&fake, "kernel", "freeze");

    fake.facts.release = "5.15.0";
    fake.facts.version = "#1 SMP";
    assert_int_equal(unlink(scratch_path(&fake.scratch, BTF)), 0);
    judge(&fake, "perf", 2);
    assert_finding(&fake, "kernel", "6.1");
    assert_finding(&fake, "btf", "CONFIG_DEBUG_INFO_BTF");
}

TEST(what_waits_will_lack_is_a_note)
{
    FAKE(fake);
    const struct checklist *list = &fake.diagnosis.checklist;
    judge(&fake, "bpf", 0);
    assert_check(list, "waits", VERDICT_OK, "wakers and blame");
    fake.facts.waits_refusal = "no kprobes";
    judge(&fake, "bpf", 0);
    assert_check(list, "waits", VERDICT_NOTE, "no kprobes");

    drop_privileges(&fake, "2\n", PERF_ACCESS_USER);
    judge(&fake, "perf", 2);
    assert_check(list, "waits", VERDICT_NOTE, "10 ms; no wakers");
    put(&fake, "proc/sys/kernel/yama/ptrace_scope", "1\n");
    judge(&fake, "perf", 2);
    assert_check(list, "waits", VERDICT_NOTE, "with -p none");
    put(&fake, "proc/sys/kernel/yama/ptrace_scope", "2\n");
    judge(&fake, "perf", 2);
    assert_check(list, "waits", VERDICT_NOTE, "no stacks or causes");
}

TEST(paranoid_levels_and_seccomp_are_told_apart)
{
    FAKE(fake);
    drop_privileges(&fake, "3\n", PERF_ACCESS_NONE);
    judge(&fake, "none", 2);
    assert_finding(&fake, "privileges", "sudo");
    assert_finding(&fake, "perf_events", "only root may profile");

    drop_privileges(&fake, "2\n", PERF_ACCESS_NONE);
    judge(&fake, "none", 2);
    assert_finding(&fake, "perf_events", "seccomp");

    drop_privileges(&fake, "2\n", PERF_ACCESS_USER);
    judge(&fake, "perf", 2);
    assert_finding(&fake, "perf_events", "sysctl kernel.perf_event_paranoid=1");

    drop_privileges(&fake, "1\n", PERF_ACCESS_KERNEL);
    judge(&fake, "perf", 1);

    assert_int_equal(unlink(scratch_path(&fake.scratch, PARANOID)), 0);
    fake.facts.perf_access = PERF_ACCESS_NONE;
    judge(&fake, "none", 2);
    assert_finding(&fake, "perf_events", "CONFIG_PERF_EVENTS");
}

TEST(hidden_kernel_names_matter_only_if_the_kernel_is_sampled)
{
    FAKE(fake);
    put(&fake, KALLSYMS, HIDDEN_SYMBOLS);
    put(&fake, "proc/sys/kernel/kptr_restrict", "2\n");
    judge(&fake, "bpf", 1);
    assert_finding(&fake, "kernel_names", "kernel.kptr_restrict=1");

    drop_privileges(&fake, "1\n", PERF_ACCESS_KERNEL);
    judge(&fake, "perf", 2);
    assert_finding(&fake, "kernel_names", "kernel.kptr_restrict=0");

    drop_privileges(&fake, "2\n", PERF_ACCESS_USER);
    judge(&fake, "perf", 2);
    assert_check(&fake.diagnosis.checklist, "kernel_names", VERDICT_NOTE, "");
}

TEST(low_limits_are_findings)
{
    FAKE(fake);
    drop_privileges(&fake, "0\n", PERF_ACCESS_MACHINE);
    fake.facts.cpu_count = 64;
    put(&fake, "proc/sys/kernel/perf_event_max_sample_rate", "750\n");
    judge(&fake, "perf", 3);
    assert_finding(&fake, "locked_memory", "644 KiB");
    assert_finding(&fake, "sample_rate", "750 Hz");
}

TEST(packages_are_found_under_either_name_of_a_file)
{
    FAKE(fake);
    put(&fake, "libc6:amd64.list", "/.\n/lib/libc.so.6\n");
    put(&fake, "python3.11-minimal.list", "/usr/bin/python3.11\n");
    put(&fake, "redis-tools.list", "/usr/bin/redis-check-rdb");
    put(&fake, "other.md5sums", "/usr/bin/redis\n");
    static const char *const cases[][2] = {{"/usr/lib/libc.so.6", "libc6-dbg"},
                                           {"/bin/python3.11", "python3.11-dbg"},
                                           {"/usr/bin/redis-check-rdb", "redis-tools-dbgsym"},
                                           {"/usr/bin/redis", ""}};
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        AUTO_FREE char *package = NULL;
        CLEANUP(buffer_deinit) struct buffer name = {0};
        assert_ok(package_find_owners(fake.scratch.root, &(struct package_query){cases[i][0], &package}, 1));
        if (package)
            package_append_debug_name(&name, package);
        assert_string_equal(buffer_string(&name), cases[i][1]);
    }
}

/* Three functions of 64 bytes, then 320 bytes without CFI that hold a fourth. */
static void build_program(struct elf_image *image)
{
    image_init(image);
    memcpy(image->bytes.bytes + (IMAGE_TEXT - IMAGE_BASE) + 256, "\xf3\x0f\x1e\xfa\x55\x48\x89\xe5", 8);
    image_add_fdes(image, (const uint32_t[]){0, 64, 64, 64, 128, 64, 0, 0});
    image_add_symtab(image, SYMBOLS(FUNCTION("first", 0, 64), FUNCTION("assembly", 256, 64)));
    image_finish(image);
}

TEST(a_binary_is_measured_by_its_fdes_and_symbols)
{
    FAKE(fake);
    CLEANUP(image_deinit) struct elf_image image;
    build_program(&image);
    const char *path = scratch_write(&fake.scratch, "app", buffer_text(&image.bytes));
    assert_ok(diagnose_program(&fake.diagnosis, path, &(struct debug_search){0}));
    const struct checklist *list = &fake.diagnosis.binaries.items[0].checklist;
    assert_check(list, "cfi", VERDICT_FINDING, "cover 37%");
    assert_check(list, "symbols", VERDICT_FINDING, "partly stripped: 2 of 4 functions");
    assert_check(list, "debug_file", VERDICT_NOTE, "--build-id");
    assert_check(list, "frame_pointers", VERDICT_NOTE, "25%");
}

TEST(a_mutated_binary_gets_an_error_or_sane_counts)
{
    FAKE(fake);
    CLEANUP(image_deinit) struct elf_image image;
    build_program(&image);
    size_t size = image.bytes.length;
    AUTO_FREE char *bytes = malloc(size);
    uint64_t seed = 4;
    for (unsigned round = 0; round < 2000; round++) {
        memcpy(bytes, image.bytes.bytes, size);
        for (unsigned i = 0; i < 12; i++)
            bytes[random_below(&seed, size)] = (char)random_next(&seed);
        const char *path = scratch_write(&fake.scratch, "app", (struct text){bytes, size});
        CLEANUP(diagnosis_deinit) struct diagnosis diagnosis = {0};
        struct error *error = diagnose_program(&diagnosis, path, &(struct debug_search){0});
        if (error)
            assert_error(error, "app: ");
        else
            assert_in_range(diagnosis.binaries.items[0].code.covered_bytes, 0, size);
    }
}

RUN_TESTS(cmocka_unit_test(what_does_not_affect_cpu_profiles_is_a_note),
          cmocka_unit_test(each_obstacle_to_bpf_is_named), cmocka_unit_test(what_waits_will_lack_is_a_note),
          cmocka_unit_test(paranoid_levels_and_seccomp_are_told_apart),
          cmocka_unit_test(hidden_kernel_names_matter_only_if_the_kernel_is_sampled),
          cmocka_unit_test(low_limits_are_findings), cmocka_unit_test(packages_are_found_under_either_name_of_a_file),
          cmocka_unit_test(a_binary_is_measured_by_its_fdes_and_symbols),
          cmocka_unit_test(a_mutated_binary_gets_an_error_or_sane_counts))
