#include "record/refill.h"

#include "base/clock.h"

/*
 * Return addresses repeat, but interrupted addresses scatter, so a miss brings in its neighbours too. A small file can
 * afford to come in whole after a few misses; a compiler's would flood the cache with code that never runs.
 */
enum {
    NARROW_REGION_BYTES = 4 << 10,
    WIDE_REGION_BYTES = 64 << 10,
    SMALL_MAPPING_BYTES = 4 << 20
};

/* Code that took another's place may soon be replaced in turn, and each time the kernel would use stale rules. */
#define PROBATION_NS SECOND_NS

#define DEAD_CODE_LIMIT_BYTES (2 * MIB)

struct refiller {
    struct rule_cache *cache;
    struct rule_row rows[NARROW_REGION_BYTES];
    VECTOR(const struct mapping *) chosen;
    struct space_snapshot snapshot;
    VECTOR(uint32_t) dead_ids; /* of files that have gone, and still take room in the cache */
    size_t dead_bytes;
    bool withholds_generated; /* in the refill at hand */
};

struct error *refiller_create(struct rule_cache *cache, struct refiller **ret)
{
    TRY_ALLOC(*ret = calloc(1, sizeof(**ret)));
    (*ret)->cache = cache;
    return NULL;
}

void refiller_destroy(struct refiller *refiller)
{
    vector_deinit(&refiller->chosen);
    vector_deinit(&refiller->dead_ids);
    free(refiller);
}

static void install(struct refiller *refiller, struct binary *binary, uint64_t elf_vaddr, size_t size,
                    enum install_mode mode)
{
    size_t count = unwind_module_compile(binary->module, elf_vaddr, size, refiller->rows);
    rule_cache_install(refiller->cache, binary->id, refiller->rows, count, elf_vaddr + size, mode);
    binary->installed_bytes += size;
}

static void install_region(struct refiller *refiller, const struct mapping *mapping, uint64_t elf_vaddr)
{
    size_t size = mapping->end - mapping->start <= SMALL_MAPPING_BYTES ? WIDE_REGION_BYTES : NARROW_REGION_BYTES;
    uint64_t first = elf_vaddr / size * size;
    for (uint64_t at = first; at - first < size; at += NARROW_REGION_BYTES) {
        if (at + NARROW_REGION_BYTES > mapping->start - mapping->bias && at < mapping->end - mapping->bias)
            install(refiller, mapping->binary, at, NARROW_REGION_BYTES, INSTALL_WHERE_FREE);
    }
}

static void refill_rules(struct refiller *refiller, const struct mapping *mapping, uint64_t address)
{
    struct binary *binary = mapping->binary;
    uint64_t elf_vaddr = address - mapping->bias;
    enum rule_presence presence = rule_cache_lookup(refiller->cache, binary->id, elf_vaddr);
    if (presence == RULE_ABSENT && rule_cache_has_room(refiller->cache, binary->id, elf_vaddr)) {
        install_region(refiller, mapping, elf_vaddr);
        presence = rule_cache_lookup(refiller->cache, binary->id, elf_vaddr);
    }
    if (presence == RULE_PRESENT)
        return;
    if (presence == RULE_UNUSABLE) {
        /* It stays so, unless the walk has just worked out a rule for code without CFI. */
        unwind_module_compile(binary->module, elf_vaddr, 1, refiller->rows);
        if (refiller->rows[0].rule.kind == RULE_MISS)
            return;
    }
    install(refiller, binary, elf_vaddr / RULE_BLOCK_BYTES * RULE_BLOCK_BYTES, RULE_BLOCK_BYTES, INSTALL_ALWAYS);
}

static bool may_publish(const struct refiller *refiller, const struct mapping *mapping, uint64_t now_ns)
{
    if (refiller->withholds_generated && !mapping->binary->module)
        return false;
    return mapping->usable && !(mapping->replaced_another && now_ns < mapping->mapped_ns + PROBATION_NS);
}

static int compare_latest_first(const void *left, const void *right)
{
    return COMPARE((*(const struct mapping *const *)right)->used_ns, (*(const struct mapping *const *)left)->used_ns);
}

static int compare_starts(const void *left, const void *right)
{
    return COMPARE((*(const struct mapping *const *)left)->start, (*(const struct mapping *const *)right)->start);
}

static struct error *publish(struct refiller *refiller, const struct address_space *space, const struct event *event)
{
    refiller->chosen.count = 0;
    VECTOR_EACH(mapping, &space->mappings) {
        if (may_publish(refiller, mapping, event->time_ns))
            TRY_ALLOC(VECTOR_PUSH(&refiller->chosen, mapping));
    }
    if (refiller->chosen.count > SPACE_MAPPINGS) {
        VECTOR_SORT(&refiller->chosen, compare_latest_first);
        refiller->chosen.count = SPACE_MAPPINGS;
        VECTOR_SORT(&refiller->chosen, compare_starts);
    }

    struct space_snapshot *snapshot = &refiller->snapshot;
    snapshot->space_id = event->sample.space_id;
    snapshot->exec_pages = event->sample.exec_pages;
    snapshot->valid_ns = event->time_ns;
    snapshot->count = 0;
    VECTOR_EACH(item, &refiller->chosen) {
        const struct mapping *mapping = *item;
        snapshot->mappings[snapshot->count++] = (struct space_mapping){
            .start = mapping->start,
            .bias = mapping->bias,
            .size = (uint32_t)MIN(mapping->end - mapping->start, UINT32_MAX),
            .file_id = mapping->binary->module ? mapping->binary->id : FILE_ID_GENERATED,
        };
    }
    rule_cache_publish(refiller->cache, snapshot);
    return NULL;
}

struct error *refill(struct refiller *refiller, const struct address_space *space, const struct event *event,
                     const uint64_t *frames, size_t count, bool withholds_generated)
{
    refiller->withholds_generated = withholds_generated;
    const struct mapping *previous = NULL;
    bool table_lacks = false;
    for (size_t i = 0; i < count; i++) {
        uint64_t address = frame_address(frames[i]);
        const struct mapping *mapping = address_space_find(space, address);
        if (!mapping || !may_publish(refiller, mapping, event->time_ns))
            continue;
        if (mapping->binary->module) {
            refill_rules(refiller, mapping, address);
            /* The kernel meets a trampoline as a return address, and learns only from its rule that it is exact. */
            if (i > 0 && frames[i] & FRAME_EXACT)
                refill_rules(refiller, mapping, address - 1);
        }
        if (mapping != previous && !table_lacks)
            table_lacks =
                !rule_cache_knows_mapping(refiller->cache, event->sample.space_id, event->sample.exec_pages, address);
        previous = mapping;
    }
    return table_lacks ? publish(refiller, space, event) : NULL;
}

struct error *refiller_forget(struct refiller *refiller, struct binary *const *binaries, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (binaries[i]->installed_bytes)
            TRY_ALLOC(VECTOR_PUSH(&refiller->dead_ids, binaries[i]->id));
        refiller->dead_bytes += binaries[i]->installed_bytes;
    }
    if (refiller->dead_bytes >= DEAD_CODE_LIMIT_BYTES) {
        rule_cache_remove_files(refiller->cache, refiller->dead_ids.items, refiller->dead_ids.count);
        refiller->dead_ids.count = refiller->dead_bytes = 0;
    }
    return NULL;
}
