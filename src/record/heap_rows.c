#include "record/heap_rows.h"

#include "base/hash.h"
#include "base/radix.h"

enum {
    LIFETIME_CLASS_BITS = 3 /* lifetimes in a shared row are within a factor of 8, and sizes and weights of 2 */
};

/* Until the flush, a shared row has the sums of its sizes and lifetimes. */
struct heap_row {
    struct profile_block block; /* first, to be sorted by its id */
    struct heap_site *site;
    uint64_t class;
};

void heap_rows_deinit(struct heap_rows *rows)
{
    vector_deinit(&rows->own);
    vector_deinit(&rows->shared);
    index_deinit(&rows->index);
    vector_deinit(&rows->fates);
}

static struct heap_row row_of(const struct heap_rows *rows, const struct heap_block *block, struct heap_ending ending)
{
    struct profile_block row = {
        .id = block->time_ns,
        .time_ns = (int64_t)(block->time_ns - rows->start_ns),
        .lifetime_ns = ending.lifetime_ns,
        .size_bytes = block->size_bytes,
        .bytes = (double)block->bytes,
        .count = heap_block_calls(block),
        .samples = 1,
        .fate = ending.fate,
        .flags = block->flags,
    };
    return (struct heap_row){.block = row, .site = block->site};
}

struct error *heap_rows_add(struct heap_rows *rows, const struct heap_block *block, struct heap_ending ending)
{
    TRY_ALLOC(VECTOR_PUSH(&rows->own, row_of(rows, block, ending)));
    block->site->users++;
    return NULL;
}

static uint64_t magnitude(uint64_t value)
{
    return (uint64_t)(63 - __builtin_clzll(value | 1));
}

struct error *heap_rows_share(struct heap_rows *rows, const struct heap_block *block, struct heap_ending ending)
{
    uint64_t slot = (block->time_ns - rows->start_ns) / HEAP_SLOT_NS;
    uint64_t class = slot << 32 | magnitude(block->bytes) << 24 | magnitude(block->size_bytes) << 16 |
                     magnitude(ending.lifetime_ns) / LIFETIME_CLASS_BITS << 8 | ending.fate << 4U | block->flags;
    uint64_t hash = hash_pair((uintptr_t)block->site, class);
    struct index_probe probe = index_probe(&rows->index, hash);
    for (uint32_t number; index_next(&rows->index, &probe, &number);) {
        struct heap_row *row = &rows->shared.items[number];
        if (row->site != block->site || row->class != class)
            continue;
        row->block.time_ns = MIN(row->block.time_ns, (int64_t)(block->time_ns - rows->start_ns));
        row->block.lifetime_ns += ending.lifetime_ns;
        row->block.size_bytes += block->size_bytes;
        row->block.bytes += (double)block->bytes;
        row->block.count += heap_block_calls(block);
        row->block.samples++;
        return NULL;
    }
    struct heap_row row = row_of(rows, block, ending);
    row.block.id = 0;
    row.class = class;
    TRY_ALLOC(VECTOR_PUSH(&rows->shared, row) && index_add(&rows->index, hash, rows->shared.count - 1));
    block->site->users++;
    return NULL;
}

struct error *heap_rows_add_fate(struct heap_rows *rows, const struct heap_block *block, struct heap_ending ending)
{
    uint64_t time_ns = MAX(block->time_ns + ending.lifetime_ns, rows->start_ns) - rows->start_ns;
    TRY_ALLOC(VECTOR_PUSH(&rows->fates,
                          (struct profile_fate){.id = block->time_ns, .time_ns = time_ns, .fate = ending.fate}));
    return NULL;
}

static struct error *flush_row(const struct heap_rows *rows, const struct heap_row *row, struct batch *batch)
{
    struct heap_site *site = row->site;
    if (site->flush_number != rows->flush_number) {
        TRY(batch_add_sample(batch, site->sample, site->frames));
        site->flush_number = rows->flush_number;
        site->number_in_batch = batch->site_count++;
    }
    site->users--;
    struct profile_block block = row->block;
    block.stack = site->number_in_batch;
    block.lifetime_ns /= block.samples;
    block.size_bytes = (block.size_bytes + block.samples - 1) / block.samples; /* up, or exact rows have a variance */
    TRY_ALLOC(VECTOR_PUSH(&batch->blocks, block));
    return NULL;
}

struct error *heap_rows_flush(struct heap_rows *rows, struct batch *batch)
{
    rows->flush_number++;
    TRY_ALLOC(VECTOR_RADIX_SORT(&rows->own)); /* in order of time, they take a fraction of the room in a file */
    VECTOR_EACH(row, &rows->own)
        TRY(flush_row(rows, row, batch));
    VECTOR_EACH(row, &rows->shared)
        TRY(flush_row(rows, row, batch));
    VECTOR_EACH(fate, &rows->fates)
        TRY_ALLOC(VECTOR_PUSH(&batch->fates, *fate));
    heap_rows_deinit(rows);
    return NULL;
}
