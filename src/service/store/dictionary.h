/*
 * The generation of the dictionary that pushes add to, whole in memory. It gives each name, frame and stack one id.
 * Nothing is ever taken out: once it is large or old the next generation begins, and it goes with its last entry.
 */
#pragma once

#include "service/store/chunk.h"
#include "service/store/fingerprint.h"

struct dictionary;

/* Reads what has been saved of a generation, which may be nothing. */
MUST_CHECK struct error *dictionary_load(struct database *database, uint64_t generation, struct dictionary **ret);
void dictionary_destroy(struct dictionary *dictionary);
DEFINE_CLEANUP(struct dictionary, dictionary_destroy)

struct dictionary_size {
    uint64_t generation;
    size_t stacks;
    size_t memory_bytes, disk_bytes;
};

struct dictionary_size dictionary_size(const struct dictionary *dictionary);

/* Makes `profile` the one whose stacks the next two take. Neither it nor its fingerprints may change meanwhile. */
MUST_CHECK struct error *dictionary_begin(struct dictionary *dictionary, const struct profile *profile,
                                          const fingerprint *stacks);

/* A hint that this stack will be added soon. */
void dictionary_prefetch(const struct dictionary *dictionary, uint32_t stack);

/* Gives the id of what the store keeps of it (fingerprint.h). */
MUST_CHECK struct error *dictionary_add_stack(struct dictionary *dictionary, uint32_t stack, uint32_t *ret);

/* Writes what is new. If the transaction is not committed, the dictionary is of no more use. */
MUST_CHECK struct error *dictionary_save(struct dictionary *dictionary, struct database *database);
