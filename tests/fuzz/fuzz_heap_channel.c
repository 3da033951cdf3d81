/*
 * What a program can write into the allocation hook's channel. The input's parts are the records of two lanes, and then
 * bytes to scribble over the control words and the rule cache. Records count as this process's own, and a word that
 * begins with 0xc0de is an offset into its code, so that they reach the walker and the cache.
 */
#include "fuzz.h"

#include "base/clock.h"
#include "collect/heap_reader.h"
#include "record/resolver.h"

#define CODE_MARK 0xc0de

static struct channel_memory *memory;
static struct heap_reader *reader;
static struct resolver *resolver;

static void set_up(void)
{
    static struct heap_channel *channel;
    static struct debug_search search;
    REQUIRE(succeeds(heap_channel_create(&channel)));
    memory = heap_channel_memory(channel);
    REQUIRE(succeeds(heap_reader_create(&(struct collector_settings){.channel = channel}, &reader)));
    struct resolver_settings settings = {.search = &search, .hook_cache = heap_reader_rule_cache(reader)};
    REQUIRE(succeeds(resolver_create(&settings, &resolver)));
    REQUIRE(succeeds(resolver_follow(resolver, (uint32_t)getpid(), false)));
}

static void write_lane(size_t index, struct cursor part)
{
    uint64_t *head = &memory->lanes[index].head;
    uint8_t *into = &memory->records[index][*head % LANE_BYTES];
    size_t size = MIN(cursor_left(&part), CHANNEL_RECORD_BYTES) / 8 * 8;
    for (size_t at = 0; at < size; at += sizeof(uint64_t)) {
        uint64_t word = cursor_u64(&part);
        word = word >> 48 == CODE_MARK ? (uintptr_t)resolver_handle + word % MIB : word;
        memcpy(into + at, &word, sizeof(word));
    }
    *head += size;
}

static void scribble(struct cursor part)
{
    struct cache_directory *directory = &memory->directory;
    uint64_t *ids = &directory->space_ids[(uint32_t)getpid() % SPACE_SETS * SPACE_WAYS];
    struct {
        void *start;
        size_t size;
    } areas[] = {
        {memory->control.losers, sizeof(memory->control.losers)},
        {ids, SPACE_WAYS * sizeof(*ids)},
        {&memory->tables[ids - directory->space_ids], sizeof(struct space_table)},
        {directory->rules, 256 * sizeof(struct rule)},
    };
    for (uint32_t place; place = cursor_u32(&part), !part.failed;) {
        uint8_t byte = cursor_u8(&part), area = cursor_u8(&part) % (ARRAY_SIZE(areas) + 1);
        if (area < ARRAY_SIZE(areas))
            ((uint8_t *)areas[area].start)[place % areas[area].size] = byte;
        for (size_t i = 0; area == ARRAY_SIZE(areas) && i < 256; i++)
            ((uint8_t *)&memory->sets[(place / 512 + i) % CACHE_SETS])[place % sizeof(struct cache_set)] = byte;
    }
}

static struct error *resolve(void *last_ns, const struct event *event)
{
    REQUIRE(event->time_ns >= *(uint64_t *)last_ns);
    *(uint64_t *)last_ns = event->time_ns;
    struct event own = *event;
    own.pid = own.tid = (uint32_t)getpid();
    own.sample.space_id = own.pid;
    return resolver_handle(resolver, &own);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static uint64_t last_ns;
    if (!memory)
        set_up();
    struct cursor input = cursor_of(bytes, size);
    write_lane(0, next_part(&input));
    write_lane(1, next_part(&input));
    scribble(input);
    heap_reader_begin(reader, clock_now_ns(CLOCK_MONOTONIC) - (uint64_t)proc_own_clock_offset_ns());
    REQUIRE(succeeds(heap_reader_finish(reader, resolve, &last_ns)));
    batch_clear(resolver_batch(resolver));
    return 0;
}
