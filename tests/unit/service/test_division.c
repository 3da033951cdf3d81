#include <stdio.h>

#include "analysis/view.h"
#include "service/agent/bare_name.h"
#include "service/agent/division.h"
#include "wait_story.h"

#define PERIOD CLEANUP(profile_destroy_pointer) struct profile
#define ROSTER CLEANUP(roster_deinit) struct roster
#define FROM_NS (60 * SECOND_NS) /* where the period lies in the recording */

static void assign(struct roster *roster, uint32_t pid, double ms, const char *service)
{
    CLEANUP(label_set_deinit) struct label_set labels = {0};
    assert_ok(label_set_put(&labels, text_of("s"), text_of(service)));
    assert_ok(roster_assign(roster, pid, FROM_NS + story_ns(ms), *service ? &labels : NULL));
}

/* A sample of 1 ms. */
static void tick(struct profile *period, uint32_t pid, const char *comm, double ms, const char *stack)
{
    struct profile_sample sample = {story_ns(ms), MILLISECOND_NS, story_stack(period, stack),
                                    .metric = story_metric(period, METRIC_CPU)};
    struct profile_thread thread = {pid, pid, story_string(period, "app"), story_string(period, comm)};
    assert_ok(profile_intern_thread(period, thread, &sample.thread));
    assert_ok(profile_add_sample(period, sample));
}

static void describe_stack(struct buffer *text, const struct view *view, uint32_t stack)
{
    uint32_t path[16];
    size_t depth = 0;
    for (; stack; stack = view->stacks.items[stack].caller)
        path[depth++] = view->stacks.items[stack].frame;
    for (char before = ' '; depth; before = ';')
        buffer_printf(text, "%c%s", before, view->frames.items[path[--depth]].name.bytes);
}

/* A line for each series: its labels and metric, and each stack with its milliseconds and its count of samples. */
static void expect_series(const struct profile *period, const struct roster *roster, struct config_profiler profiler,
                          const char *expected)
{
    CLEANUP(division_deinit) struct division division = {period, FROM_NS, &profiler};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    assert_ok(division_assign(&division, roster));
    for (size_t series = 0; series < division.series.count; series++) {
        CLEANUP(label_set_deinit) struct label_set labels = {0};
        CLEANUP(view_destroy_pointer) struct view *view = NULL;
        PERIOD *profile = NULL;
        assert_ok(division_labels(&division, series, &labels));
        assert_ok(division_extract(&division, series, &profile));
        assert_int_equal(profile->metrics.count, 1);
        assert_int_equal(profile->info.start_unix_ns, period->info.start_unix_ns);
        assert_int_equal(profile->info.duration_ns, period->info.duration_ns);
        assert_ok(view_create(profile, &(struct selection){0}, &view));
        label_set_describe(&text, &labels);
        buffer_printf(&text, " %s:", view->metric);
        for (size_t row = profile->samples.count; row-- > 0;) {
            const struct profile_sample *sample = &profile->samples.items[row];
            describe_stack(&text, view, view->sample_stacks[row]);
            buffer_printf(&text, " %g/%d", sample->weight / MILLISECOND_NS, (int)profile_sample_count(sample));
        }
        buffer_printf(&text, "\n");
    }
    assert_string_equal(buffer_string(&text), expected);
}

TEST(processes_with_equal_labels_share_a_profile_and_others_are_left_out)
{
    PERIOD *period = story_begin();
    ROSTER roster = {0};
    assign(&roster, 1, 0, "web");
    assign(&roster, 2, 0, "web");
    assign(&roster, 3, 0, "db");
    for (uint32_t pid = 1; pid <= 4; pid++)
        tick(period, pid, "app", pid, "main;work");
    tick(period, 3, "app", 9, "main;rest");
    expect_series(period, &roster, (struct config_profiler){0},
                  "{s=\"web\"} cpu: main;work 2/2\n"
                  "{s=\"db\"} cpu: main;work 1/1 main;rest 1/1\n");
}

TEST(a_sample_has_the_labels_of_its_time)
{
    PERIOD *period = story_begin();
    ROSTER roster = {0};
    assign(&roster, 1, 10, "shell");
    assign(&roster, 1, 20, "redis");
    assign(&roster, 1, 30, "");
    tick(period, 1, "app", 9, "before");
    tick(period, 1, "app", 10, "parse");
    tick(period, 1, "app", 20, "serve");
    tick(period, 1, "app", 30, "after");
    expect_series(period, &roster, (struct config_profiler){0},
                  "{s=\"shell\"} cpu: parse 1/1\n"
                  "{s=\"redis\"} cpu: serve 1/1\n");
}

TEST(a_wait_is_divided_where_the_labels_change_and_keeps_its_true_weight)
{
    PERIOD *period = story_begin();
    ROSTER roster = {0};
    assign(&roster, STORY_PID, 100, "old");
    assign(&roster, STORY_PID, 400, "new");
    assign(&roster, STORY_PID, 900, "");
    WAIT(period, STORY_PID, "main;nap", CAUSE_SLEEP, 0, 1000);
    WAIT(period, STORY_PID + 1, "main;peek", CAUSE_POLL, 500, 501, .stands_for = 7);
    story_blame(period, STORY_PID, "main;unlock", 0, 500, 50);
    tick(period, STORY_PID, "app", 500, "main");
    expect_series(period, &roster, (struct config_profiler){.waits = true},
                  "{s=\"old\"} wait: main;nap;[wait:sleep] 300/1\n"
                  "{s=\"new\"} wait: main;nap;[wait:sleep] 500/1 main;peek;[wait:poll] 7/1\n"
                  "{s=\"new\"} cpu: main 1/1\n");
    expect_series(period, &roster, (struct config_profiler){0}, "{s=\"new\"} cpu: main 1/1\n");
}

TEST(kernel_frames_can_go_without_their_time)
{
    PERIOD *period = story_begin();
    ROSTER roster = {0};
    assign(&roster, 1, 0, "a");
    tick(period, 1, "app", 1, "main;read;vfs_read_[k]");
    tick(period, 1, "app", 2, "main;read");
    tick(period, 1, "app", 3, "kthread_[k];flush_[k]");
    expect_series(period, &roster, (struct config_profiler){0}, "{s=\"a\"} cpu: main;read 2/2 [kernel] 1/1\n");
    expect_series(period, &roster, (struct config_profiler){.kernel_frames = true},
                  "{s=\"a\"} cpu: main;read;vfs_read_[k] 1/1 main;read 1/1 kthread_[k];flush_[k] 1/1\n");
}

TEST(pid_and_comm_are_labels_or_a_frame_on_request)
{
    PERIOD *period = story_begin();
    ROSTER roster = {0};
    assign(&roster, 1, 0, "a");
    assign(&roster, 2, 0, "a");
    tick(period, 1, "io", 1, "main");
    tick(period, 1, "gc", 2, "main");
    tick(period, 2, "io", 3, "main");
    expect_series(period, &roster, (struct config_profiler){.pid_label = true},
                  "{pid=\"1\", s=\"a\"} cpu: main 2/2\n"
                  "{pid=\"2\", s=\"a\"} cpu: main 1/1\n");
    expect_series(period, &roster, (struct config_profiler){.comm = COMM_AS_LABEL},
                  "{comm=\"io\", s=\"a\"} cpu: main 2/2\n"
                  "{comm=\"gc\", s=\"a\"} cpu: main 1/1\n");
    expect_series(period, &roster, (struct config_profiler){.comm = COMM_AS_FRAME},
                  "{s=\"a\"} cpu: gc;main 1/1 io;main 2/2\n");
}

TEST(a_series_holds_nothing_of_the_others)
{
    enum {
        SERVICES = 1000
    };
    PERIOD *period = story_begin();
    ROSTER roster = {0};
    char name[32];
    for (uint32_t pid = 1; pid <= SERVICES; pid++) {
        snprintf(name, sizeof(name), "main;f%u", pid);
        assign(&roster, pid, 0, name);
        tick(period, pid, "app", 1, name);
    }
    CLEANUP(division_deinit) struct division division = {period, FROM_NS, &(struct config_profiler){0}};
    assert_ok(division_assign(&division, &roster));
    assert_int_equal(division.series.count, SERVICES);
    for (uint32_t series = 0; series < SERVICES; series++) {
        PERIOD *profile = NULL;
        assert_ok(division_extract(&division, series, &profile));
        assert_int_equal(profile->stacks.count, 3);
        assert_int_equal(profile->symbols.count, 2);
        snprintf(name, sizeof(name), "f%u", series + 1);
        assert_string_equal(profile_string(profile, profile->symbols.items[1].name), name);
    }
}

TEST(bare_names_lose_template_arguments_and_nothing_else)
{
    static const char *const cases[][2] = {
        {"ns::Box<int>::put", "ns::Box::put"},
        {"std::map<int, std::less<int> >::find<(1>2)>", "std::map::find"},
        {"Box<int>::operator<", "Box::operator<"},
        {"std::operator<< <char>", "std::operator<<"},
        {"Box<int>::operator<=>", "Box::operator<=>"},
        {"Box<int>::operator()<long>", "Box::operator()"},
        {"<Vec<fn() -> u8> as Drop>::drop", "<Vec as Drop>::drop"},
        {"cut<short", "cut<short"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        CLEANUP(buffer_deinit) struct buffer bare = {0};
        append_bare_name(&bare, cases[i][0]);
        assert_string_equal(buffer_string(&bare), cases[i][1]);
    }
}

RUN_TESTS(cmocka_unit_test(bare_names_lose_template_arguments_and_nothing_else),
          cmocka_unit_test(processes_with_equal_labels_share_a_profile_and_others_are_left_out),
          cmocka_unit_test(a_sample_has_the_labels_of_its_time),
          cmocka_unit_test(a_wait_is_divided_where_the_labels_change_and_keeps_its_true_weight),
          cmocka_unit_test(kernel_frames_can_go_without_their_time),
          cmocka_unit_test(pid_and_comm_are_labels_or_a_frame_on_request),
          cmocka_unit_test(a_series_holds_nothing_of_the_others))
