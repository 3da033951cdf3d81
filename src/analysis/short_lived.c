#include "analysis/short_lived.h"

#include "base/radix.h"

struct weighted {
    uint64_t value;
    double calls;
};

static bool is_short_lived(const struct profile_block *block)
{
    return block->fate == FATE_FREED && block->lifetime_ns < SHORT_LIFE_NS && block_counts_in(block, HEAP_ALLOC);
}

static void add_block(struct short_lived_sums *sums, const struct profile_block *block)
{
    sums->all_calls += block_counts_in(block, HEAP_ALLOCATIONS) ? block->count : 0;
    if (is_short_lived(block)) {
        estimate_add(&sums->calls, block_estimate(block, HEAP_ALLOCATIONS));
        estimate_add(&sums->bytes, block_estimate(block, HEAP_ALLOC));
    }
}

static struct error *find_median(const struct sited_block *blocks, size_t count, bool of_size, uint64_t *ret)
{
    CLEANUP(vector_deinit) VECTOR(struct weighted) values = {0};
    double calls_left = 0;
    for (size_t i = 0; i < count; i++) {
        const struct profile_block *block = blocks[i].block;
        if (!is_short_lived(block))
            continue;
        struct weighted item = {.value = of_size ? block->size_bytes : block->lifetime_ns, .calls = block->count};
        TRY_ALLOC(VECTOR_PUSH(&values, item));
        calls_left += block->count / 2;
    }
    TRY_ALLOC(VECTOR_RADIX_SORT(&values));
    for (size_t i = 0; i < values.count && calls_left > 0; i++) {
        *ret = values.items[i].value;
        calls_left -= values.items[i].calls;
    }
    return NULL;
}

static int compare_calls(const void *left, const void *right)
{
    const struct short_lived *a = left, *b = right;
    int order = COMPARE(b->sums.calls.value, a->sums.calls.value);
    return order ? order : COMPARE(heap_group(a->place), heap_group(b->place));
}

static int compare_bytes(const void *left, const void *right)
{
    const struct short_lived *a = left, *b = right;
    int order = COMPARE(b->sums.bytes.value, a->sums.bytes.value);
    return order ? order : compare_calls(left, right);
}

struct error *short_lived_table_init(struct short_lived_table *table, const struct sited_heap *heap, bool by_bytes)
{
    *table = (struct short_lived_table){.heap = heap};
    for (size_t first = 0, count; first < heap->blocks.count; first += count) {
        const struct sited_block *blocks = &heap->blocks.items[first];
        count = heap_group_length(blocks, heap->blocks.count - first);
        struct short_lived row = {.place = heap_place_of(blocks)};
        for (size_t i = 0; i < count; i++) {
            add_block(&row.sums, blocks[i].block);
            add_block(&table->sums, blocks[i].block);
        }
        if (!(row.sums.calls.value > 0))
            continue;
        TRY(find_median(blocks, count, true, &row.size_bytes));
        TRY(find_median(blocks, count, false, &row.lifetime_ns));
        TRY_ALLOC(VECTOR_PUSH(&table->rows, row));
    }
    VECTOR_SORT(&table->rows, by_bytes ? compare_bytes : compare_calls);
    return NULL;
}

void short_lived_table_deinit(struct short_lived_table *table)
{
    vector_deinit(&table->rows);
}
