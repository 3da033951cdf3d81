#include "record/heap_ledger.h"

#include <math.h>

#include "base/hash.h"

/*
 * A block that is freed within a moment shares a row, unless it was held at a peak. Each span of the recording has a
 * peak of its own, so that the peak of any range of whole spans can be found. Both are finer when blocks are few.
 */
#define SPARSE_INTERVAL_BYTES (64 * KIB)
#define SPARSE_GRAIN ((struct grain){.moment_ns = MILLISECOND_NS, .span_ns = HEAP_SLOT_NS})
#define DENSE_GRAIN ((struct grain){.moment_ns = HEAP_SLOT_NS, .span_ns = SECOND_NS})

#define MAX_BLOCK_BYTES (UINT64_C(1) << 47) /* the size of an address space */
#define UNMAP_GRAIN_BYTES ((uint64_t)getpagesize())
#define PASSED_ON UINT32_MAX

struct held_block {
    struct heap_block block;
    uint64_t address;
    uint32_t fresh_slot; /* where `fresh` has it, or PASSED_ON */
};

struct heap {
    struct map blocks;                    /* by address */
    VECTOR(struct held_block *) mappings; /* disjoint and, as mmap gives them, from the highest address down */
};

struct ended_block {
    struct heap_block block;
    struct heap_ending ending;
};

struct heap_ledger {
    uint64_t interval_bytes;
    struct grain {
        uint64_t moment_ns, span_ns;
    } grain;
    uint64_t now_ns;  /* it moves on with every event, so no two have the same time */
    struct map heaps; /* by pid */
    VECTOR(struct held_block *) fresh;
    struct heap_rows rows;
    struct heap_totals totals;

    uint64_t held_bytes, peak_bytes, peak_ns;
    uint64_t span_start_ns, span_end_ns;         /* a block from before the span may be at the peak of the one before */
    VECTOR(struct ended_block) ended_since_peak; /* brief ones, which may share rows after all if it is surpassed */
};

struct error *heap_ledger_create(uint64_t interval_bytes, struct heap_ledger **ret)
{
    TRY_ALLOC(*ret = calloc(1, sizeof(**ret)));
    (*ret)->interval_bytes = interval_bytes;
    (*ret)->grain = interval_bytes >= SPARSE_INTERVAL_BYTES ? SPARSE_GRAIN : DENSE_GRAIN;
    return NULL;
}

static void heap_destroy(struct heap *heap)
{
    MAP_EACH(entry, &heap->blocks)
        free(entry->value);
    VECTOR_EACH(mapping, &heap->mappings)
        free(*mapping);
    map_deinit(&heap->blocks);
    vector_deinit(&heap->mappings);
    free(heap);
}

DEFINE_CLEANUP(struct heap, heap_destroy)

void heap_ledger_destroy(struct heap_ledger *ledger)
{
    MAP_EACH(entry, &ledger->heaps)
        heap_destroy(entry->value);
    map_deinit(&ledger->heaps);
    vector_deinit(&ledger->fresh);
    vector_deinit(&ledger->ended_since_peak);
    heap_rows_deinit(&ledger->rows);
    free(ledger);
}

static struct error *release_peak(struct heap_ledger *ledger, bool stands)
{
    VECTOR_EACH(ended, &ledger->ended_since_peak) {
        TRY((stands ? heap_rows_add : heap_rows_share)(&ledger->rows, &ended->block, ended->ending));
        ended->block.site->users--;
    }
    ledger->ended_since_peak.count = 0;
    return NULL;
}

static void set_peak(struct heap_ledger *ledger)
{
    ledger->peak_bytes = ledger->held_bytes;
    ledger->peak_ns = ledger->now_ns;
    ledger->totals.peak_bytes = MAX(ledger->totals.peak_bytes, ledger->held_bytes);
}

static struct error *advance(struct heap_ledger *ledger, uint64_t time_ns)
{
    time_ns = MAX(MAX(time_ns, ledger->rows.start_ns), ledger->now_ns + 1);
    if (time_ns >= ledger->span_end_ns) {
        uint64_t span_ns = ledger->grain.span_ns;
        ledger->span_end_ns = time_ns + span_ns - (time_ns - ledger->rows.start_ns) % span_ns;
        ledger->span_start_ns = ledger->now_ns;
        TRY(release_peak(ledger, true));
        set_peak(ledger);
    }
    ledger->now_ns = time_ns;
    return NULL;
}

static struct error *make_fresh(struct heap_ledger *ledger, struct held_block *held)
{
    held->fresh_slot = (uint32_t)ledger->fresh.count;
    TRY_ALLOC(ledger->fresh.count < PASSED_ON && VECTOR_PUSH(&ledger->fresh, held));
    return NULL;
}

/* For a block that its heap has just taken. */
static struct error *hold(struct heap_ledger *ledger, struct held_block *held)
{
    held->block.site->users++;
    ledger->totals.live_bytes += held->block.bytes;
    ledger->held_bytes += held->block.bytes;
    if (ledger->held_bytes > ledger->peak_bytes) {
        TRY(release_peak(ledger, false));
        set_peak(ledger);
    }
    return make_fresh(ledger, held);
}

/* Ends a block, but leaves taking it from its heap and freeing it to the caller. */
static struct error *end(struct heap_ledger *ledger, const struct held_block *held, enum block_fate fate)
{
    const struct heap_block *block = &held->block;
    struct heap_ending ending = {.lifetime_ns = ledger->now_ns - block->time_ns, .fate = fate};
    block->site->users--;
    ledger->held_bytes -= block->bytes;
    ledger->totals.live_bytes -= fate == FATE_ORPHANED ? 0 : block->bytes;
    ledger->totals.unknown_bytes += fate == FATE_UNKNOWN ? block->bytes : 0;
    if (held->fresh_slot == PASSED_ON)
        return heap_rows_add_fate(&ledger->rows, block, ending);

    struct held_block *last = ledger->fresh.items[--ledger->fresh.count];
    ledger->fresh.items[held->fresh_slot] = last;
    last->fresh_slot = held->fresh_slot;
    bool is_brief = ending.lifetime_ns < ledger->grain.moment_ns && block->time_ns > ledger->span_start_ns;
    if (!is_brief || fate == FATE_ORPHANED || block->flags & BLOCK_BEGAN_EARLIER)
        return heap_rows_add(&ledger->rows, block, ending);
    if (block->time_ns > ledger->peak_ns)
        return heap_rows_share(&ledger->rows, block, ending);
    TRY_ALLOC(VECTOR_PUSH(&ledger->ended_since_peak, (struct ended_block){.block = *block, .ending = ending}));
    block->site->users++;
    return NULL;
}

static struct error *free_address(struct heap_ledger *ledger, struct heap *heap, uint64_t address, enum block_fate fate)
{
    AUTO_FREE struct held_block *held = map_remove(&heap->blocks, address);
    return held ? end(ledger, held, fate) : NULL;
}

/* The slot of the first mapping that begins below `address`. */
static size_t find_below(const struct heap *heap, uint64_t address)
{
    size_t low = 0, high = heap->mappings.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (heap->mappings.items[middle]->address < address)
            high = middle;
        else
            low = middle + 1;
    }
    return low;
}

static struct error *add_block(struct heap_ledger *ledger, struct heap *heap, uint64_t address, struct heap_block block)
{
    AUTO_FREE struct held_block *held = malloc(sizeof(*held));
    TRY_ALLOC(held);
    *held = (struct held_block){.block = block, .address = address};
    if (block.flags & BLOCK_MAPPED) {
        TRY_ALLOC(VECTOR_RESERVE(&heap->mappings, 1));
        size_t slot = find_below(heap, address);
        struct held_block **at = &heap->mappings.items[slot];
        memmove(at + 1, at, (heap->mappings.count++ - slot) * sizeof(struct held_block *));
        *at = held;
    } else {
        TRY_ALLOC(map_put(&heap->blocks, address, held));
    }
    return hold(ledger, TAKE(held));
}

/* What an unmapping leaves of a block is a block of its own, whose allocation has been counted. */
static struct error *keep_part(struct heap_ledger *ledger, struct heap *heap, struct heap_block whole, uint64_t from,
                               uint64_t until)
{
    if (from >= until)
        return NULL;
    struct heap_block part = {.time_ns = ++ledger->now_ns,
                              .size_bytes = until - from,
                              .site = whole.site,
                              .flags = BLOCK_MAPPED | BLOCK_BEGAN_EARLIER};
    part.bytes = (uint64_t)((double)part.size_bytes * heap_block_calls(&whole));
    return add_block(ledger, heap, from, part);
}

static struct error *unmap(struct heap_ledger *ledger, struct heap *heap, uint64_t from, uint64_t size_bytes)
{
    uint64_t until = from + ((size_bytes + UNMAP_GRAIN_BYTES - 1) & ~(UNMAP_GRAIN_BYTES - 1));
    for (size_t slot; from < until && (slot = find_below(heap, until)) < heap->mappings.count;) {
        struct held_block **at = &heap->mappings.items[slot];
        uint64_t block_end = (*at)->address + (*at)->block.size_bytes;
        if (block_end <= from)
            break;
        AUTO_FREE struct held_block *held = *at;
        memmove(at, at + 1, (--heap->mappings.count - slot) * sizeof(struct held_block *));
        TRY(end(ledger, held, FATE_FREED));
        TRY(keep_part(ledger, heap, held->block, until, block_end));
        TRY(keep_part(ledger, heap, held->block, held->address, from));
    }
    return NULL;
}

/* Its size over its chance of being sampled. It is rounded at random, since any fixed way would be a bias. */
static uint64_t weigh(const struct heap_ledger *ledger, uint64_t size_bytes, uint8_t halvings)
{
    if (!ledger->interval_bytes || !size_bytes)
        return size_bytes;
    double bytes = (double)size_bytes / -expm1(-(double)size_bytes / (double)ledger->interval_bytes);
    bytes = MIN(ldexp(bytes, halvings), (double)(2 * MAX_BLOCK_BYTES));
    double chance = (double)(hash_pair(hash_pair(ledger->now_ns, 0), 0) >> 11) * 0x1p-53;
    return (uint64_t)bytes + (chance < bytes - floor(bytes));
}

static struct error *get_heap(struct heap_ledger *ledger, uint32_t pid, struct heap **ret)
{
    if ((*ret = map_get(&ledger->heaps, pid)))
        return NULL;
    AUTO_FREE struct heap *heap = calloc(1, sizeof(*heap));
    TRY_ALLOC(heap && map_put(&ledger->heaps, pid, heap));
    heap->blocks.of_blocks = true;
    *ret = TAKE(heap);
    return NULL;
}

static bool is_possible(const struct raw_block *raw)
{
    return raw->size_bytes <= MAX_BLOCK_BYTES && raw->address <= UINT64_MAX - 2 * MAX_BLOCK_BYTES;
}

struct error *heap_ledger_allocate(struct heap_ledger *ledger, const struct event *event, struct heap_site *site)
{
    const struct raw_block *raw = &event->block;
    if (event->time_ns < ledger->rows.start_ns || !is_possible(raw) || (raw->mapped && !raw->size_bytes))
        return NULL;
    struct heap *heap;
    TRY(get_heap(ledger, event->pid, &heap));
    TRY(advance(ledger, event->time_ns));
    /* A mapping may replace others. A block that is still at this address was freed unseen, who knows when. */
    TRY(raw->mapped ? unmap(ledger, heap, raw->address, raw->size_bytes)
                    : free_address(ledger, heap, raw->address, FATE_UNKNOWN));

    struct heap_block block = {.time_ns = ++ledger->now_ns,
                               .size_bytes = raw->size_bytes,
                               .site = site,
                               .flags = raw->mapped ? BLOCK_MAPPED : 0};
    block.bytes = weigh(ledger, block.size_bytes, raw->halvings);
    ledger->totals.samples++;
    ledger->totals.truncated_samples += site->sample.root == LOCATION_TRUNCATED;
    ledger->totals.calls += heap_block_calls(&block);
    ledger->totals.bytes += (double)block.bytes;
    ledger->totals.variance += (double)block.bytes * (double)(block.bytes - block.size_bytes);
    if (!raw->untracked)
        return add_block(ledger, heap, raw->address, block);
    ledger->totals.unknown_bytes += block.bytes;
    return heap_rows_share(&ledger->rows, &block, (struct heap_ending){.fate = FATE_UNKNOWN});
}

struct error *heap_ledger_free(struct heap_ledger *ledger, const struct event *event)
{
    const struct raw_block *raw = &event->block;
    struct heap *heap = map_get(&ledger->heaps, event->pid);
    if (!heap || !is_possible(raw))
        return NULL;
    TRY(advance(ledger, event->time_ns));
    return raw->mapped ? unmap(ledger, heap, raw->address, raw->size_bytes)
                       : free_address(ledger, heap, raw->address, FATE_FREED);
}

static struct error *end_heap(struct heap_ledger *ledger, uint32_t pid, uint64_t time_ns, enum block_fate fate)
{
    CLEANUP(heap_destroy_pointer) struct heap *heap = map_remove(&ledger->heaps, pid);
    if (!heap)
        return NULL;
    TRY(advance(ledger, time_ns));
    MAP_EACH(entry, &heap->blocks)
        TRY(end(ledger, entry->value, fate));
    VECTOR_EACH(mapping, &heap->mappings)
        TRY(end(ledger, *mapping, fate));
    return NULL;
}

static struct error *end_heaps_but(struct heap_ledger *ledger, const struct process_table *spared, uint64_t time_ns,
                                   enum block_fate fate)
{
    CLEANUP(id_list_deinit) struct id_list pids = {0};
    MAP_EACH(entry, &ledger->heaps)
        TRY_ALLOC(process_table_find(spared, (uint32_t)entry->key) || VECTOR_PUSH(&pids.ids, (uint32_t)entry->key));
    VECTOR_EACH(pid, &pids.ids)
        TRY(end_heap(ledger, *pid, time_ns, fate));
    return NULL;
}

struct error *heap_ledger_end(struct heap_ledger *ledger, uint32_t pid, uint64_t time_ns, enum block_fate fate)
{
    return pid ? end_heap(ledger, pid, time_ns, fate)
               : end_heaps_but(ledger, &(struct process_table){0}, time_ns, fate);
}

struct error *heap_ledger_sweep(struct heap_ledger *ledger, const struct process_table *processes)
{
    return end_heaps_but(ledger, processes, 0, FATE_ORPHANED);
}

struct error *heap_ledger_flush(struct heap_ledger *ledger, struct batch *batch)
{
    TRY(release_peak(ledger, true));
    VECTOR_EACH(held, &ledger->fresh) {
        TRY(heap_rows_add(&ledger->rows, &(*held)->block, (struct heap_ending){.fate = FATE_HELD}));
        (*held)->fresh_slot = PASSED_ON;
    }
    vector_deinit(&ledger->fresh);
    return heap_rows_flush(&ledger->rows, batch);
}

void heap_ledger_start(struct heap_ledger *ledger, uint64_t start_ns)
{
    ledger->rows.start_ns = start_ns;
}

struct heap_totals heap_ledger_totals(const struct heap_ledger *ledger)
{
    return ledger->totals;
}
