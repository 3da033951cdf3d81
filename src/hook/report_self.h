/* Who is reporting and when, in the recorder's terms, whatever PID and time namespaces the process is in. */
#pragma once

#include "abi/channel.h"

/* Any other model may allocate on a thread's first use. */
#define REPORT_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))

struct reporter {
    uint32_t pid, tid; /* 0 if they cannot be translated */
};

/* Once, before the rest. */
bool self_init(const struct channel_control *control);

/* Notices a fork, even one that ran no handlers, and returns whether there has been one. May change errno. */
bool self_refresh(const struct channel_control *control);

/* The calling thread. May change errno. */
const struct reporter *self_reporter(const struct channel_control *control);

/* Later than the thread's last reading, even if the clock is coarse. */
uint64_t self_now_ns(void);

/* The futex system call, on memory that processes share. `timeout_ns` is under a second. Returns 0 or an errno value.
 */
int self_wait(const uint32_t *word, uint32_t expected, long timeout_ns);
void self_wake(uint32_t *word);
