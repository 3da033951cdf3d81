/*
 * Moves the pages of an instance's buffers into memory, on a thread that does nothing else. That memory is bounded:
 * when no one takes it, the kernel overwrites events, and the next page says so.
 */
#pragma once

#include "collect/ring_page.h"
#include "collect/tracefs_instance.h"

struct tracefs_reader;

/* Zeroed, there are none. */
struct tracefs_pages {
    struct buffer bytes;
    size_t next;         /* where tracefs_pages_next() goes on */
    uint64_t settled_ns; /* no later pages have an event from before this */
};

struct tracefs_page {
    struct ring_page ring; /* with the number of lost events, even where the page itself had no room for it */
    uint16_t cpu;
};

/* Each CPU's come in order. False at the end. */
bool tracefs_pages_next(struct tracefs_pages *pages, struct tracefs_page *ret);

MUST_CHECK struct error *tracefs_reader_create(const struct tracefs_instance *instance, struct tracefs_reader **ret);
void tracefs_reader_destroy(struct tracefs_reader *reader);
DEFINE_CLEANUP(struct tracefs_reader, tracefs_reader_destroy)

/* Now, on the clock of the events, which no time namespace shifts. */
uint64_t tracefs_reader_now_ns(const struct tracefs_reader *reader);

MUST_CHECK struct error *tracefs_reader_start(struct tracefs_reader *reader);
void tracefs_reader_stop(struct tracefs_reader *reader);

/* Replaces `pages` with those that have been read since. While the thread is not running, this call does the reading.
 */
MUST_CHECK struct error *tracefs_reader_take(struct tracefs_reader *reader, struct tracefs_pages *pages);
