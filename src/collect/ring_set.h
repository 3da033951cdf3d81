/* All of a collector's rings: waiting for them, and merging their records by time. */
#pragma once

#include "collect/collector.h"
#include "collect/heap_reader.h"
#include "collect/hit_set.h"
#include "collect/ring.h"

enum ring_role {
    RING_OF_SAMPLES,
    RING_OF_SIDE_BAND,
    RING_OF_SWITCHES,
    RING_OF_HITS, /* without BPF; its events are a hit set's */
    RING_ROLE_COUNT
};

struct ring_set;

MUST_CHECK struct error *ring_set_create(struct ring_set **ret);
void ring_set_destroy(struct ring_set *set);
DEFINE_CLEANUP(struct ring_set, ring_set_destroy)

/* Takes over the ring, even on failure, but not its descriptor. */
MUST_CHECK struct error *ring_set_add(struct ring_set *set, struct ring ring, enum ring_role role);

/* Waits for the allocation hook too, and merges its events in. The reader stays the caller's. */
MUST_CHECK struct error *ring_set_add_heap(struct ring_set *set, struct heap_reader *heap);

/* What decodes the records of each RING_OF_HITS. It stays the caller's. */
void ring_set_add_hits(struct ring_set *set, const struct hit_set *hits);

/* As collector_wait(). */
bool ring_set_wait(struct ring_set *set, int other_fd, uint64_t timeout_ns, bool eager);

/*
 * Hands over the events up to `until_ns`, a time that has passed. A mapping is announced before its code can run, so
 * whatever explains a sample of that age is in some ring already.
 */
MUST_CHECK struct error *ring_set_drain(struct ring_set *set, uint64_t until_ns, event_handler *handle, void *context);

/* What the perf rings have reported so far. */
struct collector_losses ring_set_losses(const struct ring_set *set);
