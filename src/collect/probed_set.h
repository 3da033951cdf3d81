/* The processes whose allocators have uprobes. Any call may take long. One thread at a time. */
#pragma once

#include "collect/collector.h"

struct probed_set;

/* The sampler, and whatever the settings point to, must outlive the set. */
MUST_CHECK struct error *probed_set_create(const struct collector_settings *settings, struct bpf_sampler *sampler,
                                           struct probed_set **ret);
void probed_set_destroy(struct probed_set *set);
DEFINE_CLEANUP(struct probed_set, probed_set_destroy)

/* Probes each allocator that the process has mapped, unless that is done. One that has gone is no error. */
MUST_CHECK struct error *probed_set_examine(struct probed_set *set, uint32_t pid);

/* Likewise the program that it is about to run. */
MUST_CHECK struct error *probed_set_anticipate(struct probed_set *set, uint32_t pid, const char *path);

/* Examines the members of the target cgroup that are new, if there is one. */
MUST_CHECK struct error *probed_set_scan_cgroup(struct probed_set *set);

/* The blocks that the process had before `time_ns` are gone, and the next sweep makes room in their place. */
MUST_CHECK struct error *probed_set_note_end(struct probed_set *set, uint32_t pid, uint64_t time_ns);

/* Lets go of the processes that have ended. */
MUST_CHECK struct error *probed_set_sweep(struct probed_set *set);
