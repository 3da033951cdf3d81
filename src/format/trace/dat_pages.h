/* Packs each CPU's events and gaps into the pages of a ring buffer. */
#pragma once

#include "profile/trace.h"

/* What is left to pack of one CPU. */
struct dat_pages {
    const struct trace *trace;
    size_t page_bytes, long_bytes;

    const size_t *events; /* the CPU's, as rows of the trace, in order */
    size_t event_count;
    const struct trace_gap *gaps; /* the CPU's, by their ends */
    size_t gap_count;
};

struct dat_packer {
    size_t page_bytes, long_bytes;
    struct dat_pages *cpus; /* one for each of the trace's */
    size_t *events;         /* these two are what they point into */
    struct trace_gap *gaps;
};

/* The trace has a CPU, and must outlive the packer, which must be deinitialised even on failure. */
MUST_CHECK struct error *dat_packer_init(struct dat_packer *packer, const struct trace *trace);
void dat_packer_deinit(struct dat_packer *packer);

/* The number by which the records that are written name a type, since those of merged traces can clash. */
static inline uint16_t dat_type_id(size_t type)
{
    return (uint16_t)(type + 1);
}

/* Replaces `page`, of `page_bytes`, by the next one, and drops what it holds from `pages`. False if nothing is left. */
bool dat_pages_next(struct dat_pages *pages, char *page);
