#include "analysis/leaks.h"

#include "base/radix.h"

enum {
    BRIEF_PROCESS_RATIO = 4 /* one that exits after less than this part of the longest span has given all back */
};

struct process {
    struct growth_span span;
    bool is_seen, has_exited;
};

typedef VECTOR(struct sited_block) block_list;

struct finder {
    struct leak_table *table;
    struct sited_heap *heap;
    struct process *processes;  /* each in the row of its first thread */
    uint32_t *thread_processes; /* for each thread, that row */
    block_list tried, untried;  /* by whether their process was seen for long enough */
};

static void finder_deinit(struct finder *finder)
{
    free(finder->processes);
    free(finder->thread_processes);
    vector_deinit(&finder->tried);
    vector_deinit(&finder->untried);
}

static struct process *process_of(const struct finder *finder, const struct profile_block *block)
{
    return &finder->processes[finder->thread_processes[block->thread]];
}

/* After an exec, a pid has another name and another heap. */
static struct error *list_processes(struct finder *finder)
{
    const struct profile *profile = finder->heap->view.profile;
    CLEANUP(map_deinit) struct map known = {0};
    finder->processes = calloc(profile->threads.count, sizeof(*finder->processes));
    finder->thread_processes = calloc(profile->threads.count, sizeof(*finder->thread_processes));
    TRY_ALLOC(finder->processes && finder->thread_processes);
    for (uint32_t row = 0; row < profile->threads.count; row++) {
        uint64_t key = (uint64_t)profile->threads.items[row].pid << 32 | profile->threads.items[row].process_name;
        const uint32_t *first = map_get(&known, key);
        finder->thread_processes[row] = first ? *first : row;
        TRY_ALLOC(first || map_put(&known, key, &finder->thread_processes[row]));
    }
    return NULL;
}

static uint64_t length_of(struct growth_span span)
{
    return (uint64_t)(span.until_ns - span.from_ns);
}

/* From all the blocks of a process, so that a selection of stacks changes no verdict. */
static void measure_spans(struct finder *finder)
{
    const struct view *view = &finder->heap->view;
    int64_t earliest_ns = (int64_t)MIN(view->range.from_ns, (uint64_t)INT64_MAX);
    VECTOR_EACH(block, &view->profile->blocks) {
        struct process *process = process_of(finder, block);
        int64_t from_ns = MAX(block->time_ns, earliest_ns);
        process->span.from_ns = process->is_seen ? MIN(process->span.from_ns, from_ns) : from_ns;
        process->span.until_ns = MAX(process->span.until_ns, MAX(block_end_ns(block), from_ns));
        process->is_seen = true;
        process->has_exited |= block->fate == FATE_ORPHANED;
        if (finder->heap->threads[block->thread])
            finder->table->span_ns = MAX(finder->table->span_ns, length_of(process->span));
    }
}

static struct error *split_blocks(struct finder *finder)
{
    VECTOR_EACH(sited, &finder->heap->blocks) {
        const struct process *process = process_of(finder, sited->block);
        uint64_t span_ns = length_of(process->span);
        bool is_brief = span_ns < GROWTH_LEAST_SPAN_NS ||
                        (process->has_exited && span_ns < finder->table->span_ns / BRIEF_PROCESS_RATIO);
        block_list *list = is_brief ? &finder->untried : &finder->tried;
        TRY_ALLOC(VECTOR_PUSH(list, *sited));
    }
    return NULL;
}

static struct leak weigh(const struct finder *finder, const struct sited_block *blocks, size_t count)
{
    struct leak leak = {.place = heap_place_of(blocks), .stacks = 1};
    for (size_t i = 0; i < count; i++)
        growth_add(&leak.growth, blocks[i].block, process_of(finder, blocks[i].block)->span);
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
        if (!block_is_live(blocks[i].block))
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
    TRY(list_processes(&finder));
    measure_spans(&finder);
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
