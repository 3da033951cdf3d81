/* Runs probes on a thread of its own, since a probe can block on its target. */
#pragma once

#include "collect/probe.h"

struct prober;

/* Probes are timed by CLOCK_MONOTONIC less `clock_offset_ns`. */
MUST_CHECK struct error *prober_create(int64_t clock_offset_ns, struct prober **ret);

/* Does not wait for a probe that is under way. */
void prober_destroy(struct prober *prober);
DEFINE_CLEANUP(struct prober, prober_destroy)

/* Takes over a list of probes, to be run in turn. */
void prober_submit(struct prober *prober, struct probe *probes);

/*
 * Gives back the probes that are done, in order of time. Each comes back once, and soon: if one is stuck, then it and
 * those behind it come back with nothing found.
 */
struct probe *prober_collect(struct prober *prober);
