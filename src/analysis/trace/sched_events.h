/* The scheduler's events, as the kernels of any release spell them. */
#pragma once

#include "profile/trace.h"

enum sched_kind {
    SCHED_EVENT_OTHER,
    SCHED_EVENT_SWITCH,
    SCHED_EVENT_WAKING, /* in the waker's context, before the thread has a CPU (Linux 4.3) */
    SCHED_EVENT_WAKEUP, /* once it is in a CPU's queue */
    SCHED_EVENT_WAKEUP_NEW,
    SCHED_EVENT_FORK,
    SCHED_EVENT_EXEC,
    SCHED_EVENT_EXIT,
    SCHED_EVENT_MIGRATE,
    SCHED_EVENT_KINDS
};

/* Why a thread left its CPU. */
enum sched_leave {
    LEAVES_RUNNABLE,
    LEAVES_SLEEPING,
    LEAVES_UNINTERRUPTIBLE,
    LEAVES_STOPPED,
    LEAVES_DEAD,
};

struct sched_event {
    enum sched_kind kind;
    uint32_t tid;       /* that gets the CPU, is woken, is born, runs a new program, exits or moves */
    uint32_t other_tid; /* that leaves the CPU, the parent, or the id before an exec */
    enum sched_leave leave;
    uint32_t from_cpu, to_cpu; /* of a migration */
};

/* Refers to its trace. A zeroed one may be given to sched_decoder_deinit(). */
struct sched_decoder {
    const struct trace *trace;
    struct sched_layout *layouts; /* for each type */
    bool has[SCHED_EVENT_KINDS];  /* whether it was recorded */
};

MUST_CHECK struct error *sched_decoder_init(struct sched_decoder *decoder, const struct trace *trace);
void sched_decoder_deinit(struct sched_decoder *decoder);

struct sched_event sched_decode(const struct sched_decoder *decoder, const struct trace_event *event);
