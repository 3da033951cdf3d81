#include <sched.h>

#include "../unit.h"
#include "record/trace_tasks.h"

#define PID_FIELD "\tfield:pid_t pid;\toffset:8;\tsize:4;\tsigned:1;\n"
#define NAME_FIELD(name) "\tfield:char " name "[16];\toffset:12;\tsize:16;\tsigned:0;\n"
#define FLAGS_FIELD "\tfield:unsigned int clone_flags;\toffset:28;\tsize:4;\tsigned:0;\n"

#define BIRTH "name: task_newtask\nID: 1\nformat:\n" PID_FIELD NAME_FIELD("comm") FLAGS_FIELD
#define RENAMING "name: task_rename\nID: 2\nformat:\n" PID_FIELD NAME_FIELD("newcomm")
#define VAGUE_RENAMING "name: task_rename\nID: 2\nformat:\n" NAME_FIELD("newcomm")

struct record {
    uint32_t tid;
    char name[TASK_NAME_BYTES];
    uint32_t clone_flags;
};

struct scene {
    struct trace_tasks tasks;
    struct profile *profile;
};

static void scene_init(struct scene *scene)
{
    *scene = (struct scene){.tasks.own_pid = 1};
    assert_ok(profile_create(&scene->profile));
    assert_ok(trace_begin(scene->profile));
    assert_ok(trace_tasks_set(&scene->tasks, 10, 10, text_of("shell")));
}

static void scene_deinit(struct scene *scene)
{
    trace_tasks_deinit(&scene->tasks);
    profile_destroy(scene->profile);
}

static void hear(struct scene *scene, uint64_t time_ns, uint32_t maker, const char *format, struct record fields)
{
    CLEANUP(trace_type_deinit) struct trace_type type;
    assert_ok(trace_type_init(&type, text_of("task"), text_of(format)));
    char record[8 + sizeof(fields)] = {0};
    memcpy(record + 8, &fields, sizeof(fields));
    assert_ok(trace_tasks_hear(&scene->tasks, &type, maker, time_ns, (struct text){record, sizeof(record)}));
}

static void expect_task(const struct scene *scene, uint32_t tid, uint32_t pid, const char *name)
{
    const struct trace_task *task = trace_find_task(scene->profile->trace, tid);
    assert_non_null(task);
    assert_int_equal(task->pid, pid);
    assert_string_equal(profile_string(scene->profile, task->name), name);
}

TEST(news_waits_for_that_of_other_cpus)
{
    CLEANUP(scene_deinit) struct scene scene;
    scene_init(&scene);
    hear(&scene, 400, 12, RENAMING, (struct record){12, "audio"});
    hear(&scene, 300, 11, BIRTH, (struct record){12, "game", CLONE_THREAD});
    assert_ok(trace_tasks_pass_on(&scene.tasks, 50, scene.profile));
    assert_null(trace_find_task(scene.profile->trace, 12));

    hear(&scene, 100, 10, BIRTH, (struct record){11, "shell"});
    hear(&scene, 200, 11, RENAMING, (struct record){11, "game"});
    assert_ok(trace_tasks_pass_on(&scene.tasks, 500, scene.profile));
    expect_task(&scene, 11, 11, "game");
    expect_task(&scene, 12, 11, "audio");
}

TEST(a_thread_does_not_take_the_name_that_it_may_have_given_another)
{
    CLEANUP(scene_deinit) struct scene scene;
    scene_init(&scene);
    hear(&scene, 100, 10, VAGUE_RENAMING, (struct record){.name = "game"});
    hear(&scene, 200, 10, BIRTH, (struct record){11, "game", CLONE_THREAD});
    hear(&scene, 300, 10, VAGUE_RENAMING, (struct record){.name = "audio"});
    assert_ok(trace_tasks_pass_on(&scene.tasks, UINT64_MAX, scene.profile));
    expect_task(&scene, 10, 10, "game");
}

TEST(proc_is_asked_again_after_a_loss)
{
    CLEANUP(scene_deinit) struct scene scene;
    scene_init(&scene);
    uint32_t own = (uint32_t)getpid(), pid;
    char name[TASK_NAME_BYTES];
    assert_true(proc_read_name(own, own, name));
    scene.tasks.can_ask_proc = true;
    assert_ok(trace_tasks_set(&scene.tasks, own, own, text_of("stale")));
    for (; scene.tasks.losses < 2; scene.tasks.losses++) {
        assert_ok(trace_tasks_find_process(&scene.tasks, own, &pid));
        assert_ok(trace_tasks_pass_on(&scene.tasks, 0, scene.profile));
        expect_task(&scene, own, own, scene.tasks.losses ? name : "stale");
    }
}

RUN_TESTS(cmocka_unit_test(news_waits_for_that_of_other_cpus),
          cmocka_unit_test(a_thread_does_not_take_the_name_that_it_may_have_given_another),
          cmocka_unit_test(proc_is_asked_again_after_a_loss))
