/* The rows that the ledger of blocks has ready for the next batch. Its times are on the clock of the events. */
#pragma once

#include "base/clock.h"
#include "record/heap_sites.h"

/* Blocks share a row only within one such slot of the recording, so a selection in tenths of a second is exact. */
#define HEAP_SLOT_NS (100 * MILLISECOND_NS)

struct heap_block {
    uint64_t time_ns; /* no other block has it, so it is also the id */
    uint64_t size_bytes, bytes;
    struct heap_site *site;
    uint8_t flags;
};

struct heap_ending {
    uint64_t lifetime_ns; /* 0 while it is held */
    enum block_fate fate;
};

/* Zeroed but for `start_ns`. */
struct heap_rows {
    uint64_t start_ns;
    VECTOR(struct heap_row) own, shared;
    struct index index; /* of `shared` */
    VECTOR(struct profile_fate) fates;
    uint64_t flush_number;
};

void heap_rows_deinit(struct heap_rows *rows);

static inline double heap_block_calls(const struct heap_block *block)
{
    return block->size_bytes ? (double)block->bytes / (double)block->size_bytes : 1;
}

MUST_CHECK struct error *heap_rows_add(struct heap_rows *rows, const struct heap_block *block,
                                       struct heap_ending ending);

/* Adds it to the row of others that are like it. */
MUST_CHECK struct error *heap_rows_share(struct heap_rows *rows, const struct heap_block *block,
                                         struct heap_ending ending);

/* For one that an earlier flush has passed on as held. */
MUST_CHECK struct error *heap_rows_add_fate(struct heap_rows *rows, const struct heap_block *block,
                                            struct heap_ending ending);

MUST_CHECK struct error *heap_rows_flush(struct heap_rows *rows, struct batch *batch);
