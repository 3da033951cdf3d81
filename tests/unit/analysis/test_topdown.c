#include <math.h>

#include "../simulated_pmu.h"

#define BASICS                                         \
    {PERF_TYPE_HARDWARE, PERF_COUNT_HW_CPU_CYCLES},    \
    {                                                  \
        PERF_TYPE_HARDWARE, PERF_COUNT_HW_INSTRUCTIONS \
    }
#define RAW(config, ...)                   \
    {                                      \
        PERF_TYPE_RAW, config, __VA_ARGS__ \
    }

#define METRICS(absent_share)                                                                         \
    RAW(0x400, 1010, .absent = (absent_share)), RAW(0x8000, 200), RAW(0x8100, 100), RAW(0x8200, 150), \
        RAW(0x8300, 550), RAW(0x8400, 30), RAW(0x8500, 90), RAW(0x8600, 110), RAW(0x8700, 400)

#define MACHINE(name, vendor, family, model)           \
    CLEANUP(simulation_deinit) struct simulation name; \
    simulation_init(&(name), vendor, family, model);   \
    simulation_add_core(&(name), "cpu", "4\n")

static struct topdown of_core(const struct simulation *simulation, size_t index)
{
    assert_true(index < simulation->plan.topdowns.count);
    return count_plan_topdown(&simulation->plan, &simulation->plan.topdowns.items[index], &simulation->counts);
}

static struct topdown analyse(struct simulation *simulation)
{
    assert_ok(simulation_plan(simulation, "task-clock", true));
    assert_ok(simulation_run(simulation));
    assert_int_equal(count_plan_shown_rows(&simulation->plan, &simulation->counts), 1);
    return of_core(simulation, 0);
}

/* In the order of the categories, with -1 for those that are not to be known. */
static void assert_percentages(struct topdown topdown, const double expected[TOPDOWN_CATEGORY_COUNT])
{
    assert_null(topdown.gap);
    for (size_t i = 0; i < TOPDOWN_CATEGORY_COUNT; i++)
        assert_near(isnan(topdown.shares[i]) ? -1 : 100 * topdown.shares[i], expected[i]);
}

TEST(ice_lake_has_level_one)
{
    MACHINE(machine, CPU_INTEL, 6, 0x6a);
    simulation_add_metrics(&machine, "cpu", 4);
    SIMULATE(BASICS, METRICS(0));
    struct topdown topdown = analyse(&machine);
    assert_percentages(topdown, (double[]){15, -1, -1, 10, -1, -1, 55, -1, -1, 20, -1, -1, -1});
    assert_int_equal(topdown_largest(&topdown), TOPDOWN_BACKEND);
    const struct pmu_group *group = &machine.plan.events.groups.items[1];
    assert_int_equal(group->events.count, 5);
    assert_int_equal(group->events.items[0].counters.items[0].attributes.config, 0x400);
}

TEST(sapphire_rapids_has_level_two)
{
    MACHINE(machine, CPU_INTEL, 6, 0x8f);
    simulation_add_metrics(&machine, "cpu", 8);
    SIMULATE(BASICS, METRICS(0));
    struct topdown topdown = analyse(&machine);
    assert_percentages(topdown, (double[]){15, 11, 4, 10, 9, 1, 55, 40, 15, 20, 3, 17, -1});
    assert_int_equal(topdown_largest(&topdown), TOPDOWN_MEMORY);
    assert_false(topdown.is_scaled);
}

TEST(a_group_that_never_counted_gives_no_shares)
{
    MACHINE(machine, CPU_INTEL, 6, 0x8f);
    simulation_add_metrics(&machine, "cpu", 8);
    SIMULATE(BASICS, METRICS(1));
    struct topdown topdown = analyse(&machine);
    assert_string_equal(topdown.gap, count_gap_describe(GAP_NEVER_SCHEDULED));
    assert_true(isnan(topdown.shares[TOPDOWN_RETIRING]));
}

TEST(each_kind_of_core_has_its_own)
{
    CLEANUP(simulation_deinit) struct simulation machine;
    simulation_init_hybrid(&machine);
    SIMULATE(BASICS, {PERF_TYPE_HARDWARE, ON(CORE_TYPE, 0)}, {PERF_TYPE_HARDWARE, ON(CORE_TYPE, 1)}, METRICS(0.5),
             {ATOM_TYPE, 0xc2, 50, .absent = 0.5}, {ATOM_TYPE, 0x73, 5}, {ATOM_TYPE, 0x71, 25}, {ATOM_TYPE, 0x74, 20});
    kernel.share_on_first_cpu = 0.5;
    struct topdown large = analyse(&machine), small = of_core(&machine, 1);
    assert_string_equal(large.core, "cpu_core");
    assert_near(large.shares[TOPDOWN_MEMORY], 0.4);
    assert_string_equal(small.core, "cpu_atom");
    assert_percentages(small, (double[]){25, -1, -1, 5, -1, -1, 20, -1, -1, 50, -1, -1, -1});
    assert_false(large.is_scaled || small.is_scaled);
}

static void add_bubbles(struct simulation *machine, const char *total_slots)
{
    simulation_write(machine, "cpu", "events/topdown-total-slots", total_slots);
    simulation_write(machine, "cpu", "events/topdown-total-slots.scale", "4\n");
    simulation_write(machine, "cpu", "events/topdown-slots-issued", "event=0xe,umask=0x1\n");
    simulation_write(machine, "cpu", "events/topdown-slots-retired", "event=0xc2,umask=0x2\n");
    simulation_write(machine, "cpu", "events/topdown-fetch-bubbles", "event=0x9c,umask=0x1\n");
    simulation_write(machine, "cpu", "events/topdown-recovery-bubbles", "event=0xd,umask=0x3,cmask=1\n");
    simulation_write(machine, "cpu", "events/topdown-recovery-bubbles.scale", "4\n");
}

TEST(skylake_has_level_one_without_hyper_threading)
{
    SIMULATE(BASICS, RAW(0x3c, 250), RAW(0x10e, 460), RAW(0x2c2, 400), RAW(0x19c, 200), RAW(0x100030d, 10));
    MACHINE(machine, CPU_INTEL, 6, 0x55);
    add_bubbles(&machine, "event=0x3c,umask=0x0\n");
    assert_percentages(analyse(&machine), (double[]){20, -1, -1, 10, -1, -1, 30, -1, -1, 40, -1, -1, -1});

    MACHINE(threaded, CPU_INTEL, 6, 0x55);
    add_bubbles(&threaded, "event=0x3c,umask=0x0,any=1\n");
    assert_error(simulation_plan(&threaded, NULL, true), "so it takes -a");
}

TEST(zen_4_has_six_slots)
{
    MACHINE(machine, CPU_AMD, 0x19, 0x11);
    SIMULATE(BASICS, RAW(0x76, 1000, .absent = 0.5), RAW(0x1000001a0, 1200), RAW(0x100001ea0, 2400),
             RAW(0x1000060a0, 300), RAW(0x1060001a0, 150), RAW(0x7aa, 2100), RAW(0xc1, 1500), RAW(0x1000000c2, 60),
             RAW(0xc3, 9), RAW(0x96, 1), RAW(0x2d6, 400), RAW(0xa2d6, 100));
    struct topdown topdown = analyse(&machine);
    assert_percentages(topdown, (double[]){20, 15, 5, 10, 9, 1, 40, 10, 30, 25, 1, 24, 5});
    assert_int_equal(topdown_largest(&topdown), TOPDOWN_CORE);
    assert_true(topdown.is_scaled);
}

#define ZEN_5(frontend, backend)                                                                                     \
    BASICS, RAW(0x76, 1000), RAW(0x1000001a0, frontend), RAW(0x100001ea0, backend), RAW(0x1000060a0, 0),             \
        RAW(0x1080001a0, 150), RAW(0x7aa, 2800), RAW(0xc1, 2000), RAW(0x1000000c2, 80), RAW(0xc3, 3), RAW(0x19f, 1), \
        RAW(0x2d6, 0), RAW(0xa2d6, 0)

TEST(zen_5_has_eight_and_a_part_without_counts_is_unknown)
{
    MACHINE(machine, CPU_AMD, 0x1a, 0x02);
    SIMULATE(ZEN_5(1600, 3600));
    struct topdown topdown = analyse(&machine);
    assert_percentages(topdown, (double[]){20, 15, 5, 10, 7.5, 2.5, 45, -1, -1, 25, 1, 24, 0});
    assert_int_equal(topdown_largest(&topdown), TOPDOWN_BACKEND);
}

TEST(events_that_a_hypervisor_leaves_at_zero_give_no_shares)
{
    MACHINE(machine, CPU_AMD, 0x1a, 0x02);
    SIMULATE(ZEN_5(0, 0));
    struct topdown topdown = analyse(&machine);
    assert_true(topdown.gap && strstr(topdown.gap, "do not add up"));
}

TEST(metrics_that_fall_short_of_the_slots_give_no_shares)
{
    MACHINE(machine, CPU_INTEL, 6, 0x6a);
    simulation_add_metrics(&machine, "cpu", 4);
    SIMULATE(BASICS, RAW(0x400, 1000), RAW(0x8000, 200), RAW(0x8100, 100), RAW(0x8200, 150), RAW(0x8300, 0));
    struct topdown topdown = analyse(&machine);
    assert_true(topdown.gap && strstr(topdown.gap, "do not add up"));
}

static void assert_groups(struct simulation *machine, const char *events, const char *expected)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    count_plan_deinit(&machine->plan);
    assert_ok(simulation_plan(machine, events, false));
    VECTOR_EACH(group, &machine->plan.events.groups) {
        VECTOR_EACH(event, &group->events)
            buffer_printf(&names, "%s%s%s", event == group->events.items ? " " : ",", event->name,
                          event->is_partial ? "?" : "");
    }
    assert_string_equal(buffer_string(&names) + 1, expected);
}

TEST(metrics_that_are_named_go_behind_slots)
{
    MACHINE(machine, CPU_INTEL, 6, 0x6a);
    simulation_add_metrics(&machine, "cpu", 4);
    assert_groups(&machine, "topdown-retiring,cs,cpu/topdown-be-bound/",
                  "cs slots,topdown-retiring,cpu/topdown-be-bound/");
    assert_groups(&machine, "topdown-retiring,cpu/slots/,cycles", "cycles cpu/slots/,topdown-retiring");
    assert_groups(&machine, "slots,topdown-retiring:u,topdown-be-bound",
                  "slots topdown-be-bound slots:u,topdown-retiring:u");
    assert_groups(&machine, "{slots,topdown-retiring},cs", "slots,topdown-retiring cs");

    CLEANUP(simulation_deinit) struct simulation hybrid;
    simulation_init_hybrid(&hybrid);
    assert_groups(&hybrid, "topdown-retiring,cpu_atom/topdown-retiring/",
                  "cpu_atom/topdown-retiring/? slots?,topdown-retiring?");
}

TEST(other_processors_say_why_they_have_none)
{
    SIMULATE(BASICS);
    MACHINE(zen3, CPU_AMD, 0x19, 0x21);
    assert_error(simulation_plan(&zen3, NULL, true), "no top-down analysis: dwell knows its events only for");
    MACHINE(trento, CPU_AMD, 0x19, 0x30);
    assert_error(simulation_plan(&trento, NULL, true), "dwell knows its events only for");
    MACHINE(guest, CPU_INTEL, 6, 0x8f);
    guest.cpu.is_virtual = true;
    assert_ok(simulation_plan(&guest, NULL, false));
    assert_int_equal(guest.plan.topdowns.count, 0);
    assert_non_null(strstr(guest.plan.notes.messages[guest.plan.notes.count - 1], "virtual machine"));
}

RUN_TESTS(cmocka_unit_test(ice_lake_has_level_one), cmocka_unit_test(sapphire_rapids_has_level_two),
          cmocka_unit_test(a_group_that_never_counted_gives_no_shares), cmocka_unit_test(each_kind_of_core_has_its_own),
          cmocka_unit_test(skylake_has_level_one_without_hyper_threading), cmocka_unit_test(zen_4_has_six_slots),
          cmocka_unit_test(zen_5_has_eight_and_a_part_without_counts_is_unknown),
          cmocka_unit_test(events_that_a_hypervisor_leaves_at_zero_give_no_shares),
          cmocka_unit_test(metrics_that_fall_short_of_the_slots_give_no_shares),
          cmocka_unit_test(metrics_that_are_named_go_behind_slots),
          cmocka_unit_test(other_processors_say_why_they_have_none))
