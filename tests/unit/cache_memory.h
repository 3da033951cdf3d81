/* A rule cache in ordinary memory, read as the kernel reads it. */
#pragma once

#include "unit.h"

#include "collect/rule_cache.h"

struct test_cache {
    struct cache_directory directory;
    struct cache_set sets[CACHE_SETS];
    struct space_table tables[SPACE_TABLES];
    struct rule_cache *writer;
};

static inline struct test_cache *test_cache_create(void)
{
    struct test_cache *cache = calloc(1, sizeof(*cache));
    if (!cache)
        abort();
    assert_ok(rule_cache_create((struct rule_cache_memory){&cache->directory, cache->sets, cache->tables, CACHE_SETS},
                                &cache->writer));
    return cache;
}

static inline void test_cache_destroy(struct test_cache *cache)
{
    rule_cache_destroy(cache->writer);
    free(cache);
}
DEFINE_CLEANUP(struct test_cache, test_cache_destroy)

static inline struct rule test_cache_rule(const struct test_cache *cache, uint32_t file_id, uint64_t elf_vaddr)
{
    struct cache_tag tag = {file_id, (uint32_t)(elf_vaddr / RULE_BLOCK_BYTES)};
    const struct cache_set *set = &cache->sets[cache_set_index(tag)];
    return cache->directory.rules[cache_find_rule_number(set, tag, elf_vaddr % RULE_BLOCK_BYTES)];
}

static inline const struct space_mapping *test_cache_mapping(const struct test_cache *cache, uint64_t space_id,
                                                             uint64_t address)
{
    int index = space_find_table(&cache->directory, space_id);
    return index < 0 ? NULL : space_find_mapping(&cache->tables[index], address);
}
