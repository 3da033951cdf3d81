/*
 * A short cut to the id of a stack that has been seen before. Looking it up frame by frame takes a chain of cache
 * misses for each, on the one thread that all pushes share. Its fingerprint, a wide hash of all that the store keeps of
 * it, is worked out beforehand on the push's own thread, and leads to the id in one.
 */
#pragma once

#include "profile/profile.h"

typedef __uint128_t fingerprint;

/*
 * What the store keeps of a location: a named frame loses its address, and its binary's build id, so that a program
 * that is built again has the same stacks. One without a name keeps what could name it. Rows are the profile's own.
 */
struct profile_location kept_location(const struct profile_location *location);
struct profile_binary kept_binary(const struct profile_binary *binary, bool by_name);

/* Gives an array with one for each of the profile's stacks, for the caller to free. */
MUST_CHECK struct error *fingerprints_of_stacks(const struct profile *profile, fingerprint **ret);

/* Of a fixed size, so it forgets. */
struct fingerprint_cache;

/* NULL if memory runs out. */
struct fingerprint_cache *fingerprint_cache_create(void);
void fingerprint_cache_destroy(struct fingerprint_cache *cache);

void fingerprint_cache_prefetch(const struct fingerprint_cache *cache, fingerprint key);

/* 0 if it is not there. */
uint32_t fingerprint_cache_get(const struct fingerprint_cache *cache, fingerprint key);
void fingerprint_cache_put(struct fingerprint_cache *cache, fingerprint key, uint32_t id);
