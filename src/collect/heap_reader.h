/*
 * Turns what the hook writes into events, in order of time. A block's freeing follows its allocation and precedes the
 * next use of its address, on whichever threads: each record is complete before the program can go on to the next step.
 */
#pragma once

#include "collect/collector.h"
#include "collect/heap_channel.h"
#include "collect/rule_cache.h"

struct heap_reader;

/* Uses the settings' channel, interval and `always_copy`. */
MUST_CHECK struct error *heap_reader_create(const struct collector_settings *settings, struct heap_reader **ret);
void heap_reader_destroy(struct heap_reader *reader);
DEFINE_CLEANUP(struct heap_reader, heap_reader_destroy)

/* The hook reports only in between. Once disabled, it may stop for good. */
void heap_reader_enable(struct heap_reader *reader, bool enabled);

/* For epoll, edge-triggered: a lane is filling or, after heap_reader_await_miss(), a walk has missed. */
int heap_reader_fd(const struct heap_reader *reader);
void heap_reader_await_miss(struct heap_reader *reader);

/* Begins a round with the records up to `until_ns`, a time that has passed. */
void heap_reader_begin(struct heap_reader *reader, uint64_t until_ns);

/* Hands over what must come before `next`, an event from elsewhere. */
MUST_CHECK struct error *heap_reader_precede(struct heap_reader *reader, const struct event *next,
                                             event_handler *handle, void *context);

/* Hands over the rest of the round. */
MUST_CHECK struct error *heap_reader_finish(struct heap_reader *reader, event_handler *handle, void *context);

/* Adds to `blocks`, `thinned_blocks` and `frees`. */
void heap_reader_count_losses(const struct heap_reader *reader, struct collector_losses *losses);

/* The one that the hook walks from. */
struct rule_cache *heap_reader_rule_cache(const struct heap_reader *reader);
