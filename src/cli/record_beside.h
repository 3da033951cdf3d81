/* `record` as libdwell.so runs it, beside a program that is already there ("hook/starter.h"). */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

struct beside {
    uint32_t pid;       /* 0 if dwell was not started so */
    bool let_go;        /* of the program's standard error, which was... */
    struct stat stream; /* ...this pipe or socket */
};

/* Sends dwell's messages to the file with this pattern for a name. */
MUST_CHECK struct error *beside_log_to(const struct beside *beside, const char *pattern);

/* Lets the program run, and lets go of a standard error whose reader may be waiting for its end. */
MUST_CHECK struct error *beside_release(struct beside *beside, const char *channel_path);

/* For the last messages: takes that standard error again, if the program still has it. */
void beside_resume_messages(struct beside *beside);

/* Takes the signal that has ended the recording, if any has. The library sends one as the program exits. */
bool beside_is_exiting(const struct beside *beside, int signal_fd);
