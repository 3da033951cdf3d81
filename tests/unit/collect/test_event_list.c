/* What a recording asks of a made-up PMU, and what it settles for. */
#include "../unit.h"

#include <errno.h>
#include <fcntl.h>

#include "../pmu/machines.h"
#include "collect/branch_filter.h"
#include "collect/event_trial.h"

/* It has precision 1, and room for no group. */
static int open_on_small_pmu(const struct perf_event_attr *attributes, struct pmu_place place)
{
    errno = attributes->precise_ip > 1 ? EOPNOTSUPP : EINVAL;
    return attributes->precise_ip > 1 || place.leader_fd >= 0 ? -1 : open("/dev/null", O_RDONLY | O_CLOEXEC);
}

static struct error *choose_on(enum cpu_vendor vendor, struct event_list *list, const char *text,
                               struct event_options options)
{
    struct cpu_identity cpu = {vendor};
    CLEANUP(pmu_machine_deinit)
    struct pmu_machine machine = {.sysfs = "/dev/null", .cpu = &cpu, .open = open_on_small_pmu};
    TRY(event_list_add(list, &machine, text_of(text), &options));
    return event_list_try(list, &machine);
}

static struct error *choose(struct event_list *list, const char *text, struct event_options options)
{
    return choose_on(CPU_INTEL, list, text, options);
}

static const struct perf_event_attr *attributes_at(const struct event_list *list, size_t index)
{
    assert_true(index < list->events.count);
    return listed_event_attributes(&list->events.items[index]);
}

TEST(the_cpus_events_have_a_frequency_and_the_options_fields)
{
    CLEANUP(event_list_deinit) struct event_list list = {0};
    struct event_options options = {.frequency_hz = 999, .takes_data = true, .branches = PERF_SAMPLE_BRANCH_ANY};
    assert_ok(choose(&list, "cycles,page-faults,instructions/period=5000/,cycles", options));
    assert_int_equal(list.events.count, 3);
    assert_true(attributes_at(&list, 0)->freq);
    assert_int_equal(attributes_at(&list, 0)->sample_freq, 999);
    assert_int_equal(attributes_at(&list, 0)->sample_type,
                     PERF_SAMPLE_ADDR | PERF_SAMPLE_WEIGHT | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_BRANCH_STACK);
    assert_false(attributes_at(&list, 1)->freq);
    assert_int_equal(attributes_at(&list, 1)->sample_period, 1);
    assert_int_equal(attributes_at(&list, 1)->sample_type, PERF_SAMPLE_ADDR);
    assert_false(attributes_at(&list, 2)->freq);
    assert_int_equal(attributes_at(&list, 2)->sample_period, 5000);
    assert_int_equal(list.notes.count, 0);
}

TEST(precision_steps_down_and_says_so)
{
    CLEANUP(event_list_deinit) struct event_list list = {0};
    assert_ok(choose(&list, "cycles:ppp,instructions:p", (struct event_options){.period = 1000}));
    assert_int_equal(listed_event_precision(&list.events.items[0]), 1);
    assert_int_equal(list.notes.count, 1);
    assert_true(string_starts_with(list.notes.messages[0], "cycles:ppp has precision 1"));

    CLEANUP(event_list_deinit) struct event_list on_arm = {0};
    assert_ok(choose_on(CPU_ARM, &on_arm, "cycles:p", (struct event_options){.period = 1000}));
    assert_true(string_starts_with(on_arm.notes.messages[0], "cycles:p has precision 0"));
}

TEST(only_a_weak_group_falls_apart)
{
    CLEANUP(event_list_deinit) struct event_list strong = {0};
    assert_error(choose(&strong, "{cycles,instructions}", (struct event_options){.period = 1000}), "instructions");
    CLEANUP(event_list_deinit) struct event_list weak = {0};
    assert_ok(choose(&weak, "branches,{cycles,instructions}:W", (struct event_options){.period = 1000}));
    for (size_t i = 0; i < 3; i++)
        assert_int_equal(weak.events.items[i].leader, i);
    assert_int_equal(weak.notes.count, 1);
}

TEST(ibs_is_precise_unasked)
{
    BENCH(amd, "ibs_op/type=11", "ibs_op/format/cnt_ctl=config:19");
    CLEANUP(event_list_deinit) struct event_list list = {0};
    assert_ok(event_list_add(&list, &amd.machine, text_of("ibs_op//"), &(struct event_options){.period = 4096}));
    assert_true(listed_event_precision(&list.events.items[0]) >= 2);
}

static uint64_t filter_of(const char *words)
{
    uint64_t bits;
    assert_ok(branch_filter_parse(words, &bits));
    return bits;
}

TEST(branch_filters)
{
    assert_int_equal(filter_of("u"), PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY);
    assert_int_equal(filter_of("any_call,COND"), PERF_SAMPLE_BRANCH_ANY_CALL | PERF_SAMPLE_BRANCH_COND);
    assert_int_equal(filter_of("stack"), PERF_SAMPLE_BRANCH_CALL_STACK | PERF_SAMPLE_BRANCH_USER |
                                             PERF_SAMPLE_BRANCH_NO_FLAGS | PERF_SAMPLE_BRANCH_NO_CYCLES);
    assert_error(branch_filter_parse("stack,cond", &(uint64_t){0}), "no other kind");
    assert_error(branch_filter_parse("any,", &(uint64_t){0}), "'' is not one of any, any_call");
}

RUN_TESTS(cmocka_unit_test(the_cpus_events_have_a_frequency_and_the_options_fields),
          cmocka_unit_test(precision_steps_down_and_says_so), cmocka_unit_test(only_a_weak_group_falls_apart),
          cmocka_unit_test(ibs_is_precise_unasked), cmocka_unit_test(branch_filters))
