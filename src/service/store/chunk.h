/*
 * A dictionary on disk. Its four tables are a profile's, and are cut into chunks of a fixed number of records, so that
 * a query reads only those that it needs. A chunk is compressed with Zstandard, and has each record after its length.
 * All but strings are LEB128 numbers:
 *
 *     binary      path, build id, flags, mapped offset, mapped bytes
 *     location    kind, binary, address; then name, file and line for each function, outermost first
 *     stack       its own id less its caller's, location
 */
#pragma once

#include "profile/profile.h"
#include "service/store/database.h"

/* The numbers are stored. A record refers only to earlier kinds, and to earlier stacks. */
enum word_kind {
    WORD_STRING = 0,
    WORD_BINARY = 1,
    WORD_LOCATION = 2,
    WORD_STACK = 3,
    WORD_KIND_COUNT
};

enum {
    CHUNK_MAX_BYTES = 256 * MIB /* before compression */
};

static inline uint32_t chunk_records(enum word_kind kind)
{
    return kind == WORD_STACK ? 1024 : kind == WORD_LOCATION ? 256 : 64;
}

static inline size_t word_count(const struct profile *profile, enum word_kind kind)
{
    size_t counts[] = {profile->strings.count, profile->binaries.count, profile->locations.count,
                       profile->stacks.count};
    return counts[kind];
}

/* Copies words from one generation's chunks into a profile, each once, as they are asked for. */
struct chunk_reader;

MUST_CHECK struct error *chunk_reader_create(struct database *database, uint64_t generation, struct profile *into,
                                             struct chunk_reader **ret);
void chunk_reader_destroy(struct chunk_reader *reader);
DEFINE_CLEANUP(struct chunk_reader, chunk_reader_destroy)

/* Gives the profile's row for a word. One that is not there is STORE_DAMAGED. */
MUST_CHECK struct error *chunk_reader_copy(struct chunk_reader *reader, enum word_kind kind, uint64_t id,
                                           uint32_t *ret);

/* How many words of a kind there are. */
MUST_CHECK struct error *chunk_reader_count(struct chunk_reader *reader, enum word_kind kind, size_t *ret);
