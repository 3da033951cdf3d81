#include <stdio.h>
#include <sys/mman.h>

#include "../wait_story.h"
#include "format/format.h"
#include "record/loop.h"

enum {
    PERIOD_MS = 1000,
    END_MS = 10 * PERIOD_MS,
    WAITER = 7,
    OWNER = 8,
};

struct files {
    int fds[END_MS / PERIOD_MS];
    size_t opened, closed;
};

static struct error *open_file(void *context, uint64_t start_unix_ns, void **file_ret, int *fd_ret,
                               const char **path_ret)
{
    struct files *files = context;
    assert_int_equal(start_unix_ns, SECOND_NS + files->opened * story_ns(PERIOD_MS));
    assert_true(files->opened < ARRAY_SIZE(files->fds));
    *file_ret = &files->fds[files->opened];
    *fd_ret = files->fds[files->opened++] = memfd_create("period", MFD_CLOEXEC);
    *path_ret = "period";
    return NULL;
}

static void close_file(void *context, void *file)
{
    struct files *files = context;
    assert_ptr_equal(file, &files->fds[files->closed++]);
}

/* One thread runs throughout. Another waits throughout, and is heard of late, in two pieces each time. */
static void add_news(struct loop *loop, unsigned from_ms, unsigned until_ms, unsigned *heard_ms)
{
    CLEANUP(profile_destroy_pointer) struct profile *news = story_begin();
    story_run(news, STORY_PID, "main;work", from_ms, until_ms);
    unsigned last_ms = until_ms == END_MS ? END_MS : until_ms - MIN(until_ms, 600);
    unsigned ends_ms[] = {(*heard_ms + last_ms) / 2, last_ms};
    for (size_t i = 0; last_ms && i < ARRAY_SIZE(ends_ms); i++) {
        WAIT(news, WAITER, *heard_ms ? "" : "main;lock", CAUSE_LOCK, *heard_ms, ends_ms[i], .owner = OWNER,
             .flags = WAIT_UNFINISHED);
        news->samples.items[news->samples.count - 1].flags |= *heard_ms ? SAMPLE_EXTENDS_WAIT : 0;
        *heard_ms = ends_ms[i];
    }
    news->info.duration_ns = story_ns(until_ms);
    news->info.counters[COUNTER_LOST_SAMPLES] = until_ms;
    assert_ok(loop_add(loop, news));
    assert_ok(loop_close_settled(loop, until_ms == END_MS ? UINT64_MAX : news->info.duration_ns));
    assert_ok(loop_restart(loop));
}

static uint64_t check_period(int fd)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    assert_ok(format_read(path, NULL, &warnings, &profile));
    close(fd);
    assert_true(profile->info.complete);
    assert_int_equal(profile->info.duration_ns, story_ns(PERIOD_MS));
    assert_int_equal(profile->waits.count, 2);
    assert_int_equal(profile->waits.items[1].length_ns, story_ns(PERIOD_MS));
    assert_int_equal(profile->waits.items[1].owner_tid, OWNER);
    double wall_ns = 0;
    VECTOR_EACH(sample, &profile->samples) {
        wall_ns += sample->weight;
        assert_true(sample->time_ns < story_ns(PERIOD_MS));
        assert_true(!sample->wait || profile->stacks.items[sample->stack].caller);
    }
    assert_int_equal(wall_ns, 2 * story_ns(PERIOD_MS));
    return profile->info.counters[COUNTER_LOST_SAMPLES];
}

TEST(each_period_has_its_own_share_however_the_news_is_cut)
{
    static const unsigned steps_ms[] = {250, 700, 1000, 3300, END_MS};
    for (size_t i = 0; i < ARRAY_SIZE(steps_ms); i++) {
        struct files files = {0};
        struct schedule schedule = {story_ns(PERIOD_MS), story_ns(PERIOD_MS), story_ns(END_MS)};
        CLEANUP(loop_destroy_pointer) struct loop *loop = NULL;
        assert_ok(loop_create(schedule, (struct period_files){open_file, close_file, &files}, &loop));
        for (unsigned now_ms = 0, heard_ms = 0; now_ms < END_MS; now_ms += steps_ms[i])
            add_news(loop, now_ms, MIN(now_ms + steps_ms[i], (unsigned)END_MS), &heard_ms);

        assert_int_equal(files.closed, ARRAY_SIZE(files.fds));
        uint64_t lost = 0;
        for (size_t period = 0; period < files.closed; period++)
            lost += check_period(files.fds[period]);
        assert_int_equal(lost, END_MS);
    }
}

RUN_TESTS(cmocka_unit_test(each_period_has_its_own_share_however_the_news_is_cut))
