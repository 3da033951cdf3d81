/* Opening, against a model of the kernel's refusals. */
#include "machines.h"
#include "pmu/open.h"
#include "pmu/survey.h"

enum {
    MSR_TYPE = 9,
    ATOM_TYPE = 10,
    FIRST_UNCORE_TYPE = 20,
    TOPDOWN_RETIRING = 0x8000,
};

static struct kernel {
    int paranoid;
    bool has_no_counters, is_filtered, has_full_groups;
    bool has_ibs; /* where a precise event can exclude nothing */
    unsigned precision;
} kernel;

static int judge_core(const struct perf_event_attr *attributes, struct pmu_place place)
{
    bool is_cache = attributes->type == PERF_TYPE_HW_CACHE;
    if (kernel.has_no_counters || (is_cache && attributes->config >> PERF_PMU_TYPE_SHIFT != ATOM_TYPE))
        return ENOENT;
    if (attributes->precise_ip > kernel.precision || attributes->branch_sample_type)
        return EOPNOTSUPP;
    if (attributes->precise_ip && kernel.has_ibs && (attributes->exclude_guest || attributes->exclude_kernel))
        return EINVAL;
    return (place.leader_fd < 0 ? attributes->config == TOPDOWN_RETIRING : kernel.has_full_groups) ? EINVAL : 0;
}

static int judge(const struct perf_event_attr *attributes, struct pmu_place place)
{
    if (kernel.is_filtered)
        return EPERM;
    if (kernel.paranoid > 2 || (kernel.paranoid > 1 && !attributes->exclude_kernel) ||
        (kernel.paranoid > 0 && place.pid != 0))
        return EACCES;
    if (attributes->type == PERF_TYPE_SOFTWARE)
        return 0;
    if (attributes->type != MSR_TYPE && attributes->type < FIRST_UNCORE_TYPE)
        return judge_core(attributes, place);
    bool is_misplaced = attributes->type != MSR_TYPE && place.cpu < 0;
    return is_misplaced || attributes->exclude_kernel || attributes->exclude_guest || attributes->sample_period ? EINVAL
                                                                                                                : 0;
}

static int open_model(const struct perf_event_attr *attributes, struct pmu_place place)
{
    int code = judge(attributes, place);
    errno = code;
    return code ? -1 : open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static void boot(struct bench *bench, struct kernel settings)
{
    kernel = settings;
    char level[16];
    snprintf(level, sizeof(level), "%d\n", settings.paranoid);
    bench->machine.paranoid_path = scratch_write(&bench->scratch, "paranoid", text_of(level));
    bench->machine.open = open_model;
}

static const struct pmu_place self = {.pid = 0, .cpu = -1, .leader_fd = -1};

static struct perf_event_attr granted(struct bench *bench, const char *text)
{
    const struct pmu_event *event = parse(bench, text);
    struct perf_event_attr attributes = event->counters.items[0].attributes;
    AUTO_CLOSE int fd = pmu_open(&bench->machine, event, &attributes, self);
    assert_true(fd >= 0);
    return attributes;
}

static struct error *refusal_of(struct bench *bench, const struct pmu_event *event, struct perf_event_attr attributes,
                                struct pmu_place place)
{
    struct perf_event_attr before = attributes;
    assert_int_equal(pmu_open(&bench->machine, event, &attributes, place), -1);
    int code = errno;
    assert_memory_equal(&attributes, &before, sizeof(before));
    struct error *error = pmu_explain(&bench->machine, event, &attributes, place, code);
    assert_int_equal(error->code, code);
    return error;
}

static struct error *refusal(struct bench *bench, const char *text, struct pmu_place place)
{
    const struct pmu_event *event = parse(bench, text);
    return refusal_of(bench, event, event->counters.items[0].attributes, place);
}

TEST(precision_steps_down_no_further_than_it_must)
{
    BENCH(bench, SERVER);
    for (unsigned precision = 0; precision <= 3; precision++) {
        boot(&bench, (struct kernel){.precision = precision, .paranoid = 2});
        assert_int_equal(granted(&bench, "cycles:P").precise_ip, precision);
        assert_int_equal(granted(&bench, "cycles:p").precise_ip, MIN(precision, 1));
        assert_true(granted(&bench, "cycles:p").exclude_guest);
    }
    boot(&bench, (struct kernel){.precision = 2, .has_ibs = true});
    assert_int_equal(granted(&bench, "cycles:ppp").precise_ip, 2);
    assert_int_equal(granted(&bench, "cycles:ppH").precise_ip, 0);
    assert_true(granted(&bench, "cycles:upp").exclude_kernel);
}

TEST(arm_is_not_taken_at_its_word_on_precision)
{
    BENCH(bench, BIG_LITTLE);
    boot(&bench, (struct kernel){.precision = 3});
    assert_int_equal(granted(&bench, "cycles:P").precise_ip, 0);
}

TEST(user_space_is_the_fall_back_where_it_means_something)
{
    BENCH(bench, SERVER);
    boot(&bench, (struct kernel){0});
    assert_false(granted(&bench, "cycles").exclude_kernel);
    assert_false(granted(&bench, "tsc").exclude_guest);
    boot(&bench, (struct kernel){.paranoid = 2});
    assert_true(granted(&bench, "cycles").exclude_kernel);
    assert_null(pmu_check_hardware(&bench.machine));
    assert_error(refusal(&bench, "cycles:uk", self), "cycles:uk: counting in the kernel needs privileges");
    assert_error(refusal(&bench, "cs", self), "it happens in the kernel");
    assert_error(refusal(&bench, "tsc", self), "kernel.perf_event_paranoid=1");
}

TEST(privileges_are_told_apart)
{
    BENCH(bench, SERVER);
    boot(&bench, (struct kernel){.paranoid = 2});
    assert_error(refusal(&bench, "cycles", (struct pmu_place){-1, 0, -1}), "kernel.perf_event_paranoid=0");
    assert_error(refusal(&bench, "cycles", (struct pmu_place){1, -1, -1}), "may not watch thread 1");
    boot(&bench, (struct kernel){.paranoid = 3});
    assert_error(pmu_check_hardware(&bench.machine), "counting anything needs privileges");
    boot(&bench, (struct kernel){.is_filtered = true});
    assert_error(refusal(&bench, "faults", self), "seccomp");
}

TEST(a_virtual_machine_is_named_and_a_software_event_offered)
{
    BENCH(bench, VIRTUAL);
    boot(&bench, (struct kernel){.has_no_counters = true, .paranoid = 2});
    assert_error(pmu_check_hardware(&bench.machine), "no driver");
    bench.cpu.is_virtual = true;
    assert_error(pmu_check_hardware(&bench.machine), "virtual machine");
    assert_error(refusal(&bench, "cycles:k", self), "counters through; the nearest that works is cpu-clock");
    assert_error(refusal(&bench, "dTLB-load-misses", self), "the nearest that works is page-faults");
    assert_error(try_parsing(&bench, "cpu/event=0x3c/"), "counters through; the nearest that works is cpu-clock");
}

TEST(a_bare_refusal_gets_its_cause)
{
    BENCH(bench, SERVER);
    boot(&bench, (struct kernel){.has_full_groups = true});
    assert_error(refusal(&bench, "LLC-load-misses", self),
                 "this CPU (Xeon) does not have this event; the nearest that works is cache-misses");
    assert_error(refusal(&bench, "imc/reads/", self), "use -a");
    assert_error(refusal(&bench, "msr/tsc/u", self), "leave those modifiers out");
    assert_error(refusal(&bench, "msr/tsc,period=9/", self), "not sampled");
    assert_error(refusal(&bench, "topdown-retiring", self), "{slots,topdown-retiring}");
    assert_error(refusal(&bench, "branches", (struct pmu_place){0, -1, 0}), "split the group");
    const struct pmu_event *event = parse(&bench, "cycles");
    struct perf_event_attr attributes = event->counters.items[0].attributes;
    attributes.branch_sample_type = PERF_SAMPLE_BRANCH_ANY;
    assert_error(refusal_of(&bench, event, attributes, self), "no such record of branches");
}

TEST(an_event_of_one_kind_of_core_is_offered_and_listed_as_such)
{
    BENCH(bench, HYBRID);
    boot(&bench, (struct kernel){0});
    assert_error(refusal(&bench, "LLC-loads", self), "cpu_core do not have this event; it works on those of cpu_atom");
    CLEANUP(survey_deinit) struct survey survey = {0};
    assert_ok(survey_take(&survey, &bench.machine, "llc-loads"));
    assert_int_equal(survey.rows.count, 1);
    assert_string_equal(survey.rows.items[0].entry.name, "cpu_atom/LLC-loads/");
    assert_null(survey.rows.items[0].obstacle);
}

TEST(a_survey_lists_each_alias_once)
{
    BENCH(bench, SERVER);
    boot(&bench, (struct kernel){0});
    CLEANUP(survey_deinit) struct survey survey = {0};
    assert_ok(survey_take(&survey, &bench.machine, "pmu"));
    CLEANUP(buffer_deinit) struct buffer names = {0};
    VECTOR_EACH(row, &survey.rows) {
        assert_ok(row->obstacle);
        buffer_printf(&names, "%s%s ", row->entry.name, row->unit);
    }
    assert_string_equal(
        buffer_string(&names),
        "cpu/mem-loads/ cpu/slots/ cpu/topdown-retiring/ msr/tsc/ uncore_imc/reads/MiB uncore_imc/ticks/ "
        "uncore_imc_free/reads/MiB uncore_imc_free/ticks/ ");
}

RUN_TESTS(cmocka_unit_test(precision_steps_down_no_further_than_it_must),
          cmocka_unit_test(arm_is_not_taken_at_its_word_on_precision),
          cmocka_unit_test(user_space_is_the_fall_back_where_it_means_something),
          cmocka_unit_test(privileges_are_told_apart),
          cmocka_unit_test(a_virtual_machine_is_named_and_a_software_event_offered),
          cmocka_unit_test(a_bare_refusal_gets_its_cause),
          cmocka_unit_test(an_event_of_one_kind_of_core_is_offered_and_listed_as_such),
          cmocka_unit_test(a_survey_lists_each_alias_once))
