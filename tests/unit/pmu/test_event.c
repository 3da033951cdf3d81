/* What perf cannot vouch for. tests/e2e/test_list.py compares the attributes with perf's. */
#include "machines.h"

static const struct perf_event_attr *attributes_of(struct bench *bench, const char *text)
{
    return &parse(bench, text)->counters.items[0].attributes;
}

TEST(a_list_is_cut_at_its_outer_commas)
{
    static const char *const items[] = {"wall",           "cpu/event=1,umask=2/u",   "{a,cpu/x,y/}:u",
                                        "mem:0x10/8:w",   "{mem:0x10/8,mem:0x20/4}", "mem:16/8/name=a,period=2/",
                                        "cs/name='a/,}'/"};
    for (size_t i = 0; i < ARRAY_SIZE(items); i++) {
        char list[128];
        snprintf(list, sizeof(list), "%s,msr/tsc/", items[i]);
        assert_int_equal(pmu_item_length(text_of(list)), strlen(items[i]));
    }
}

TEST(names_keep_their_modifiers)
{
    BENCH(bench, SERVER);
    const struct pmu_event *events =
        parse(&bench, " {cycles,\r\n cs:ku ,cpu/event=1/,cpu/event=2,name='a,b'/}:uSW, faults");
    assert_string_equal(events[0].name, "cycles:uSW");
    assert_string_equal(events[1].name, "cs:kuSW");
    assert_string_equal(events[2].name, "cpu/event=1/uSW");
    assert_string_equal(events[3].name, "a,b");
    assert_true(events[0].samples_group && events[0].names_levels && bench.events.groups.items[0].is_weak);
    assert_int_equal(bench.events.groups.count, 2);
}

TEST(terms_override_an_alias_and_set_the_rate)
{
    BENCH(bench, SERVER, "cpu/events/open=event=1,umask=?");
    assert_int_equal(attributes_of(&bench, "cpu/ldlat=30,mem-loads/")->config1, 30);
    assert_int_equal(attributes_of(&bench, "MEM-LOADS/ldlat=8/")->config1, 8);
    assert_int_equal(attributes_of(&bench, "cpu/event=mem-loads/")->config, 0x1cd);
    assert_int_equal(attributes_of(&bench, "open/umask=2/")->config, 0x201);
    assert_error(try_parsing(&bench, "open"), "needs a value for umask");
    assert_int_equal(attributes_of(&bench, "cycles/period=0x10/")->sample_period, 16);
    assert_false(attributes_of(&bench, "cycles/period=16/")->freq);
    assert_true(attributes_of(&bench, "cycles/freq=99/")->freq);
    assert_int_equal(attributes_of(&bench, "cycles:P")->precise_ip, 3);
}

TEST(the_boxes_of_one_family_are_added_up)
{
    BENCH(bench, SERVER, "power/type=30", "power/cpumask=0", "power/events/level=config=2",
          "power/events/level.per-pkg=1", "power/events/level.snapshot=1");
    const struct pmu_event *event = parse(&bench, "imc/reads/");
    assert_int_equal(event->counters.count, 2);
    assert_string_equal(event->counters.items[0].pmu.name, "uncore_imc_2");
    assert_true(event->counters.items[1].pmu.is_machine_wide && cpu_mask_has(&event->counters.items[1].pmu.cpus, 28));
    assert_true(event->scale == 0x1p-14 && !event->per_package);
    assert_string_equal(event->unit, "MiB");
    assert_int_equal(parse(&bench, "uncore_imc_*/reads/")->counters.count, 3);
    assert_error(try_parsing(&bench, "reads"), "both uncore_imc and uncore_imc_free have it");
    assert_int_equal(parse(&bench, "{imc/reads/,imc/ticks/}")[1].counters.count, 2);
    assert_error(try_parsing(&bench, "{imc/reads/,cs}"), "cs cannot be in a group with imc/reads/");
    event = parse(&bench, "level");
    assert_true(event->per_package && event->is_snapshot);
}

TEST(a_hybrid_group_is_one_for_each_kind_of_core)
{
    BENCH(bench, HYBRID);
    const struct pmu_event *events = parse(&bench, "{faults,instructions,r1a8}");
    for (size_t i = 0; i < 3; i++) {
        assert_int_equal(events[i].counters.count, 2);
        assert_int_equal(cpu_mask_next(&events[i].counters.items[0].pmu.cpus, -1), 0);
        assert_int_equal(cpu_mask_next(&events[i].counters.items[1].pmu.cpus, -1), 8);
        assert_false(events[i].is_partial);
    }
    assert_int_equal(events[1].counters.items[1].attributes.config, 10ULL << 32 | PERF_COUNT_HW_INSTRUCTIONS);
    assert_int_equal(events[2].counters.items[1].attributes.type, 10);
    assert_int_equal(attributes_of(&bench, "LLC-loads:u")->config, 4ULL << 32 | PERF_COUNT_HW_CACHE_LL);
    assert_true(attributes_of(&bench, "LLC-loads:u")->exclude_kernel);
    assert_int_equal(parse(&bench, "faults")->counters.count, 1);
    assert_int_equal(parse(&bench, "cpu/event=0x3c/")->counters.count, 2);

    events = parse(&bench, "{cycles,cpu_atom/LLC-loads/,cs}");
    for (size_t i = 0; i < 3; i++) {
        assert_true(events[i].is_partial && events[i].counters.count == 1);
        assert_true(cpu_mask_has(&events[i].counters.items[0].pmu.cpus, 8));
    }
    assert_error(try_parsing(&bench, "{slots,cpu_atom/cycles/}"), "counted by different PMUs");
}

TEST(cores_that_are_offline_are_left_out)
{
    BENCH(bench, HYBRID, "cpu_core/cpus=");
    assert_int_equal(parse(&bench, "cycles")->counters.count, 1);
    assert_int_equal(attributes_of(&bench, "cycles")->config, 10ULL << 32);
}

TEST(both_clusters_of_arm_are_counted)
{
    BENCH(bench, BIG_LITTLE);
    assert_int_equal(parse(&bench, "cycles")->counters.items[1].attributes.config, 9ULL << 32);
    assert_int_equal(parse(&bench, "inst_retired")->counters.items[1].attributes.type, 9);
    assert_true(parse(&bench, "armv8_cortex_a76/inst_retired/")->is_partial);
    bench.cpu.vendor = CPU_ARM;
    assert_int_equal(attributes_of(&bench, "mem:0x1000:x")->bp_len, 4);
}

static struct error *find_two(const char *pattern, struct pmu_tracepoints *found)
{
    TRY_ALLOC(!strchr(pattern, '*') || (VECTOR_PUSH(&found->points, (struct pmu_tracepoint){"irq:entry", 5}) &&
                                        VECTOR_PUSH(&found->points, (struct pmu_tracepoint){"irq:exit", 6})));
    return NULL;
}

TEST(a_glob_gives_each_tracepoint)
{
    BENCH(bench, VIRTUAL);
    bench.machine.find_tracepoints = find_two;
    assert_string_equal(parse(&bench, "irq:*:k")->name, "irq:entry:k");
    assert_int_equal(bench.events.groups.count, 2);
    assert_int_equal(parse(&bench, "{cs,irq:*}")[2].counters.items[0].attributes.config, 6);
    assert_error(try_parsing(&bench, "irq:exti"), "did you mean 'irq:exit'?");
}

TEST(mistakes_are_named)
{
    BENCH(bench, SERVER, "cpu/format/wide=config3:0-7", "cpu/events/odd=event=1", "cpu/events/odd.scale=much");
    static const char *const cases[][2] = {
        {"cs,cylces", "cylces: there is no such event; did you mean 'cycles'?"},
        {"llc-load-mises", "did you mean 'LLC-load-misses'?"},
        {"mem-laods", "did you mean 'mem-loads'?"},
        {"cpu/evnet=1/", "did you mean 'event'?"},
        {"cpu/zzzzzz/", "its terms are edge, event, "},
        {"mrs/tsc/", "did you mean 'msr'?"},
        {"cpu_atom/cycles/", "there is no PMU 'cpu_atom' here, only cpu"},
        {"cpu/umask=0x100/", "umask is at most 0xff"},
        {"cpu/event=x/", "takes a number"},
        {"cpu/config=0x10000000000000000/", "takes a number"},
        {"cpu/slots,mem-loads/", "cannot be joined"},
        {"cpu/event=1", "closing '/'"},
        {"cpu/wide=1/", "cpu/format/wide in sysfs reads 'config3:0-7'"},
        {"odd", "cpu/events/odd in sysfs: its scale reads 'much'"},
        {"cycles/edge/", "a generic event has no field edge"},
        {"cycles/call-graph=dwarf/", "leave call-graph out"},
        {"cycles/branch_type=any/", "-b or -j"},
        {"duration_time", "always shows the elapsed time"},
        {"tma_retiring", "--topdown"},
        {"cycles/period=0/", "from 1 to"},
        {"cycles:x", "'x' is not a modifier"},
        {"cycles:uu", "given twice"},
        {"{cycles:pp}:pp", "highest precision"},
        {"{cycles", "closing '}'"},
        {"{cycles}u", "only modifiers may follow"},
        {"{cs,{cycles}}", "one pair"},
        {"cs,,faults", "missing"},
        {"", "missing"},
        {"cs\033", "control character"},
        {"mem:main", "mem:ADDRESS"},
        {"mem:8/16", "from 1 to 8 bytes"},
        {"mem:8:rr", "r, w, rw or x"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        assert_error(try_parsing(&bench, cases[i][0]), cases[i][1]);
        assert_int_equal(bench.events.groups.count, 0);
    }
}

RUN_TESTS(cmocka_unit_test(a_list_is_cut_at_its_outer_commas), cmocka_unit_test(names_keep_their_modifiers),
          cmocka_unit_test(terms_override_an_alias_and_set_the_rate),
          cmocka_unit_test(the_boxes_of_one_family_are_added_up),
          cmocka_unit_test(a_hybrid_group_is_one_for_each_kind_of_core),
          cmocka_unit_test(cores_that_are_offline_are_left_out), cmocka_unit_test(both_clusters_of_arm_are_counted),
          cmocka_unit_test(a_glob_gives_each_tracepoint), cmocka_unit_test(mistakes_are_named))
