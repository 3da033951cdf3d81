/*
 * The sampled blocks that each process holds. It weighs allocations, matches frees to them, and passes each block on
 * once: whole if it ends before the next flush, and otherwise as held, with its fate to follow. Calls come in order of
 * time. A child starts with no blocks, so its free of an inherited one finds nothing.
 */
#pragma once

#include "collect/event.h"
#include "record/heap_rows.h"

/* Estimates, since the start. */
struct heap_totals {
    uint64_t samples, truncated_samples;
    double calls, bytes;
    double variance;                    /* of `bytes` */
    uint64_t live_bytes, unknown_bytes; /* by their fates so far */
    uint64_t peak_bytes;
};

struct heap_ledger;

MUST_CHECK struct error *heap_ledger_create(uint64_t interval_bytes, struct heap_ledger **ret);
void heap_ledger_destroy(struct heap_ledger *ledger);
DEFINE_CLEANUP(struct heap_ledger, heap_ledger_destroy)

/* Times count from here, and earlier allocations are ignored. */
void heap_ledger_start(struct heap_ledger *ledger, uint64_t start_ns);

/* The site must last for as long as it has users. */
MUST_CHECK struct error *heap_ledger_allocate(struct heap_ledger *ledger, const struct event *event,
                                              struct heap_site *site);
MUST_CHECK struct error *heap_ledger_free(struct heap_ledger *ledger, const struct event *event);

/* Ends all the blocks of a process, or with `pid` 0 of every one. */
MUST_CHECK struct error *heap_ledger_end(struct heap_ledger *ledger, uint32_t pid, uint64_t time_ns,
                                         enum block_fate fate);

/* Orphans the blocks of the processes that have left the table, though no exit was known to be their last. */
MUST_CHECK struct error *heap_ledger_sweep(struct heap_ledger *ledger, const struct process_table *processes);

/* After this, the batches so far give the four metrics as they stand. */
MUST_CHECK struct error *heap_ledger_flush(struct heap_ledger *ledger, struct batch *batch);

struct heap_totals heap_ledger_totals(const struct heap_ledger *ledger);
