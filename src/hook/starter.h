/*
 * libdwell.so: the hook, and a starter that has `dwell record` run beside the program. This is what the two agree on.
 *
 * The starter runs `dwell record --asprof WORDS --beside PID`, and reads from STARTER_READY_FD until that is closed.
 * Once it samples, the recorder writes "PID,RECORDER,TICKS,CHANNEL" there: the program's pid, its own, when it started
 * (as in /proc/PID/stat), and the path for hook_start(), which may be empty. That becomes STARTER_VARIABLE, in the
 * place of ASPROF_COMMAND, so that what the program runs joins this recording. SIGTERM ends it.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define STARTER_COMMAND_VARIABLE "ASPROF_COMMAND"
#define STARTER_VARIABLE "DWELL_RECORDER"

enum {
    STARTER_READY_FD = 3
};

/* Starts the recorder, and waits for its answer. That is empty if there is no recording, and the cause is printed. */
void starter_spawn(char *words, char **environment, char *answer, size_t answer_bytes);

/* The start time in the text of /proc/PID/stat, or 0. */
static inline uint64_t starter_parse_ticks(const char *stat)
{
    enum {
        FIELDS_AFTER_NAME = 20
    };
    const char *at = NULL;
    for (const char *next = stat; *next; next++)
        at = *next == ')' ? next : at;
    for (int spaces = 0; at && *at && spaces < FIELDS_AFTER_NAME; at++)
        spaces += *at == ' ';
    uint64_t ticks = 0;
    for (; at && *at >= '0' && *at <= '9'; at++)
        ticks = ticks * 10 + (uint64_t)(*at - '0');
    return ticks;
}
