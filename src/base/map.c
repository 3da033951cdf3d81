#include "base/map.h"

#include <stdlib.h>

#include "base/hash.h"

/* Neighbouring blocks get neighbouring slots, which saves most cache misses. Longer runs would lengthen the probes. */
enum {
    RUN_BYTES = 512,
    BYTES_PER_SLOT = 16,
};

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

static size_t home_slot(const struct map *map, uint64_t key)
{
    uint64_t offset = map->of_blocks ? key % RUN_BYTES : 0;
    return (hash_pair(key - offset, 0) + offset / BYTES_PER_SLOT) & (map->capacity - 1);
}

/* The entry for `key`, or the free one where it belongs. */
static struct map_entry *probe(const struct map *map, uint64_t key)
{
    size_t slot = home_slot(map, key);
    while (map->entries[slot].value && map->entries[slot].key != key)
        slot = (slot + 1) & (map->capacity - 1);
    return &map->entries[slot];
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->count ? probe(map, key)->value : NULL;
}

struct map_entry *map_next(const struct map *map, size_t slot)
{
    for (; slot < map->capacity; slot++) {
        if (map->entries[slot].value)
            return &map->entries[slot];
    }
    return NULL;
}

static bool grow(struct map *map)
{
    struct map grown = {
        .count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16, .of_blocks = map->of_blocks};
    grown.entries = calloc(grown.capacity, sizeof(*grown.entries));
    if (!grown.entries)
        return false;
    MAP_EACH(entry, map)
        *probe(&grown, entry->key) = *entry;
    free(map->entries);
    *map = grown;
    return true;
}

bool map_put(struct map *map, uint64_t key, void *value)
{
    if (map->count >= map->capacity / 2 && !grow(map))
        return false;
    struct map_entry *entry = probe(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){.key = key, .value = value};
    return true;
}

/* Frees a slot, and moves back the entries that had to probe past it. */
static void vacate(struct map *map, size_t hole)
{
    size_t mask = map->capacity - 1;
    for (size_t slot = (hole + 1) & mask; map->entries[slot].value; slot = (slot + 1) & mask) {
        if (((slot - home_slot(map, map->entries[slot].key)) & mask) >= ((slot - hole) & mask)) {
            map->entries[hole] = map->entries[slot];
            hole = slot;
        }
    }
    map->entries[hole].value = NULL;
    map->count--;
}

void *map_remove(struct map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    struct map_entry *entry = probe(map, key);
    void *value = entry->value;
    if (value)
        vacate(map, (size_t)(entry - map->entries));
    return value;
}

void map_remove_if(struct map *map, bool (*drop)(void *value, void *context), void *context)
{
    for (size_t slot = 0; slot < map->capacity; slot++) {
        while (map->entries[slot].value && drop(map->entries[slot].value, context))
            vacate(map, slot);
    }
}
