/*
 * The hook keeps no descriptor, so it wakes the recorder through a futex. A thread waits on that and passes the call on
 * to a descriptor. It also shows the hook that the recorder lives: the kernel marks the channel when the thread ends.
 */
#pragma once

#include "abi/channel.h"
#include "base/error.h"

struct heap_bell;

MUST_CHECK struct error *heap_bell_create(struct channel_control *control, struct heap_bell **ret);
void heap_bell_destroy(struct heap_bell *bell);
DEFINE_CLEANUP(struct heap_bell, heap_bell_destroy)

/* For epoll, edge-triggered. It need not be read. */
int heap_bell_fd(const struct heap_bell *bell);

/* Wakes the writers that wait for room. They go on waiting only while this is called every few seconds. */
void heap_bell_announce_room(struct heap_bell *bell);
