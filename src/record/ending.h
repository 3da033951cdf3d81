/* Watches for whatever ends a recording, other than time. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

enum ending_cause {
    ENDING_NOT_YET,
    ENDING_SIGNAL,
    ENDING_COMMAND_EXITED,
    ENDING_TARGETS_EXITED,
    ENDING_TIME_IS_UP
};

struct ending {
    int epoll_fd; /* readable when ending_check() has something to look at */
    int signal_fd, command_fd;
    VECTOR(int) target_fds;
};

/* `signal_fd` is the caller's. With a `command_pid` other than 0, the exit of the targets ends nothing. */
MUST_CHECK struct error *ending_init(struct ending *ending, int signal_fd, pid_t command_pid);
void ending_deinit(struct ending *ending);

MUST_CHECK struct error *ending_watch_target(struct ending *ending, uint32_t pid);

enum ending_cause ending_check(struct ending *ending);
