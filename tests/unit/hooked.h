/* A channel, its reader, and a child process that reports into it as the hook does. */
#pragma once

#include "unit.h"

#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "collect/heap_reader.h"
#include "hook/report.h"

enum {
    HOOKED_SKIPS = 77 /* the status of a child that may not do what its test needs */
};

struct hooked {
    struct heap_channel *channel;
    struct channel_memory *memory;
    struct heap_reader *reader;
    pid_t child;
};

/* For the child, where an assertion would go on to run the other tests. */
#define REQUIRE(condition) ((condition) ? (void)0 : _exit(100 + __LINE__ % 100))

static inline void hooked_init(struct hooked *hooked, struct collector_settings settings)
{
    *hooked = (struct hooked){0};
    assert_ok(heap_channel_create(&hooked->channel));
    hooked->memory = heap_channel_memory(hooked->channel);
    settings.channel = hooked->channel;
    assert_ok(heap_reader_create(&settings, &hooked->reader));
    heap_reader_enable(hooked->reader, true);
}

static inline void hooked_deinit(struct hooked *hooked)
{
    if (hooked->child) {
        kill(hooked->child, SIGKILL);
        waitpid(hooked->child, NULL, 0);
    }
    heap_reader_destroy_pointer(&hooked->reader);
    heap_channel_destroy_pointer(&hooked->channel);
    *hooked = (struct hooked){0};
}

/* The child stops before it runs `body`, and again afterwards, so that /proc still shows it. */
static inline void hooked_fork(struct hooked *hooked, void (*body)(void))
{
    hooked->child = fork();
    if (hooked->child == 0) {
        uint64_t interval_bytes;
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        signal(SIGSEGV, SIG_DFL);
        REQUIRE(report_connect(heap_channel_path(hooked->channel), &interval_bytes));
        REQUIRE(interval_bytes == hooked->memory->control.interval_bytes);
        raise(SIGSTOP);
        body();
        raise(SIGSTOP);
        _exit(0);
    }
    int status;
    assert_true(waitpid(hooked->child, &status, WUNTRACED) == hooked->child && WIFSTOPPED(status));
}

/* Whether the child has stopped again. */
static inline bool hooked_is_done(struct hooked *hooked, int options)
{
    int status;
    if (waitpid(hooked->child, &status, WUNTRACED | options) == 0)
        return false;
    if (WIFSTOPPED(status))
        return true;
    hooked->child = 0;
    if (WIFEXITED(status) && WEXITSTATUS(status) == HOOKED_SKIPS)
        skip();
    fail_msg("the child ended with status %#x", status);
    return true;
}

/* Lets the child run with nobody reading. */
static inline void hooked_run_alone(struct hooked *hooked)
{
    kill(hooked->child, SIGCONT);
    hooked_is_done(hooked, 0);
}

static inline uint64_t hooked_now_ns(void)
{
    return clock_now_ns(CLOCK_MONOTONIC) - (uint64_t)proc_own_clock_offset_ns();
}

static inline void hooked_drain(struct hooked *hooked, event_handler *handle, void *context)
{
    heap_reader_begin(hooked->reader, hooked_now_ns());
    assert_ok(heap_reader_finish(hooked->reader, handle, context));
}

/* Lets the child run, and reads all that it reports. */
static inline void hooked_run(struct hooked *hooked, event_handler *handle, void *context)
{
    AUTO_CLOSE int bell = epoll_create1(0);
    struct epoll_event ring = {.events = EPOLLIN | EPOLLET};
    assert_int_equal(epoll_ctl(bell, EPOLL_CTL_ADD, heap_reader_fd(hooked->reader), &ring), 0);
    kill(hooked->child, SIGCONT);
    for (bool is_done = false; !is_done;) {
        heap_reader_await_miss(hooked->reader);
        epoll_wait(bell, &ring, 1, 5);
        is_done = hooked_is_done(hooked, WNOHANG);
        hooked_drain(hooked, handle, context);
    }
}

static inline struct collector_losses hooked_losses(const struct hooked *hooked)
{
    struct collector_losses losses = {0};
    heap_reader_count_losses(hooked->reader, &losses);
    return losses;
}
