#include "analysis/basic_blocks.h"

struct ways_in {
    uint32_t count, last;
};

static void add_way(struct ways_in *ways, uint32_t from, uint32_t to)
{
    if (to != NO_BLOCK)
        ways[to] = (struct ways_in){ways[to].count + 1, from};
}

static void find_ways_in(const struct basic_block *blocks, uint32_t count, struct ways_in *ways)
{
    for (uint32_t row = 0; row < count; row++) {
        add_way(ways, row, blocks[row].target);
        add_way(ways, NO_BLOCK, blocks[row].is_entry ? row : NO_BLOCK);
    }
    /* Padding, which nothing leads to, is no way into the block after it. */
    for (uint32_t row = 0; row < count; row++)
        if (ways[row].count || blocks[row].count > 0)
            add_way(ways, row, blocks[row].next);
}

static uint32_t only_way_out(const struct basic_block *block)
{
    if (block->may_leave || (block->next != NO_BLOCK && block->target != NO_BLOCK))
        return NO_BLOCK;
    return block->next != NO_BLOCK ? block->next : block->target;
}

static int compare_by_count(const void *left, const void *right, void *context)
{
    const struct basic_block *blocks = context;
    return COMPARE(blocks[*(const uint32_t *)right].count, blocks[*(const uint32_t *)left].count);
}

/* From the highest count down, so that no block is raised twice. */
struct error *basic_blocks_raise(struct basic_block *blocks, size_t count)
{
    AUTO_FREE struct ways_in *ways = calloc(count + 1, sizeof(*ways));
    AUTO_FREE uint32_t *order = calloc(count + 1, sizeof(*order));
    CLEANUP(vector_deinit) VECTOR(uint32_t) raised = {0};
    TRY_ALLOC(ways && order);
    find_ways_in(blocks, (uint32_t)count, ways);
    for (uint32_t row = 0; row < count; row++)
        order[row] = row;
    qsort_r(order, count, sizeof(*order), compare_by_count, blocks);
    for (size_t i = 0; i < count; i++) {
        TRY_ALLOC(VECTOR_PUSH(&raised, order[i]));
        while (raised.count) {
            uint32_t row = raised.items[--raised.count];
            uint32_t bound[] = {ways[row].count == 1 ? ways[row].last : NO_BLOCK, only_way_out(&blocks[row])};
            for (size_t side = 0; side < ARRAY_SIZE(bound); side++) {
                if (bound[side] == NO_BLOCK || blocks[bound[side]].count >= blocks[row].count)
                    continue;
                blocks[bound[side]].count = blocks[row].count;
                TRY_ALLOC(VECTOR_PUSH(&raised, bound[side]));
            }
        }
    }
    return NULL;
}
