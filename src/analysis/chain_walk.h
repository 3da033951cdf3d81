/* Follows one wait, at one moment, from waker to waker until a thread that waits for no other. */
#pragma once

#include "analysis/timeline.h"

/* What a thread is doing: an enum wait_cause, or one of these. */
enum thread_state {
    STATE_RUNNING = CAUSE_COUNT,
    STATE_UNSEEN, /* it was not recorded, or had not started */
};

enum {
    CHAIN_MAX_LINKS = 16
};

struct chain_end {
    uint32_t task, role;
    uint32_t state;
    const struct span *span; /* its wait, if it was waiting */
    uint32_t stack;          /* of the nearest CPU sample, if it was running; or 0 */
    const struct span *via;  /* the last wait on the way, other than the first; or NULL */
};

/* A zeroed walker may be given to chain_walker_deinit(). */
struct chain_walker {
    const struct timeline *timeline;
    VECTOR(const struct span *) releases; /* the waits for locks that a thread ended, by subject and then by end */
};

MUST_CHECK struct error *chain_walker_init(struct chain_walker *walker, const struct timeline *timeline);
void chain_walker_deinit(struct chain_walker *walker);

/* `span` has a waker, and holds that time. */
struct chain_end chain_walk(const struct chain_walker *walker, const struct span *span, uint64_t time_ns);

/* The stack of the task's CPU sample nearest to that time, if there is one near enough to go by; otherwise 0. */
uint32_t task_running_stack(const struct task *task, uint64_t time_ns);

/* A stable identifier: "running", "unseen", or the name of a cause. */
const char *thread_state_name(uint32_t state);
