#include "../simulated_pmu.h"
#include "render/stat.h"

static void count_on_hybrid(struct simulation *machine)
{
    simulation_init_hybrid(machine);
    SIMULATE({PERF_TYPE_HARDWARE, ON(CORE_TYPE, PERF_COUNT_HW_CPU_CYCLES), 1000000000, .absent = 0.75},
             {PERF_TYPE_HARDWARE, ON(ATOM_TYPE, PERF_COUNT_HW_CPU_CYCLES), 1000000000, .absent = 0.5},
             {PERF_TYPE_HARDWARE, ON(CORE_TYPE, PERF_COUNT_HW_INSTRUCTIONS), 0, .absent = 1},
             {PERF_TYPE_HARDWARE, ON(ATOM_TYPE, PERF_COUNT_HW_INSTRUCTIONS), 1250000000, .absent = 0.5},
             {CORE_TYPE, 0x400, 1000, .absent = 0.5}, {CORE_TYPE, 0x8000, 200}, {CORE_TYPE, 0x8100, 100},
             {CORE_TYPE, 0x8200, 150}, {CORE_TYPE, 0x8300, 550}, {CORE_TYPE, 0x8400, 30}, {CORE_TYPE, 0x8500, 90},
             {CORE_TYPE, 0x8600, 110}, {CORE_TYPE, 0x8700, 400}, {ATOM_TYPE, 0xc2, .absent = 1}, {ATOM_TYPE, 0x73},
             {ATOM_TYPE, 0x71}, {ATOM_TYPE, 0x74});
    kernel.share_on_first_cpu = 0.5;
    assert_ok(simulation_plan(machine, "cycles,instructions", true));
    assert_ok(simulation_run(machine));
}

static void assert_holds(const struct buffer *text, const char *part)
{
    if (!strstr(buffer_string(text), part))
        fail_msg("expected '%s' in:\n%s", part, buffer_string(text));
}

TEST(text_marks_estimates_and_gaps)
{
    CLEANUP(simulation_deinit) struct simulation machine;
    count_on_hybrid(&machine);
    CLEANUP(page_deinit) struct page page = {0};
    stat_draw(&page, &(struct stat_result){"a\033b", &machine.plan, &machine.counts});
    assert_holds(&page.text, "Counts for a\\x1bb\n");
    assert_holds(&page.text, "    ~3,000,000,000  cycles         ~3.00 GHz  (scaled from 75.0% of the time)\n"
                             "    ~2,000,000,000    on cpu_core  ~4.00 GHz  (scaled from 50.0% of the time)\n"
                             "     1,000,000,000    on cpu_atom  2.00 GHz\n"
                             "       not counted  instructions   it never had a turn");
    assert_holds(&page.text, "     1,250,000,000    on cpu_atom  1.25 a cycle\n");
    assert_holds(&page.text, "\n   55.0%  back end ");
    assert_holds(&page.text, "\n>    40.0%  memory            Pack the hot fields");
    assert_holds(&page.text, "\nTop-down on cpu_atom: it never had a turn");
    assert_null(strstr(buffer_string(&page.text), "topdown-"));
}

TEST(an_interval_has_level_one_on_a_line)
{
    CLEANUP(simulation_deinit) struct simulation machine;
    count_on_hybrid(&machine);
    CLEANUP(page_deinit) struct page page = {0};
    stat_draw(&page, &(struct stat_result){"a", &machine.plan, &machine.counts, 2 * SECOND_NS});
    assert_holds(&page.text,
                 "\n     2.000  Top-down on cpu_core: 15.0% front end, 10.0% bad speculation, 55.0% back end, "
                 "20.0% retiring\n");
}

TEST(json_has_null_for_a_gap)
{
    CLEANUP(simulation_deinit) struct simulation machine;
    count_on_hybrid(&machine);
    CLEANUP(buffer_deinit) struct buffer json = {0};
    stat_write_json(&json, &(struct stat_result){"a", &machine.plan, &machine.counts}, true);
    assert_holds(&json, "\"cores\": [{\"core\": \"cpu_core\", \"count\": 2000000000, \"scaled\": true, "
                        "\"enabled_ns\": 500000000, \"running_ns\": 250000000, \"rates\": {\"ghz\": 4}}");
    assert_holds(&json, "\"core\": null, \"count\": null, \"not_counted\": \"it never had a turn");
    assert_holds(&json, "\"largest\": \"memory_bound\"");
    assert_holds(&json, "{\"name\": \"memory_bound\", \"level\": 2, \"share\": 0.4, \"advice\": \"Pack");
    assert_holds(&json, "\"largest\": null, \"categories\": []");
    assert_ptr_equal(strchr(buffer_string(&json), '\n'), json.bytes + json.length - 1);
}

RUN_TESTS(cmocka_unit_test(text_marks_estimates_and_gaps), cmocka_unit_test(an_interval_has_level_one_on_a_line),
          cmocka_unit_test(json_has_null_for_a_gap))
