/* After a miss, gives the kernel what it lacked: the rules around each frame, and the table of the address space. */
#pragma once

#include "collect/event.h"
#include "collect/rule_cache.h"
#include "record/binaries.h"

struct refiller;

MUST_CHECK struct error *refiller_create(struct rule_cache *cache, struct refiller **ret);
void refiller_destroy(struct refiller *refiller);
DEFINE_CLEANUP(struct refiller, refiller_destroy)

/*
 * `frames` are those of the event's sample from the miss outwards. Their mappings have been prepared. If
 * `withholds_generated`, the kernel does not learn of generated code, and so misses there.
 */
MUST_CHECK struct error *refill(struct refiller *refiller, const struct address_space *space, const struct event *event,
                                const uint64_t *frames, size_t count, bool withholds_generated);

/* Lets other code have the room that these binaries take in the cache, sooner or later. */
MUST_CHECK struct error *refiller_forget(struct refiller *refiller, struct binary *const *binaries, size_t count);
