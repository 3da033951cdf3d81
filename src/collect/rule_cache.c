#include "collect/rule_cache.h"

#include <string.h>

#include "base/hash.h"
#include "base/index.h"

struct rule_cache {
    struct rule_cache_memory memory;
    struct index rule_index;
    uint32_t next_rule, rule_limit; /* in the half of the rules that is in use */
    uint64_t last_version;
};

struct error *rule_cache_create(struct rule_cache_memory memory, struct rule_cache **ret)
{
    struct rule_cache *cache = malloc(sizeof(*cache));
    TRY_ALLOC(cache);
    *cache = (struct rule_cache){.memory = memory, .next_rule = RULE_NUMBER_FIRST_FREE, .rule_limit = CACHE_RULES / 2};
    memory.directory->rules[RULE_NUMBER_FRAME_POINTER] =
        (struct rule){.kind = RULE_FRAME_POINTER, .flags = RULE_CALLERS_ONLY};
    *ret = cache;
    return NULL;
}

void rule_cache_destroy(struct rule_cache *cache)
{
    index_deinit(&cache->rule_index);
    free(cache);
}

static struct cache_tag tag_of(uint32_t file_id, uint64_t elf_vaddr)
{
    return (struct cache_tag){file_id, (uint32_t)(elf_vaddr / RULE_BLOCK_BYTES)};
}

static struct cache_set *set_of(const struct rule_cache *cache, struct cache_tag tag)
{
    return &cache->memory.sets[cache_set_index(tag) & (cache->memory.set_count - 1)];
}

enum rule_presence rule_cache_lookup(const struct rule_cache *cache, uint32_t file_id, uint64_t elf_vaddr)
{
    struct cache_tag tag = tag_of(file_id, elf_vaddr);
    const struct cache_set *set = set_of(cache, tag);
    uint32_t offset = elf_vaddr % RULE_BLOCK_BYTES;
    if (cache_find_rule_number(set, tag, offset) != RULE_NUMBER_MISS)
        return RULE_PRESENT;
    return cache_find_way(set, tag, offset) < 0 ? RULE_ABSENT : RULE_UNUSABLE;
}

/* A rule that finds no room is a miss, which costs time and is still right. */
static uint16_t intern_rule(struct rule_cache *cache, const struct rule *rule)
{
    if (rule->kind == RULE_MISS)
        return RULE_NUMBER_MISS;
    struct rule *rules = cache->memory.directory->rules;
    uint64_t words[2] = {0};
    memcpy(words, rule, sizeof(*rule));
    uint64_t hash = hash_pair(words[0], words[1]);
    struct index_probe probe = index_probe(&cache->rule_index, hash);
    for (uint32_t number; index_next(&cache->rule_index, &probe, &number);) {
        if (memcmp(&rules[number], rule, sizeof(*rule)) == 0)
            return (uint16_t)number;
    }
    if (cache->next_rule == cache->rule_limit || !index_add(&cache->rule_index, hash, cache->next_rule))
        return RULE_NUMBER_MISS;
    rules[cache->next_rule] = *rule;
    return (uint16_t)cache->next_rule++;
}

static void begin_change(struct cache_set *set)
{
    __atomic_store_n(&set->version, set->version + 1, __ATOMIC_RELAXED);
    __atomic_thread_fence(__ATOMIC_RELEASE);
}

static void end_change(struct cache_set *set)
{
    __atomic_store_n(&set->version, set->version + 1, __ATOMIC_RELEASE);
}

/*
 * Over months, the rules of programs that have long gone use up the numbers. The cache then starts afresh in the other
 * half of them, so that a walk which has just read a number still finds its rule.
 */
static void start_afresh(struct rule_cache *cache)
{
    for (struct cache_set *set = cache->memory.sets; set < cache->memory.sets + cache->memory.set_count; set++) {
        begin_change(set);
        memset(set->tags, 0, sizeof(set->tags));
        end_change(set);
    }
    index_deinit(&cache->rule_index);
    bool was_first_half = cache->rule_limit < CACHE_RULES;
    cache->next_rule = was_first_half ? cache->rule_limit : RULE_NUMBER_FIRST_FREE;
    cache->rule_limit = was_first_half ? CACHE_RULES : CACHE_RULES / 2;
}

static uint32_t count_free_ways(const struct cache_set *set)
{
    uint32_t count = 0;
    for (uint32_t way = 0; way < CACHE_WAYS; way++)
        count += !set->tags[way].file_id;
    return count;
}

bool rule_cache_has_room(const struct rule_cache *cache, uint32_t file_id, uint64_t elf_vaddr)
{
    return count_free_ways(set_of(cache, tag_of(file_id, elf_vaddr))) > 0;
}

static uint32_t choose_way(struct cache_set *set)
{
    for (uint32_t way = 0; way < CACHE_WAYS; way++) {
        if (!set->tags[way].file_id)
            return way;
    }
    return set->next_victim++ % CACHE_WAYS;
}

/* `rows` are those that hold in the block at `block_vaddr`; the first may start before it. */
static void install_block(struct rule_cache *cache, uint32_t file_id, uint64_t block_vaddr, const struct rule_row *rows,
                          size_t count, enum install_mode mode)
{
    struct cache_tag tag = tag_of(file_id, block_vaddr);
    struct cache_set *set = set_of(cache, tag);
    if (mode == INSTALL_WHERE_FREE &&
        (count > (size_t)count_free_ways(set) * CACHE_ROWS || cache_find_way(set, tag, 0) >= 0))
        return;
    begin_change(set);
    for (size_t way = 0; way < CACHE_WAYS; way++) {
        if (set->tags[way].file_id == tag.file_id && set->tags[way].block == tag.block)
            set->tags[way].file_id = 0;
    }
    /* Real code comes nowhere near filling a whole set with one block. What is left over stays a miss. */
    for (size_t done = 0; done < MIN(count, (size_t)CACHE_WAYS * CACHE_ROWS); done += CACHE_ROWS) {
        uint32_t way = choose_way(set);
        size_t taken = MIN(count - done, (size_t)CACHE_ROWS);
        struct cache_rows *into = &set->rows[way];
        for (size_t i = 0; i < CACHE_ROWS; i++) {
            const struct rule_row *row = &rows[done + MIN(i, taken - 1)];
            into->starts[i] = (uint8_t)(MAX(row->elf_vaddr, block_vaddr) - block_vaddr);
            into->rule_numbers[i] = i < taken ? intern_rule(cache, &row->rule) : into->rule_numbers[taken - 1];
        }
        set->tags[way] = tag;
        set->first[way] = into->starts[0];
        set->last[way] =
            (uint8_t)((done + taken < count ? rows[done + taken].elf_vaddr - block_vaddr : RULE_BLOCK_BYTES) - 1);
    }
    end_change(set);
}

void rule_cache_install(struct rule_cache *cache, uint32_t file_id, const struct rule_row *rows, size_t count,
                        uint64_t end_elf_vaddr, enum install_mode mode)
{
    if (cache->rule_limit - cache->next_rule < MIN(count, (size_t)CACHE_RULES / 8))
        start_afresh(cache);
    for (uint64_t block = rows[0].elf_vaddr; block < end_elf_vaddr; block += RULE_BLOCK_BYTES)
        __builtin_prefetch(set_of(cache, tag_of(file_id, block)));
    size_t first = 0;
    for (uint64_t block = rows[0].elf_vaddr; block < end_elf_vaddr; block += RULE_BLOCK_BYTES) {
        while (first + 1 < count && rows[first + 1].elf_vaddr <= block)
            first++;
        size_t end = first + 1;
        while (end < count && rows[end].elf_vaddr < block + RULE_BLOCK_BYTES)
            end++;
        install_block(cache, file_id, block, &rows[first], end - first, mode);
    }
}

static int compare_ids(const void *left, const void *right)
{
    return COMPARE(*(const uint32_t *)left, *(const uint32_t *)right);
}

/* No walk can be in these files, so there is no reader to warn. */
void rule_cache_remove_files(struct rule_cache *cache, uint32_t *file_ids, size_t count)
{
    qsort(file_ids, count, sizeof(*file_ids), compare_ids);
    for (size_t index = 0; count && index < cache->memory.set_count; index++) {
        struct cache_tag *tags = cache->memory.sets[index].tags;
        for (size_t way = 0; way < CACHE_WAYS; way++) {
            uint32_t id = tags[way].file_id;
            if (id >= file_ids[0] && id <= file_ids[count - 1] &&
                bsearch(&id, file_ids, count, sizeof(id), compare_ids))
                tags[way].file_id = 0;
        }
    }
}

bool rule_cache_knows_mapping(const struct rule_cache *cache, uint64_t space_id, uint64_t exec_pages, uint64_t address)
{
    int index = space_find_table(cache->memory.directory, space_id);
    if (index < 0)
        return false;
    const struct space_table *table = &cache->memory.tables[index];
    return table->exec_pages == exec_pages && space_find_mapping(table, address);
}

/* The space's own table, or else a free one, or else the oldest in its set. */
static size_t choose_table(const struct rule_cache *cache, uint64_t space_id)
{
    int own = space_find_table(cache->memory.directory, space_id);
    if (own >= 0)
        return (size_t)own;
    size_t first = space_id % SPACE_SETS * SPACE_WAYS, oldest = first;
    for (size_t index = first + 1; index < first + SPACE_WAYS; index++) {
        if (cache->memory.tables[index].version < cache->memory.tables[oldest].version)
            oldest = index;
    }
    return oldest;
}

static void withdraw_table(struct rule_cache *cache, size_t index)
{
    __atomic_store_n(&cache->memory.tables[index].version, 0, __ATOMIC_RELAXED);
    cache->memory.directory->space_ids[index] = 0;
    __atomic_thread_fence(__ATOMIC_RELEASE);
}

void rule_cache_publish(struct rule_cache *cache, const struct space_snapshot *snapshot)
{
    size_t index = choose_table(cache, snapshot->space_id);
    withdraw_table(cache, index);

    struct space_table *table = &cache->memory.tables[index];
    table->space_id = snapshot->space_id;
    table->exec_pages = snapshot->exec_pages;
    table->valid_ns = snapshot->valid_ns;
    for (size_t i = 0; i < SPACE_MAPPINGS; i++)
        table->mappings[i] = i < snapshot->count ? snapshot->mappings[i] : (struct space_mapping){.start = INT64_MAX};
    __atomic_store_n(&table->version, ++cache->last_version, __ATOMIC_RELEASE);
    cache->memory.directory->space_ids[index] = snapshot->space_id;
}

void rule_cache_withdraw(struct rule_cache *cache, uint64_t space_id)
{
    int index = space_id ? space_find_table(cache->memory.directory, space_id) : -1;
    if (index >= 0)
        withdraw_table(cache, (size_t)index);
}

void rule_cache_withdraw_all(struct rule_cache *cache)
{
    for (size_t index = 0; index < SPACE_TABLES; index++) {
        if (cache->memory.directory->space_ids[index])
            withdraw_table(cache, index);
    }
}
