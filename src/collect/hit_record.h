/* The samples of listed events: what to ask the kernel for, and how to read what it writes without BPF. */
#pragma once

#include "base/cursor.h"
#include "collect/event.h"
#include "collect/perf_event.h"

/* Adds to a listed counter's attributes what both collectors need: dwell's clock, and the ids that end a record. */
struct perf_event_attr hit_attributes(const struct perf_event_attr *listed);

/* Those of enum hit_flag that hold for all of a counter's hits. */
uint16_t hit_flags(const struct perf_event_attr *attributes);

/* Gives a hit from either collector its precise instruction and its access. */
void hit_take_overflow(uint16_t flags, const struct overflow *overflow, struct event *event);

/* As hit_attributes(), for an event that writes its own samples. */
struct perf_event_attr hit_record_attributes(const struct perf_event_attr *listed, uint32_t stack_bytes,
                                             bool has_user_chain);

uint64_t hit_record_time_ns(struct cursor record);

/* Perf's id of the event whose sample this is, or 0 for any other record. */
uint64_t hit_record_id(struct cursor record);

/* Fills in all but `hit.event`, and says whether the kernel listed user frames. False for a damaged record. */
bool hit_record_decode(const struct perf_event_attr *attributes, struct cursor record, struct event *ret,
                       bool *has_user_chain_ret);
