#include <math.h>

#include "../simulated_pmu.h"
#include "analysis/rates.h"

#define CYCLES PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES
#define INSTRUCTIONS PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS
#define BRANCHES PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_INSTRUCTIONS
#define BRANCH_MISSES PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES
#define CYCLES_ON(type) PERF_TYPE_HARDWARE, ON(type, PERF_COUNT_HW_CPU_CYCLES)
#define INSTRUCTIONS_ON(type) PERF_TYPE_HARDWARE, ON(type, PERF_COUNT_HW_INSTRUCTIONS)

#define PLAIN_MACHINE(name)                            \
    CLEANUP(simulation_deinit) struct simulation name; \
    simulation_init(&(name), CPU_AMD, 0x17, 0x31);     \
    simulation_add_core(&(name), "cpu", "4\n")

#define HYBRID_MACHINE(name)                           \
    CLEANUP(simulation_deinit) struct simulation name; \
    simulation_init_hybrid(&(name))

static const struct count *row(const struct simulation *simulation, size_t index)
{
    assert_true(index < simulation->counts.rows.count);
    return &simulation->counts.rows.items[index];
}

/* NAN if it has none of that kind. */
static double rate(const struct simulation *simulation, size_t index, enum rate_kind kind)
{
    struct rates rates = rates_of(&simulation->counts, row(simulation, index));
    for (size_t i = 0; i < rates.count; i++) {
        if (rates.items[i].kind == kind)
            return rates.items[i].value;
    }
    return NAN;
}

static void assert_gap(const struct count *count, enum count_gap gap)
{
    assert_false(count_is_known(count));
    assert_int_equal(count->gap, gap);
}

TEST(rates_relate_the_counts)
{
    PLAIN_MACHINE(machine);
    SIMULATE({CYCLES, 3000000000}, {INSTRUCTIONS, 6000000000}, {BRANCHES, 600000000}, {BRANCH_MISSES, 12000000},
             {PERF_TYPE_HW_CACHE, 0x2, 800}, {PERF_TYPE_HW_CACHE, 0x10002, 200}, {PERF_TYPE_RAW, 0xc1, 3000000},
             {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_TASK_CLOCK, 1500000000},
             {PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS, 70});
    simulation_count(&machine,
                     "cycles,instructions,branches,branch-misses,LLC-loads,LLC-load-misses,rc1,task-clock,faults");
    assert_near(rate(&machine, 0, RATE_GIGAHERTZ), 3);
    assert_near(rate(&machine, 1, RATE_PER_CYCLE), 2);
    assert_near(rate(&machine, 3, RATE_SHARE_OF_BRANCHES), 0.02);
    assert_near(rate(&machine, 3, RATE_PER_THOUSAND_INSTRUCTIONS), 2);
    assert_near(rate(&machine, 5, RATE_SHARE_OF_ACCESSES), 0.25);
    assert_near(rate(&machine, 6, RATE_PER_THOUSAND_INSTRUCTIONS), 0.5);
    assert_near(rate(&machine, 7, RATE_CPUS), 1.5);
    assert_near(rate(&machine, 8, RATE_PER_SECOND), 70);
    assert_false(row(&machine, 0)->is_scaled);
}

TEST(counts_of_different_levels_are_not_related)
{
    PLAIN_MACHINE(machine);
    SIMULATE({CYCLES, 300}, {INSTRUCTIONS, 600});
    simulation_count(&machine, "cycles:u,instructions,instructions:u");
    assert_true(isnan(rate(&machine, 0, RATE_GIGAHERTZ)));
    assert_true(isnan(rate(&machine, 1, RATE_PER_CYCLE)));
    assert_near(rate(&machine, 2, RATE_PER_CYCLE), 2);
}

TEST(a_multiplexed_count_is_scaled_and_so_is_its_rate)
{
    PLAIN_MACHINE(machine);
    SIMULATE({CYCLES, 1000, .absent = 0.75}, {INSTRUCTIONS, 2000});
    simulation_count(&machine, "cycles,instructions");
    assert_near(row(&machine, 0)->value.mean, 4000);
    assert_true(row(&machine, 0)->is_scaled);
    assert_false(row(&machine, 1)->is_scaled);
    assert_near(rate(&machine, 1, RATE_PER_CYCLE), 0.5);
    assert_true(rates_of(&machine.counts, row(&machine, 1)).items[0].is_scaled);
}

TEST(what_was_not_read_is_not_known)
{
    PLAIN_MACHINE(machine);
    SIMULATE({CYCLES, 0, .absent = 1}, {BRANCHES, .is_unreadable = true}, {INSTRUCTIONS, 2000}, {BRANCH_MISSES, 0});
    simulation_count(&machine, "cycles,branches,instructions,branch-misses");
    assert_gap(row(&machine, 0), GAP_NEVER_SCHEDULED);
    assert_gap(row(&machine, 1), GAP_UNREADABLE);
    assert_true(isnan(rate(&machine, 2, RATE_PER_CYCLE)));
    assert_true(count_is_known(row(&machine, 3)));
    assert_true(isnan(rate(&machine, 3, RATE_SHARE_OF_BRANCHES)));
}

TEST(without_privileges_switches_are_left_out)
{
    PLAIN_MACHINE(machine);
    SIMULATE({CYCLES, 5});
    kernel.is_unprivileged = true;
    simulation_count(&machine, NULL);
    assert_int_equal(machine.counts.rows.count, 3);
    assert_false(row(&machine, 0)->lost_kernel);
    assert_string_equal(row(&machine, 1)->event->name, "page-faults");
    assert_true(row(&machine, 1)->lost_kernel && row(&machine, 2)->lost_kernel);
}

TEST(a_run_without_a_count_stays_out_of_its_mean)
{
    PLAIN_MACHINE(machine);
    assert_ok(simulation_plan(&machine, "cycles", false));
    for (uint64_t value = 0; value <= 30; value += 10) {
        SIMULATE({CYCLES, value, .absent = value ? 0 : 1});
        assert_ok(simulation_run(&machine));
    }
    const struct run_spread *spread = &row(&machine, 0)->value;
    assert_int_equal(spread->runs, 3);
    assert_near(spread->mean, 20);
    assert_near(run_spread_deviation(spread), 10);
    assert_near(spread->least, 10);
    assert_near(spread->most, 30);
    assert_int_equal(row(&machine, 0)->gap, GAP_NEVER_SCHEDULED);
}

TEST(an_interval_is_scaled_by_its_own_times)
{
    PLAIN_MACHINE(machine);
    SIMULATE({CYCLES});
    assert_ok(simulation_plan(&machine, "cycles", false));
    CLEANUP(counter_set_deinit) struct counter_set set = {0};
    assert_ok(
        counter_set_open(&set, &machine.machine, &machine.plan.events, &(struct counter_target){.has_thread = true}));
    set.counters.items[0].reading = (struct counter_reading){500, 100, 100};
    counter_set_mark(&set);
    set.counters.items[0].reading = (struct counter_reading){510, 200, 120};
    assert_ok(counts_add_run(&machine.counts, &machine.plan.events, &set, (struct counted_period){100, true}));
    assert_near(row(&machine, 0)->value.mean, 50);
}

TEST(only_a_weak_group_is_taken_apart)
{
    SIMULATE({CYCLES, 1}, {INSTRUCTIONS, 2}, {BRANCHES, 3});
    kernel.most_in_group = 2;
    PLAIN_MACHINE(strict);
    assert_ok(simulation_plan(&strict, "{cycles,instructions,branches}", false));
    assert_error(simulation_run(&strict), "branches");
    PLAIN_MACHINE(weak);
    simulation_count(&weak, "{cycles,instructions,branches}:W");
    for (size_t i = 0; i < 3; i++)
        assert_near(row(&weak, i)->value.mean, (double)i + 1);
}

TEST(the_usual_events_are_those_that_open)
{
    PLAIN_MACHINE(machine);
    SIMULATE({CYCLES, 1}, {INSTRUCTIONS, 2}, {BRANCH_MISSES, 3});
    simulation_count(&machine, NULL);
    assert_int_equal(machine.counts.rows.count, 7);
    assert_string_equal(row(&machine, 6)->event->name, "branch-misses");
    assert_string_equal(machine.plan.notes.messages[0],
                        "this machine does not count branches, cache-references, cache-misses");
}

TEST(time_on_another_kind_of_core_is_not_multiplexing)
{
    HYBRID_MACHINE(machine);
    SIMULATE({CYCLES_ON(CORE_TYPE), 3000, .absent = 0.25}, {INSTRUCTIONS_ON(CORE_TYPE), 9000, .absent = 0.25},
             {CYCLES_ON(ATOM_TYPE), 1000, .absent = 0.75}, {INSTRUCTIONS_ON(ATOM_TYPE), 500, .absent = 0.875});
    kernel.share_on_first_cpu = 0.75;
    simulation_count(&machine, "cycles,instructions");
    const double values[] = {4000, 3000, 1000, 10000, 9000, 1000};
    for (size_t i = 0; i < ARRAY_SIZE(values); i++) {
        assert_near(row(&machine, i)->value.mean, values[i]);
        assert_int_equal(row(&machine, i)->is_scaled, i == 3 || i == 5);
    }
    assert_string_equal(row(&machine, 2)->core, "cpu_atom");
    assert_near(rate(&machine, 3, RATE_PER_CYCLE), 2.5);
    assert_near(rate(&machine, 4, RATE_PER_CYCLE), 3);
    assert_near(rate(&machine, 5, RATE_PER_CYCLE), 1);
}

TEST(a_kind_of_core_that_was_not_used_adds_nothing)
{
    HYBRID_MACHINE(machine);
    SIMULATE({CYCLES_ON(CORE_TYPE), 3000}, {CYCLES_ON(ATOM_TYPE), 0, .absent = 1});
    kernel.share_on_first_cpu = 1;
    simulation_count(&machine, "cycles");
    assert_near(row(&machine, 0)->value.mean, 3000);
    assert_false(row(&machine, 0)->is_scaled);
}

TEST(a_kind_of_core_without_the_event_leaves_the_sum_unknown)
{
    HYBRID_MACHINE(machine);
    SIMULATE({CYCLES_ON(ATOM_TYPE), 3000, .absent = 0.5});
    kernel.share_on_first_cpu = 0.5;
    simulation_count(&machine, "cycles");
    assert_gap(row(&machine, 0), GAP_UNSUPPORTED);
    assert_gap(row(&machine, 1), GAP_UNSUPPORTED);
    assert_near(row(&machine, 2)->value.mean, 3000);

    HYBRID_MACHINE(other);
    assert_ok(simulation_plan(&other, "instructions", false));
    assert_error(simulation_run(&other), "instructions");
}

TEST(the_whole_machine_is_counted_on_each_kinds_own_cpus)
{
    HYBRID_MACHINE(machine);
    SIMULATE({CYCLES_ON(CORE_TYPE), 3000}, {CYCLES_ON(ATOM_TYPE), 500, .absent = 0.5});
    assert_ok(simulation_plan(&machine, "cycles", false));
    assert_ok(simulation_run_on(&machine, (struct counter_target){0}));
    assert_near(row(&machine, 0)->value.mean, 4000);
}

TEST(an_uncore_event_has_its_scale_and_is_of_the_whole_machine)
{
    PLAIN_MACHINE(machine);
    simulation_write(&machine, "power", "type", "20\n");
    simulation_write(&machine, "power", "cpumask", "0\n");
    simulation_write(&machine, "power", "format/event", "config:0-7\n");
    simulation_write(&machine, "power", "events/energy-pkg", "event=0x02\n");
    simulation_write(&machine, "power", "events/energy-pkg.scale", "0.25\n");
    SIMULATE({20, 2, 10});
    simulation_count(&machine, "power/energy-pkg/");
    assert_near(row(&machine, 0)->value.mean, 2.5);
    assert_true(row(&machine, 0)->is_machine_wide);
}

RUN_TESTS(cmocka_unit_test(rates_relate_the_counts), cmocka_unit_test(counts_of_different_levels_are_not_related),
          cmocka_unit_test(a_multiplexed_count_is_scaled_and_so_is_its_rate),
          cmocka_unit_test(what_was_not_read_is_not_known), cmocka_unit_test(without_privileges_switches_are_left_out),
          cmocka_unit_test(a_run_without_a_count_stays_out_of_its_mean),
          cmocka_unit_test(an_interval_is_scaled_by_its_own_times), cmocka_unit_test(only_a_weak_group_is_taken_apart),
          cmocka_unit_test(the_usual_events_are_those_that_open),
          cmocka_unit_test(time_on_another_kind_of_core_is_not_multiplexing),
          cmocka_unit_test(a_kind_of_core_that_was_not_used_adds_nothing),
          cmocka_unit_test(a_kind_of_core_without_the_event_leaves_the_sum_unknown),
          cmocka_unit_test(the_whole_machine_is_counted_on_each_kinds_own_cpus),
          cmocka_unit_test(an_uncore_event_has_its_scale_and_is_of_the_whole_machine))
