/*
 * The thread that runs the BPF survey of all tasks. Reading a target's memory can wait for its locks or its disk, for
 * ever if it has hung, so neither the reader of the rings nor the end of a recording waits for this thread.
 */
#pragma once

#include "collect/bpf_sampler.h"

struct surveyor;

/* The sampler follows threads. It may be destroyed right after the surveyor. */
MUST_CHECK struct error *surveyor_create(struct bpf_sampler *sampler, struct surveyor **ret);
void surveyor_destroy(struct surveyor *surveyor);
DEFINE_CLEANUP(struct surveyor, surveyor_destroy)

/* Has the kernel follow the targets' threads from now on. Called before any survey. It reads no target's memory. */
void surveyor_follow_threads(struct surveyor *surveyor);

/* As collector_begin_survey() and collector_is_surveying(). */
void surveyor_begin(struct surveyor *surveyor, uint64_t least_ns);
bool surveyor_is_busy(struct surveyor *surveyor);

/* At least this many threads have found no room in the kernel's table. */
uint64_t surveyor_lost_threads(struct surveyor *surveyor);
