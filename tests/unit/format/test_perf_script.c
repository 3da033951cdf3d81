#include <inttypes.h>

#include "analysis/summary.h"
#include "as_folded.h"
#include "format/dwell.h"
#include "format/sample_sums.h"

#define HEADING "app  4100  5.000001:          7 cycles: \n"
#define LEAF "\t          4005d0 leaf+0x1c (/bin/app)\n"
#define MAIN "\t          400600 main+0x2 (/bin/app)\n"

static struct profile *read_ok(const char *text)
{
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    struct profile *profile = NULL;
    CLEANUP(error_free_pointer) struct error *error = read_text(text_of(text), &warnings, &profile);
    if (error || warnings.count)
        fail_msg("%s, in:\n%s", error ? error->message : warnings.messages[0], text);
    return profile;
}

enum field {
    NAME = 1 << 0,
    PID = 1 << 1,
    TID = 1 << 2,
    CPU = 1 << 3,
    MISC = 1 << 4,
    DAY = 1 << 5,
    TIME = 1 << 6,
    PERIOD = 1 << 7,
    EVENT = 1 << 8,
    DATA = 1 << 9,
    CHAIN = 1 << 10,
    BINARY = 1 << 11,
    REGISTERS = 1 << 12,
    ALL_FIELDS = (1 << 13) - 1
};

/* With perf's widths. */
static void append_sample(struct buffer *text, unsigned fields, const char *name, uint32_t tid, uint64_t period)
{
    if (fields & NAME)
        buffer_printf(text, "%*s ", fields & CHAIN ? 0 : 16, name);
    if (fields & PID && fields & TID)
        buffer_printf(text, "%5d/%-5" PRIu32 " ", 3, tid);
    else if (fields & (PID | TID))
        buffer_printf(text, "%5" PRIu32 " ", tid);
    buffer_printf(text, "%s%s%s%s", fields & CPU ? "[012] " : "", fields & MISC ? "U     " : "",
                  fields & DAY ? "2026-01-05 10:00:00.123456 " : "", fields & TIME ? "    5.000001: " : "");
    if (fields & PERIOD)
        buffer_printf(text, "%10" PRIu64 " ", period);
    buffer_printf(text, "%s%s", fields & EVENT ? "cpu/mem-loads,ldlat=30/P: " : "",
                  fields & DATA ? "    7ffd00001000 buffer+0x8 (/bin/app)        68100142 |OP LOAD|LVL L1 hit" : "");
    buffer_printf(text, "%s%16x ns::add<int (*)(), 2>+0x1c%s%s%s\n", fields & CHAIN ? "\n\t" : " ", 0x4005d0,
                  fields & BINARY ? " (/my bin/app (deleted))" : "", fields & CHAIN ? "\n" : "",
                  fields & REGISTERS ? " ABI:2    AX:0x0    BX:0xd " : "");
}

TEST(any_choice_of_fields_gives_the_same_sample)
{
    static const char *const names[] = {"app",
                                        "dd",
                                        "pool 12",
                                        "kworker/u16:12",
                                        "tmux: server",
                                        "C2 CompilerThre",
                                        "1234 x",
                                        "GC Thread#0",
                                        "thread-7",
                                        "[brackets]",
                                        "K"};
    static const uint32_t tids[] = {7, 4100, 12345, 4194303};
    static const uint64_t periods[] = {1, 250000, 98765432101};
    uint64_t seed = 1;
    for (int round = 0; round < 4000; round++) {
        unsigned fields = (unsigned)random_below(&seed, ALL_FIELDS + 1);
        const char *name = names[random_below(&seed, ARRAY_SIZE(names))];
        uint32_t tid = tids[random_below(&seed, ARRAY_SIZE(tids))];
        uint64_t period = periods[random_below(&seed, ARRAY_SIZE(periods))];
        /* Without an id, a name that looks like another field cannot be told from it. */
        if (!(fields & (PID | TID)))
            name = "app";
        CLEANUP(buffer_deinit) struct buffer text = {0};
        append_sample(&text, fields, name, tid, period);
        append_sample(&text, fields, name, tid, period);

        CLEANUP(profile_destroy_pointer) struct profile *profile = read_ok(buffer_string(&text));
        const struct profile_sample *sample = &profile->samples.items[profile->samples.count - 1];
        const struct profile_thread *thread = &profile->threads.items[sample->thread];
        const struct profile_stack *stack = &profile->stacks.items[sample->stack];
        const char *metric = fields & EVENT ? "cpu/mem-loads,ldlat=30/P" : fields & PERIOD ? "period" : "samples";
        bool is_right = profile->samples.count == 2 && sample->weight == (fields & PERIOD ? (double)period : 1) &&
                        thread->tid == (fields & (PID | TID) ? tid : 0) && profile_find_metric(profile, metric) == 0 &&
                        strcmp(profile_string(profile, thread->thread_name), fields & NAME ? name : "") == 0 &&
                        profile->info.has_times == !!(fields & TIME) && sample->stack && !stack->caller &&
                        strcmp(profile_string(profile, profile->symbols.items[0].name), "ns::add<int (*)(), 2>") == 0;
        if (!is_right)
            fail_msg("misread:\n%s", buffer_string(&text));
    }
}

TEST(blanks_do_not_matter)
{
    static const char *const texts[] = {
        HEADING LEAF MAIN "\n" HEADING MAIN "\n",
        HEADING LEAF MAIN HEADING "\t          400600 main+0x2 (/bin/app)",
        "\n" HEADING "\n" LEAF "\n" MAIN "\n\n\n" HEADING "\n" MAIN,
        ("app 12 5.000001: 7 cycles:\r\n  4005d0 leaf (/bin/app)\r\n  400600 main (/bin/app)\r\n\r\n"
         "app 12 5.000002: 7 cycles: 400600 main (/bin/app)\r\n"),
    };
    for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
        assert_becomes(text_of(texts[i]), "app;main 7\napp;main;leaf 7\n", NULL);
}

TEST(names_frames_as_dwell_does)
{
    static const char *const cases[][2] = {
        {"ffffffff81000010 vfs_read+0x10 ([kernel.kallsyms])", "vfs_read_[k]"},
        {"3d6b4c vfs_read (/lib/modules/4.1.0/build/vmlinux)", "vfs_read_[k]"},
        {"ffffffffc0000010 ext4_map ([ext4])", "ext4_map_[k]"},
        {"ffffffff81000010 [unknown] ([kernel.kallsyms])", "[kernel+0xffffffff81000010]_[k]"},
        {"d44a2 [unknown] (/lib/libstdc++.so.6)", "[libstdc++.so.6+0xd44a2]"},
        {"7f00000d44a2 [unknown] (/lib/libstdc++.so.6)", "[libstdc++.so.6]"},
        {"ffffffffffffffff [unknown] ([unknown])", "[unknown]"},
        {"10 _ZN2ns3runEv+0x1 (/a+0x10)", "ns::run"},
        {"10 A::operator+(int) const+0x1 (/a)", "A::operator+"},
        {"10 (anonymous namespace)::F<void (int)>::operator() (/a)",
         "(anonymous namespace)::F<void (int)>::operator()"},
        {"10 F::operator()(char const*) (/a)", "F::operator()"},
        {"10 go/build.(*Context).Import+0x1 (/a)", "go/build.(*Context).Import"},
        {"10 write@@GLIBC_2.2.5+0x1 (/a)", "write"},
        {"10 write@plt+0x1 (/a)", "write@plt"},
        {"10 RegExp:[a)]+ @x (f.js:1) (/tmp/perf-7.map)", "RegExp:[a)]+ @x (f.js:1)"},
        {"10 La/Outer;::run->La/Inner;::step+0x0 (/tmp/perf-7.map)", "a/Outer::run;a/Inner::step"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(buffer_deinit) struct buffer text = {0}, expected = {0};
        buffer_printf(&text, HEADING "\t%s\n\n", cases[i][0]);
        buffer_printf(&expected, "app;%s 7\n", cases[i][1]);
        assert_becomes(buffer_text(&text), buffer_string(&expected), NULL);
    }
}

TEST(inlined_frames_and_lines_share_a_location)
{
    CLEANUP(profile_destroy_pointer)
    struct profile *profile = read_ok(HEADING "\t            12fd step+0x13\n  my step.h:6 (inlined)\n"
                                              "\t            12fd run+0x13 (/bin/app)\n  app.c:7\n"
                                              "\t            1400 main+0x2 (/bin/app)\n  app[1400]\n\n");
    const struct profile_stack *stack = &profile->stacks.items[profile->samples.items[0].stack];
    const struct profile_location *location = &profile->locations.items[stack->location];
    const struct profile_symbol *symbols = &profile->symbols.items[location->first_symbol];
    assert_int_equal(location->symbol_count, 2);
    assert_string_equal(profile_string(profile, symbols[0].name), "run");
    assert_int_equal(symbols[0].line, 7);
    assert_string_equal(profile_string(profile, symbols[1].file), "my step.h");
    assert_int_equal(profile->stacks.items[stack->caller].caller, 0);
}

TEST(a_process_is_named_after_its_main_thread)
{
    assert_becomes(LITERAL("worker 1     7/8     5.000001: cs: \n" LEAF "\napp     7/7     5.000002: cs: \n" MAIN),
                   "app;leaf 1\napp;main 1\n", NULL);
}

TEST(each_event_is_a_metric_and_a_payload_is_no_frame)
{
    CLEANUP(profile_destroy_pointer)
    struct profile *profile = read_ok("             app     7 [000]     5.000001: a:b: NR 0 ffff888812345678 is 12\n"
                                      "             app     7 [000]     5.000002:       1000 cpu-clock:u: \n"
                                      "             app     7 [000]     5.000003:       1000 task-clock: \n");
    assert_int_equal(profile->stacks.count, 1);
    assert_int_equal(profile_find_metric(profile, "a:b"), 0);
    assert_int_equal(profile_find_metric(profile, "cpu"), 1);
    assert_int_equal(profile_find_metric(profile, "task-clock"), 2);
    assert_int_equal(profile->metrics.items[2].unit, UNIT_NANOSECONDS);
    assert_int_equal(profile->info.duration_ns, 2000);
}

TEST(switches_become_waits_and_losses_are_counted)
{
    CLEANUP(profile_destroy_pointer)
    struct profile *profile =
        read_ok("# os release : 6.1.0\nperf     0     0.000000: PERF_RECORD_COMM: perf:7/7\n"
                "app     7     5.000000: PERF_RECORD_SWITCH OUT preempt\n"
                "app     7     5.000010: PERF_RECORD_SWITCH IN         \nPERF_RECORD_FINISHED_ROUND\n"
                "app     7     5.000020: sched:sched_switch: prev_comm=app\n" MAIN "\n"
                "app     7     5.000021: PERF_RECORD_SWITCH OUT        \n"
                "app     7     5.000121: PERF_RECORD_SWITCH IN         \n"
                "app     7     5.000130: PERF_RECORD_LOST lost 12\n");
    assert_int_equal(profile->info.counters[COUNTER_LOST_SAMPLES], 12);
    assert_string_equal(profile_string(profile, profile->info.kernel_release), "6.1.0");
    assert_int_equal(profile_find_metric(profile, METRIC_WAIT), 1);
    assert_int_equal(profile->samples.count, 3);

    const struct profile_sample *samples = profile->samples.items;
    enum wait_cause cause = CAUSE_COUNT;
    assert_true(profile_stack_waits(profile, samples[1].stack, &cause) && cause == CAUSE_CPU);
    assert_true(samples[1].weight == 10000 && samples[2].weight == 100000 && samples[2].time_ns == 21000);
    assert_int_equal(profile->stacks.items[samples[2].stack].caller, samples[0].stack);
}

TEST(damage_is_reported_and_joins_no_stacks)
{
    assert_becomes(LITERAL(HEADING LEAF "BFD: bad DWARF\n" MAIN), "app;main;leaf 7\n", ":3: skipped a line");
    assert_becomes(LITERAL(HEADING MAIN "\napp  4100  5.0@@\n" LEAF MAIN "\n" HEADING MAIN), "app;main 14\n",
                   ":4: skipped a line");
    assert_becomes(LITERAL(LEAF MAIN "\n" HEADING MAIN), "app;main 7\n", ":1: skipped a stack that has no heading");
    assert_becomes(LITERAL(HEADING LEAF "\t          400600 ma"), "app;[truncated];leaf 7\n", "middle of a stack");
    assert_becomes(LITERAL(HEADING LEAF "\t      "), "app;[truncated];leaf 7\n", "middle of a stack");
    assert_becomes(LITERAL(HEADING MAIN "\napp  4100  5.000002:      12"), "app;main 7\n", "middle of a sample");
    assert_refused(LITERAL("# ========\n# captured on    : today\n"), "holds no samples");
}

TEST(folded_stacks_and_logs_are_not_taken_for_it)
{
    assert_unchanged("a;b 1234567890123456\n");
    assert_becomes(LITERAL("\tdead 1\n\tbeef (x) 2\n"), "beef (x) 2\ndead 1\n", NULL);
    assert_refused(LITERAL("[    5.000001] usb 1-1: new device\n12:00:00.000001: started\n"), "not a profile");
}

TEST(many_samples_are_summed_and_still_counted)
{
    const uint64_t count = SAMPLE_SUMS_MAX_SINGLE + 2;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, HEADING LEAF);
    for (uint64_t i = 1; i < count; i++)
        buffer_printf(&text, "app 1 5.000001: 7 cycles:\n");
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL, *saved = NULL;
    assert_ok(read_text(buffer_text(&text), &warnings, &profile));
    assert_non_null(strstr(warnings.messages[0], "without their times"));
    assert_false(profile->info.has_times);
    assert_int_equal(profile->samples.count, 2);

    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    CLEANUP(memory_file_deinit) struct memory_file file = memory_file_of(text_of(""));
    assert_ok(view_create(profile, &(struct selection){0}, &view));
    assert_true(view->samples == count && view->total == 7.0 * (double)count);
    assert_ok(dwell_format.write(view, &(struct format_output){.fd = file.fd, .path = file.path}));
    assert_ok(format_read(file.path, NULL, &warnings, &saved));
    CLEANUP(summary_deinit) struct summary summary = {0};
    assert_ok(summary_init(&summary, saved));
    assert_int_equal(summary.samples, count);
}

RUN_TESTS(cmocka_unit_test(any_choice_of_fields_gives_the_same_sample), cmocka_unit_test(blanks_do_not_matter),
          cmocka_unit_test(names_frames_as_dwell_does), cmocka_unit_test(inlined_frames_and_lines_share_a_location),
          cmocka_unit_test(a_process_is_named_after_its_main_thread),
          cmocka_unit_test(each_event_is_a_metric_and_a_payload_is_no_frame),
          cmocka_unit_test(switches_become_waits_and_losses_are_counted),
          cmocka_unit_test(damage_is_reported_and_joins_no_stacks),
          cmocka_unit_test(folded_stacks_and_logs_are_not_taken_for_it),
          cmocka_unit_test(many_samples_are_summed_and_still_counted))
