/*
 * Keeps uprobes on the allocators of the targets as they fork and load code. Attaching and detaching wait for the
 * kernel, so once sampling has begun a thread of its own does them.
 */
#pragma once

#include "collect/ring_set.h"

struct heap_probes;

/* With a cgroup, its members are probed at once. The sampler must outlive the probes. */
MUST_CHECK struct error *heap_probes_create(const struct collector_settings *settings, struct bpf_sampler *sampler,
                                            struct heap_probes **ret);
void heap_probes_destroy(struct heap_probes *probes);
DEFINE_CLEANUP(struct heap_probes, heap_probes_destroy)

MUST_CHECK struct error *heap_probes_follow(struct heap_probes *probes, uint32_t pid);

/* Disabling is for good, and begins to take the probes out. */
void heap_probes_enable(struct heap_probes *probes, bool enabled);

/* As ring_set_drain(), but it sees the events too, and adds word of lost frees. */
MUST_CHECK struct error *heap_probes_drain(struct heap_probes *probes, struct ring_set *rings, uint64_t until_ns,
                                           event_handler *handle, void *context);

/* The first thing that went wrong on that thread, which the caller now owns; or NULL. */
MUST_CHECK struct error *heap_probes_take_problem(struct heap_probes *probes);
