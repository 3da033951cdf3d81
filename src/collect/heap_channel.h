/*
 * The memory through which the allocation hook reports ("abi/channel.h"). It has no name in any file system, so nothing
 * is left of it however dwell ends, and its size is sealed.
 *
 * Create it before the command is forked, and put its path into the command's REPORT_CHANNEL_VARIABLE. The hook can
 * connect once a collector has been created with it, and it must outlive that collector.
 */
#pragma once

#include "abi/channel.h"
#include "base/error.h"

struct heap_channel;

/* Starts no thread. */
MUST_CHECK struct error *heap_channel_create(struct heap_channel **ret);
void heap_channel_destroy(struct heap_channel *channel);
DEFINE_CLEANUP(struct heap_channel, heap_channel_destroy)

/* For report_connect(). It is in /proc, so it serves only processes of the same user that can see dwell there. */
const char *heap_channel_path(const struct heap_channel *channel);

struct channel_memory *heap_channel_memory(const struct heap_channel *channel);
