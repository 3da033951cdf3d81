#include "analysis/leaks.h"

#include "analysis/heap_lives.h"
#include "base/radix.h"

typedef VECTOR(struct sited_block) block_list;

struct finder {
    struct leak_table *table;
    struct sited_heap *heap;
    struct heap_lives lives;
    block_list tried, untried; /* by whether their process was seen for long enough */
};

static void finder_deinit(struct finder *finder)
{
    heap_lives_deinit(&finder->lives);
    vector_deinit(&finder->tried);
    vector_deinit(&finder->untried);
}

static struct error *split_blocks(struct finder *finder)
{
    VECTOR_EACH(sited, &finder->heap->blocks) {
        const struct heap_life *process = heap_life_of(&finder->lives, sited->block);
        block_list *list = process->is_brief ? &finder->untried : &finder->tried;
        if (!process->has_teardown || sited->block->time_ns < process->span.until_ns)
            TRY_ALLOC(VECTOR_PUSH(list, *sited));
    }
    return NULL;
}

static struct leak weigh(const struct finder *finder, const struct sited_block *blocks, size_t count)
{
    struct leak leak = {.place = heap_place_of(blocks), .stacks = 1};
    for (size_t i = 0; i < count; i++) {
        struct profile_block block = heap_lives_judged_block(&finder->lives, blocks[i].block);
        growth_add(&leak.growth, &block, heap_life_of(&finder->lives, &block)->span);
        leak.torn_down_bytes += block_is_live(&block) && !block_is_live(blocks[i].block) ? block.bytes : 0;
    }
    leak.verdict = growth_judge(&leak.growth);
    return leak;
}

static uint32_t *leak_id_of(const struct finder *finder, const struct sited_block *sited)
{
    return &finder->table->block_leaks[sited->block - finder->heap->view.profile->blocks.items];
}

static struct error *add_row(struct finder *finder, struct leak leak, const struct sited_block *blocks, size_t count)
{
    if (!(leak.growth.live.value > 0))
        return NULL;
    leak.id = (uint32_t)finder->table->rows.count + 1;
    for (size_t i = 0; i < count; i++)
        *leak_id_of(finder, &blocks[i]) = leak.id;
    TRY_ALLOC(VECTOR_PUSH(&finder->table->rows, leak));
    return NULL;
}

/* A row for each site that is growing. The blocks of those that might be go into `rest`, by their innermost frame. */
static struct error *add_growing_sites(struct finder *finder, block_list *rest)
{
    for (size_t first = 0, count; first < finder->tried.count; first += count) {
        const struct sited_block *blocks = &finder->tried.items[first];
        count = heap_group_length(blocks, finder->tried.count - first);
        struct leak leak = weigh(finder, blocks, count);
        if (leak.verdict == VERDICT_GROWING) {
            TRY(add_row(finder, leak, blocks, count));
            continue;
        }
        if (growth_has_settled(&leak.growth))
            continue;
        TRY(site_alone(&finder->heap->sites, leak.place.site, true, &leak.place.site));
        for (size_t i = 0; i < count; i++)
            TRY_ALLOC(VECTOR_PUSH(rest, (struct sited_block){heap_group(leak.place), blocks[i].block}));
    }
    TRY_ALLOC(VECTOR_RADIX_SORT(rest));
    return NULL;
}

/* Counts the stacks that have live blocks, and gives the row the site of the one that has the most bytes. */
static void describe_pool(const struct finder *finder, struct leak *leak, const struct sited_block *blocks,
                          size_t count)
{
    double bytes = 0, most_bytes = 0;
    uint32_t last = UINT32_MAX;
    leak->stacks = 0;
    for (size_t i = 0; i < count; i++) {
        uint32_t site = site_of(&finder->heap->sites, blocks[i].block->stack);
        struct profile_block block = heap_lives_judged_block(&finder->lives, blocks[i].block);
        if (!block_is_live(&block))
            continue;
        /* The sort was stable, so the blocks of a site are still together. */
        bytes = (site == last ? bytes : 0) + blocks[i].block->bytes;
        leak->stacks += site != last;
        last = site;
        if (bytes > most_bytes) {
            most_bytes = bytes;
            leak->place.site = site;
        }
    }
}

/* A leak in a parser or an interpreter has so many stacks that none has enough samples. */
static struct error *add_growing_frames(struct finder *finder, const block_list *rest)
{
    for (size_t first = 0, count; first < rest->count; first += count) {
        const struct sited_block *blocks = &rest->items[first];
        count = heap_group_length(blocks, rest->count - first);
        struct leak leak = weigh(finder, blocks, count);
        describe_pool(finder, &leak, blocks, count);
        if (leak.verdict == VERDICT_GROWING && leak.stacks > 1)
            TRY(add_row(finder, leak, blocks, count));
    }
    return NULL;
}

static struct error *add_other_sites(struct finder *finder, const block_list *list)
{
    for (size_t first = 0, count; first < list->count; first += count) {
        const struct sited_block *blocks = &list->items[first];
        count = heap_group_length(blocks, list->count - first);
        if (*leak_id_of(finder, blocks))
            continue;
        struct leak leak = weigh(finder, blocks, count);
        leak.verdict = list == &finder->untried ? VERDICT_UNTRIED : leak.verdict;
        TRY(add_row(finder, leak, blocks, count));
    }
    return NULL;
}

static double rank_of(const struct leak *leak)
{
    return verdict_rises(leak->verdict) ? growth_rate(&leak->growth).value : leak->growth.live.value;
}

static int compare_leaks(const void *left, const void *right)
{
    const struct leak *a = left, *b = right;
    if (a->verdict != b->verdict)
        return COMPARE(a->verdict, b->verdict);
    return rank_of(a) != rank_of(b) ? COMPARE(rank_of(b), rank_of(a)) : COMPARE(a->id, b->id);
}

struct error *leak_table_init(struct leak_table *table, struct sited_heap *heap)
{
    *table = (struct leak_table){.heap = heap};
    CLEANUP(finder_deinit) struct finder finder = {.table = table, .heap = heap};
    CLEANUP(vector_deinit) block_list rest = {0};
    TRY_ALLOC(table->block_leaks = calloc(heap->view.profile->blocks.count + 1, sizeof(*table->block_leaks)));
    TRY(heap_lives_init(&finder.lives, heap));
    table->span_ns = finder.lives.span_ns;
    table->teardown_ns = finder.lives.teardown_ns;
    TRY(split_blocks(&finder));
    TRY(add_growing_sites(&finder, &rest));
    TRY(add_growing_frames(&finder, &rest));
    TRY(add_other_sites(&finder, &finder.tried));
    TRY(add_other_sites(&finder, &finder.untried));
    VECTOR_SORT(&table->rows, compare_leaks);
    VECTOR_EACH(leak, &table->rows) {
        struct leak_sum *sum = &table->sums[leak->verdict];
        sum->rows++;
        estimate_add(&sum->live, leak->growth.live);
        estimate_add(&sum->rate, growth_rate(&leak->growth));
        estimate_add(&table->live, leak->growth.live);
        table->torn_down_bytes += leak->torn_down_bytes;
    }
    return NULL;
}

void leak_table_deinit(struct leak_table *table)
{
    vector_deinit(&table->rows);
    free(table->block_leaks);
}

double leak_table_least_rate(const struct leak_table *table)
{
    double bytes = GROWTH_SIGMAS * GROWTH_SIGMAS * (double)table->heap->view.profile->info.alloc_interval_bytes;
    return leak_table_is_too_short(table) ? 0 : round(bytes / ((double)table->span_ns / 2 / SECOND_NS));
}
