/* Packs one CPU's events and gaps into the pages of a ring buffer. */
#pragma once

#include "format/format.h"
#include "profile/trace.h"

struct dat_pages {
    const struct trace *trace;
    size_t page_bytes, long_bytes;

    const size_t *events; /* the CPU's, as rows of the trace, in order */
    size_t event_count;
    const struct trace_gap *gaps; /* the CPU's, by their ends */
    size_t gap_count;
};

/* The size of the smallest page that holds any of the trace's events. */
size_t dat_page_bytes(const struct trace *trace);

/* The number by which the records that are written name a type, since those of merged traces can clash. */
static inline uint16_t dat_type_id(size_t type)
{
    return (uint16_t)(type + 1);
}

/* Replaces `page`, of `page_bytes`, by the next one, and drops what it holds from `pages`. False if nothing is left. */
bool dat_pages_next(struct dat_pages *pages, char *page);
