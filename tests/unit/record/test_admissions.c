#include <stdio.h>

#include "../unit.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "record/admissions.h"

/* No process has these ids, so /proc says that each has gone. */
enum {
    PARENT = PID_LIMIT - 2,
    CHILD = PID_LIMIT - 1,
};

#define START_NS (100 * SECOND_NS)

struct rig {
    struct admissions admissions;
    uint32_t followed[PID_LIMIT / 32];
    struct buffer log;
};

static struct error *choose(void *context, const struct candidate *candidate, bool *wanted_ret)
{
    const char *executable = candidate->executable ? candidate->executable : "?";
    buffer_printf(&((struct rig *)context)->log, "%s%s@%ju ", executable, candidate->is_fork ? "(fork)" : "",
                  (uintmax_t)(candidate->time_ns / MILLISECOND_NS));
    *wanted_ret = strcmp(executable, "wanted") == 0;
    return NULL;
}

static void note_exit(void *context, uint32_t pid, uint64_t time_ns)
{
    (void)time_ns;
    buffer_printf(&((struct rig *)context)->log, "exit:%s ", pid == PARENT ? "parent" : "child");
}

static struct rig *rig_create(void)
{
    struct rig *rig = calloc(1, sizeof(*rig));
    if (!rig)
        abort();
    rig->admissions = (struct admissions){{choose, note_exit, rig}, rig->followed, START_NS};
    return rig;
}

static void rig_destroy(struct rig *rig)
{
    admissions_deinit(&rig->admissions);
    buffer_deinit(&rig->log);
    free(rig);
}
DEFINE_CLEANUP(struct rig, rig_destroy)

static bool send_event(struct rig *rig, uint32_t pid, uint64_t ms, struct event event)
{
    event.pid = event.tid = pid;
    event.time_ns = START_NS + ms * MILLISECOND_NS;
    bool passes;
    assert_ok(admissions_filter(&rig->admissions, &event, &passes));
    return passes;
}

static void run(struct rig *rig, uint32_t pid, uint64_t ms, const char *program)
{
    assert_true(send_event(rig, pid, ms, (struct event){.kind = EVENT_EXEC, .name = program}));
    assert_true(send_event(rig, pid, ms, (struct event){.kind = EVENT_MAPPING, .mapping.path = program}));
    assert_true(send_event(rig, pid, ms, (struct event){.kind = EVENT_MAPPING, .mapping.path = "ld.so"}));
}

static void fork_child(struct rig *rig, uint64_t ms)
{
    assert_true(send_event(rig, CHILD, ms, (struct event){.kind = EVENT_FORK, .parent = {PARENT, PARENT}}));
}

static bool sample(struct rig *rig, uint32_t pid, uint64_t ms)
{
    return send_event(rig, pid, ms, (struct event){.kind = EVENT_SAMPLE});
}

static void sweep(struct rig *rig, uint64_t ms)
{
    assert_ok(admissions_sweep(&rig->admissions, START_NS + ms * MILLISECOND_NS));
}

static bool is_followed(const struct rig *rig, uint32_t pid)
{
    return rig->followed[pid / 32] >> pid % 32 & 1;
}

TEST(the_first_sample_asks_once_and_the_answer_holds_from_the_exec)
{
    CLEANUP(rig_destroy_pointer) struct rig *rig = rig_create();
    run(rig, PARENT, 10, "wanted");
    assert_string_equal(buffer_string(&rig->log), "");
    assert_true(sample(rig, PARENT, 20) && sample(rig, PARENT, 30) && is_followed(rig, PARENT));
    run(rig, PARENT, 40, "other");
    assert_false(sample(rig, PARENT, 50) || sample(rig, PARENT, 60) || is_followed(rig, PARENT));
    run(rig, PARENT, 70, "wanted");
    assert_true(is_followed(rig, PARENT) && sample(rig, PARENT, 80));
    assert_string_equal(buffer_string(&rig->log), "wanted@10 other@40 wanted@70 ");
}

TEST(a_brief_process_without_samples_costs_no_question_and_no_memory)
{
    CLEANUP(rig_destroy_pointer) struct rig *rig = rig_create();
    run(rig, PARENT, 10, "wanted");
    send_event(rig, PARENT, 11, (struct event){.kind = EVENT_EXIT});
    sweep(rig, 500);
    sweep(rig, 1500);
    assert_string_equal(buffer_string(&rig->log), "");
    assert_int_equal(rig->admissions.processes.count, 0);
}

TEST(a_quiet_process_is_asked_about_once_it_has_loaded)
{
    CLEANUP(rig_destroy_pointer) struct rig *rig = rig_create();
    run(rig, PARENT, 10, "other");
    sweep(rig, 11);
    assert_true(is_followed(rig, PARENT));
    sweep(rig, 1000);
    sweep(rig, 2000);
    assert_false(is_followed(rig, PARENT));
    assert_string_equal(buffer_string(&rig->log), "other@10 ");
}

TEST(a_refusal_from_inside_an_exec_is_not_final)
{
    CLEANUP(rig_destroy_pointer) struct rig *rig = rig_create();
    send_event(rig, PARENT, 10, (struct event){.kind = EVENT_EXEC});
    assert_false(send_event(rig, PARENT, 10, (struct event){.kind = EVENT_SAMPLE, .sample.outcome = WALK_IN_EXEC}));
    send_event(rig, PARENT, 11, (struct event){.kind = EVENT_MAPPING, .mapping.path = "wanted"});
    assert_true(is_followed(rig, PARENT) && sample(rig, PARENT, 20));
}

TEST(a_child_is_known_by_its_parent_and_a_reused_pid_is_a_stranger)
{
    CLEANUP(rig_destroy_pointer) struct rig *rig = rig_create();
    run(rig, PARENT, 10, "wanted");
    fork_child(rig, 20);
    assert_true(is_followed(rig, CHILD) && sample(rig, CHILD, 30));
    run(rig, PARENT, 40, "other");
    fork_child(rig, 50);
    assert_false(sample(rig, CHILD, 60));
    assert_string_equal(buffer_string(&rig->log), "wanted(fork)@20 exit:child other(fork)@50 ");
}

TEST(an_exit_is_told_after_the_last_samples)
{
    CLEANUP(rig_destroy_pointer) struct rig *rig = rig_create();
    run(rig, PARENT, 10, "wanted");
    assert_true(sample(rig, PARENT, 20));
    send_event(rig, PARENT, 30, (struct event){.kind = EVENT_EXIT});
    sweep(rig, 31);
    assert_true(sample(rig, PARENT, 32));
    sweep(rig, 2000);
    assert_string_equal(buffer_string(&rig->log), "wanted@10 exit:parent ");
    assert_int_equal(rig->admissions.processes.count, 0);
}

static bool sample_in(struct rig *rig, uint32_t pid, uint64_t ms, uint64_t space_id)
{
    return send_event(rig, pid, ms, (struct event){.kind = EVENT_SAMPLE, .sample.space_id = space_id});
}

TEST(a_program_whose_exec_was_missed_does_not_pass_for_the_one_before)
{
    CLEANUP(rig_destroy_pointer) struct rig *rig = rig_create();
    uint32_t living = (uint32_t)getpid();
    run(rig, PARENT, 10, "wanted");
    run(rig, living, 10, "wanted");
    assert_true(sample_in(rig, PARENT, 20, 1) && sample_in(rig, living, 20, 2));
    fork_child(rig, 30);
    send_event(rig, 0, 40, (struct event){.kind = EVENT_GAP_BEGINS});
    assert_true(sample_in(rig, PARENT, 50, 1) && sample_in(rig, living, 50, 2));
    assert_false(sample_in(rig, PARENT, 60, 3) || sample_in(rig, PARENT, 61, 3) || sample_in(rig, CHILD, 62, 4));
    assert_false(sample_in(rig, living, 70, 5));
    assert_non_null(strstr(buffer_string(&rig->log), "admissions@70 "));
    assert_int_equal(rig->admissions.lost_samples, 3);
}

RUN_TESTS(cmocka_unit_test(a_program_whose_exec_was_missed_does_not_pass_for_the_one_before),
          cmocka_unit_test(the_first_sample_asks_once_and_the_answer_holds_from_the_exec),
          cmocka_unit_test(a_brief_process_without_samples_costs_no_question_and_no_memory),
          cmocka_unit_test(a_quiet_process_is_asked_about_once_it_has_loaded),
          cmocka_unit_test(a_refusal_from_inside_an_exec_is_not_final),
          cmocka_unit_test(a_child_is_known_by_its_parent_and_a_reused_pid_is_a_stranger),
          cmocka_unit_test(an_exit_is_told_after_the_last_samples))
