/* A hash table from 64-bit keys to pointers, which the caller owns. A zeroed map is empty. */
#pragma once

#include "base/compiler.h"

struct map_entry {
    uint64_t key;
    void *value; /* NULL in a free slot */
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
    bool of_blocks; /* the keys are an allocator's addresses, which come in runs; set it while the map is empty */
};

void map_deinit(struct map *map);

/* The value for `key`, or NULL. */
void *map_get(const struct map *map, uint64_t key);

/* Adds or replaces. `value` is not NULL. False when memory runs out. */
MUST_CHECK bool map_put(struct map *map, uint64_t key, void *value);

/* Returns the value that was removed, or NULL. */
void *map_remove(struct map *map, uint64_t key);

/* Removes each entry for which `drop` is true. `drop` may free the value, and may see a kept entry twice. */
void map_remove_if(struct map *map, bool (*drop)(void *value, void *context), void *context);

/* The first entry in use at or after `slot`, or NULL. */
struct map_entry *map_next(const struct map *map, size_t slot);

/* Loops with `entry` pointing at each entry. The map must not change meanwhile. */
#define MAP_EACH(entry, map)                                                                           \
    for (struct map_entry *entry = map_next(map, 0); (entry); /* NOLINT(bugprone-macro-parentheses) */ \
         (entry) = map_next(map, (size_t)((entry) - (map)->entries) + 1))
