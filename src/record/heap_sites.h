/* The places that allocate: each stack of each thread is kept once, however many blocks come from it. */
#pragma once

#include "record/batch.h"

struct heap_site {
    size_t users;             /* the ledger's blocks and rows */
    bool used;                /* since the last sweep */
    uint64_t flush_number;    /* the last in which it went into a batch, */
    uint32_t number_in_batch; /* and as which of that batch's sites */
    struct batch_sample sample;
    struct batch_frame frames[];
};

/* A zeroed set is empty. */
struct heap_sites {
    struct map all;    /* by a hash of all that tells them apart */
    struct map by_key; /* some of them again, by keys that spare the caller from resolving a stack */
};

void heap_sites_deinit(struct heap_sites *sites);

/* The site with this thread and these frames. Unless `key` is 0, heap_sites_find() gives it from now on. */
MUST_CHECK struct error *heap_sites_intern(struct heap_sites *sites, const struct batch_sample *sample,
                                           const struct batch_frame *frames, uint64_t key, struct heap_site **ret);
struct heap_site *heap_sites_find(struct heap_sites *sites, uint64_t key);

/* Forgets those that have fallen out of use, and keeps the binaries of the others from retiring. */
void heap_sites_sweep(struct heap_sites *sites, uint64_t now_ns);
