/* Decoding the hook's records ("abi/channel.h"), which their writer can still change while they are read. */
#pragma once

#include "abi/channel.h"
#include "collect/event.h"

/*
 * `header` is a private copy of the record's start, and `rest` has the other bytes of its `record_bytes`. Counts and
 * sizes are read once. Frames and stack bytes stay where they are, since any value is safe there. False if it is
 * damaged.
 */
bool heap_record_decode(const struct channel_record *header, const uint8_t *rest, struct event *ret);
