/* The language runtimes in the targets: finding them, and joining their frames to native stacks. */
#pragma once

#include "base/warnings.h"
#include "record/finish.h"
#include "runtime/runtime.h"

struct runtimes;

struct runtimes_settings {
    struct binary_set *binaries;
    struct bpf_sampler *sampler;               /* NULL without BPF */
    bool is_trial;                             /* as in struct runtime_site */
    struct python_directory *python_directory; /* likewise */
    uint32_t added_options;                    /* likewise */
    struct batch *batch;                       /* for names that come late; NULL if the profile cannot be revised */
};

MUST_CHECK struct error *runtimes_create(struct runtimes_settings settings, struct runtimes **ret);
void runtimes_destroy(struct runtimes *runtimes);
DEFINE_CLEANUP(struct runtimes, runtimes_destroy)

/* Attaches to the runtime that a prepared mapping belongs to, if it has one. */
MUST_CHECK struct error *runtimes_notice(struct runtimes *runtimes, struct process *process,
                                         const struct mapping *mapping);

/* The same for all of a process's mappings, if they have changed. It opens the files that may be a runtime's. */
MUST_CHECK struct error *runtimes_look_through(struct runtimes *runtimes, struct process *process);

MUST_CHECK struct error *runtimes_fork(struct runtimes *runtimes, const struct process *parent, struct process *child,
                                       uint64_t time_ns);

/* Puts the names that were still awaited into the batch, when there will be no more samples. */
void runtimes_finish(struct runtimes *runtimes);

/* After an exec, or when the id has come to be another process's. */
void runtimes_forget(struct runtimes *runtimes, uint32_t pid);

/* Forgets the processes that the table has forgotten. To be called before the binaries are swept. */
void runtimes_sweep(struct runtimes *runtimes, const struct process_table *processes, uint64_t now_ns);

/* The runtime that steps through a process's generated code; zeroed if there is none. */
struct code_stepper runtimes_stepper(const struct runtimes *runtimes, uint32_t pid);

/*
 * As finish_list_frames(), with the runtimes' frames among the others. There are at most MAX_USER_FRAMES before the
 * kernel's. It may give the stack a truncation.
 */
MUST_CHECK struct error *runtimes_list_frames(struct runtimes *runtimes, struct process *process,
                                              const struct event *event, struct user_stack *stack,
                                              struct batch_frame *into, uint32_t *count_ret);

/* One of a process's runtimes, by its place in runtime_kinds; or NULL. */
const struct runtime *runtimes_get(const struct runtimes *runtimes, uint32_t pid, size_t kind);

/* Adds the advice that the runtimes have had and that was not taken before, each distinct line once. */
void runtimes_take_advice(struct runtimes *runtimes, struct warnings *into);
