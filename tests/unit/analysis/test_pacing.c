/* The stacks of late frames, which take a profile that has samples beside its trace. */
#include <stdio.h>

#include "analysis/trace/pacing.h"
#include "wait_story.h"

enum {
    RENDER = STORY_PID,
    OTHER = STORY_PID + 1,
    FRAMES = 40,
    SPINNING_FRAME = 10,
    READING_FRAME = 20,
    SCATTERED_FRAME = 30,
    SLEEPING = 1,
};

enum {
    QUEUE,
    RUN,
    DONE,
    SWITCH,
    WAKING,
};

/* Every type has three numbers after the common fields. */
static void add_type(struct trace *trace, const char *name, const char *first, const char *second, const char *third)
{
    char description[512];
    snprintf(description, sizeof(description),
             "name: %s\nID: %zu\nformat:\n\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
             "\tfield:int %s;\toffset:8;\tsize:4;\tsigned:1;\n\tfield:int %s;\toffset:12;\tsize:4;\tsigned:1;\n"
             "\tfield:int %s;\toffset:16;\tsize:4;\tsigned:1;\n\nprint fmt: \"\"\n",
             name, trace->types.count + 1, first, second, third);
    assert_ok(trace_add_type(trace, text_of("test"), text_of(description), &(uint16_t){0}));
}

static void add(struct trace *trace, uint16_t type, double ms, uint32_t tid, uint32_t a, uint32_t b, uint32_t c)
{
    uint32_t record[] = {type + 1u, tid, a, b, c};
    assert_ok(trace_add_event(trace, type, 0, story_ns(ms), (struct text){(char *)record, sizeof(record)}));
}

static void wake(struct trace *trace, double ms)
{
    add(trace, WAKING, ms, 0, RENDER, 0, 0);
    add(trace, SWITCH, ms, 0, 0, 0, RENDER);
}

/* Takes 20 ms, and gives the time at their end. */
static unsigned add_trouble(struct profile *profile, unsigned frame, unsigned now)
{
    if (frame == READING_FRAME) {
        add(profile->trace, SWITCH, now, RENDER, RENDER, SLEEPING, 0);
        WAIT(profile, RENDER, "main;draw;load_texture", CAUSE_DISK, now, now + 20);
        wake(profile->trace, now + 20);
    } else if (frame == SPINNING_FRAME) {
        story_run(profile, RENDER, "main;draw;compile_shader", now, now + 20);
        story_run(profile, OTHER, "main;physics", now - 10, now + 30);
    } else if (frame == SCATTERED_FRAME) {
        story_run(profile, RENDER, "main;draw;cull", now, now + 10);
        story_run(profile, RENDER, "main;draw;sort", now + 10, now + 20);
    } else {
        return now;
    }
    return now + 20;
}

static struct profile *play(void)
{
    struct profile *profile = story_begin();
    assert_ok(trace_begin(profile));
    struct trace *trace = profile->trace;
    trace->cpu_count = 1;
    add_type(trace, "drm_sched_job_queue", "fence_context", "fence_seqno", "job_count");
    add_type(trace, "drm_sched_job_run", "fence_context", "fence_seqno", "job_count");
    add_type(trace, "drm_sched_job_done", "fence_context", "fence_seqno", "job_count");
    add_type(trace, "sched_switch", "prev_pid", "prev_state", "next_pid");
    add_type(trace, "sched_waking", "pid", "prio", "target_cpu");
    for (unsigned frame = 0, now = 1; frame < FRAMES; frame++, now += 14) {
        wake(trace, now);
        story_run(profile, RENDER, "main;input", now, now + 2);
        now = add_trouble(profile, frame, now + 2);
        add(trace, QUEUE, now, RENDER, 1, frame, 0);
        add(trace, RUN, now, RENDER, 1, frame, 0);
        add(trace, SWITCH, now, RENDER, RENDER, SLEEPING, 0);
        WAIT(profile, RENDER, "main;swap", CAUSE_POLL, now, now + 14);
        add(trace, DONE, now + 5, 0, 1, frame, 0);
    }
    assert_ok(trace_finish(profile));
    return profile;
}

TEST(a_late_frame_has_the_deepest_stack_that_holds_most_of_its_part)
{
    static const struct {
        enum pacing_part part;
        const char *function;
    } expected[] = {
        {PART_THREAD_RUNNING, "compile_shader"}, {PART_THREAD_BLOCKED, "load_texture"}, {PART_THREAD_RUNNING, "draw"}};
    CLEANUP(profile_destroy_pointer) struct profile *profile = play();
    struct trace_scope scope = trace_scope_of_all(profile);
    CLEANUP(pacing_deinit) struct pacing pacing = {0};
    assert_ok(pacing_init(&pacing, &scope));
    assert_int_equal(pacing.late.count, ARRAY_SIZE(expected));
    for (size_t i = 0; i < ARRAY_SIZE(expected); i++) {
        const struct late_frame *late = &pacing.late.items[i];
        assert_int_equal(late->part, expected[i].part);
        assert_int_not_equal(late->site, 0);
        assert_string_equal(site_function(&pacing.sites, late->site)->name.bytes, expected[i].function);
    }
}

RUN_TESTS(cmocka_unit_test(a_late_frame_has_the_deepest_stack_that_holds_most_of_its_part))
