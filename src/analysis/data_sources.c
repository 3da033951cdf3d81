#include "analysis/data_sources.h"

#include <linux/perf_event.h>

/* Older headers lack some of the numbers of levels. */
static enum memory_level level_by_number(uint64_t number)
{
    static const uint8_t levels[16] = {
        [0x1] = LEVEL_L1,          [0x2] = LEVEL_L2,        [0x3] = LEVEL_L3,    [0x4] = LEVEL_L4,
        [0x5] = LEVEL_FILL_BUFFER, [0x6] = LEVEL_CACHE,     [0x7] = LEVEL_CACHE, [0x8] = LEVEL_UNCACHED,
        [0x9] = LEVEL_CXL,         [0xa] = LEVEL_IO,        [0xb] = LEVEL_CACHE, [0xc] = LEVEL_FILL_BUFFER,
        [0xd] = LEVEL_RAM,         [0xe] = LEVEL_PERSISTENT};
    return levels[number];
}

static enum memory_level level_by_bits(uint64_t bits)
{
    switch (bits & ~(uint64_t)(PERF_MEM_LVL_NA | PERF_MEM_LVL_HIT | PERF_MEM_LVL_MISS)) {
    case PERF_MEM_LVL_L1:
        return LEVEL_L1;
    case PERF_MEM_LVL_LFB:
        return LEVEL_FILL_BUFFER;
    case PERF_MEM_LVL_L2:
        return LEVEL_L2;
    case PERF_MEM_LVL_L3:
        return LEVEL_L3;
    case PERF_MEM_LVL_L3 | PERF_MEM_LVL_REM_CCE1:
        return LEVEL_CACHE;
    case PERF_MEM_LVL_LOC_RAM:
        return LEVEL_RAM;
    case PERF_MEM_LVL_REM_RAM1:
    case PERF_MEM_LVL_REM_RAM2:
        return LEVEL_REMOTE_RAM;
    case PERF_MEM_LVL_REM_CCE1:
    case PERF_MEM_LVL_REM_CCE2:
        return LEVEL_REMOTE_CACHE;
    case PERF_MEM_LVL_IO:
        return LEVEL_IO;
    case PERF_MEM_LVL_UNC:
        return LEVEL_UNCACHED;
    default:
        return LEVEL_UNKNOWN;
    }
}

enum memory_level memory_level_of(uint64_t source)
{
    union perf_mem_data_src fields = {source};
    enum memory_level level = level_by_number(fields.mem_lvl_num);
    if (!level)
        level = level_by_bits(fields.mem_lvl);
    if (fields.mem_lvl & PERF_MEM_LVL_MISS && !(fields.mem_lvl & PERF_MEM_LVL_HIT))
        return level == LEVEL_L1   ? LEVEL_L1_MISS
               : level == LEVEL_L2 ? LEVEL_L2_MISS
               : level == LEVEL_L3 ? LEVEL_L3_MISS
                                   : LEVEL_UNKNOWN;
    if (!fields.mem_remote || level >= LEVEL_REMOTE_CACHE)
        return level;
    return level == LEVEL_RAM ? LEVEL_REMOTE_RAM : level && level < LEVEL_RAM ? LEVEL_REMOTE_CACHE : LEVEL_REMOTE_OTHER;
}

const char *memory_level_name(enum memory_level level)
{
    static const char *const names[LEVEL_COUNT] = {
        [LEVEL_UNKNOWN] = "unknown",
        [LEVEL_L1] = "L1",
        [LEVEL_FILL_BUFFER] = "fill buffer",
        [LEVEL_L2] = "L2",
        [LEVEL_L3] = "L3",
        [LEVEL_L4] = "L4",
        [LEVEL_CACHE] = "some cache",
        [LEVEL_RAM] = "RAM",
        [LEVEL_PERSISTENT] = "persistent",
        [LEVEL_CXL] = "CXL",
        [LEVEL_IO] = "I/O",
        [LEVEL_UNCACHED] = "uncached",
        [LEVEL_REMOTE_CACHE] = "remote cache",
        [LEVEL_REMOTE_RAM] = "remote RAM",
        [LEVEL_REMOTE_OTHER] = "remote",
        [LEVEL_L1_MISS] = "L1 miss",
        [LEVEL_L2_MISS] = "L2 miss",
        [LEVEL_L3_MISS] = "L3 miss",
    };
    return names[level];
}

static uint64_t source_of(const struct profile_access *access)
{
    return access->flags & ACCESS_HAS_SOURCE ? access->source : 0;
}

/* No load takes no time: that is how a store, or an event without a latency, reads. */
static bool is_timed(const struct profile_access *access)
{
    return access->flags & ACCESS_HAS_LATENCY && access->latency;
}

bool access_is_measured(const struct profile_access *access)
{
    return is_timed(access) || memory_level_of(source_of(access)) != LEVEL_UNKNOWN;
}

void access_sums_add(struct access_sums *sums, const struct profile_access *access, uint64_t count)
{
    union perf_mem_data_src fields = {source_of(access)};
    sums->samples += count;
    sums->levels[memory_level_of(fields.val)] += count;
    /* A miss in the first level alone is cheap. */
    bool has_walked =
        fields.mem_dtlb & PERF_MEM_TLB_WK || (fields.mem_dtlb & PERF_MEM_TLB_MISS && fields.mem_dtlb & PERF_MEM_TLB_L2);
    sums->tlb_misses += has_walked ? count : 0;
    sums->locked += fields.mem_lock & PERF_MEM_LOCK_LOCKED ? count : 0;
    sums->modified += fields.mem_snoop & PERF_MEM_SNOOP_HITM ? count : 0;
    if (is_timed(access)) {
        sums->timed_samples += count;
        sums->latency += (double)access->latency * (double)count;
        sums->longest = MAX(sums->longest, access->latency);
    }
}

enum memory_level access_sums_level(const struct access_sums *sums)
{
    enum memory_level best = LEVEL_UNKNOWN;
    for (enum memory_level level = LEVEL_L1; level < LEVEL_COUNT; level++) {
        if (sums->levels[level] && (!best || sums->levels[level] >= sums->levels[best]))
            best = level;
    }
    return best;
}

static int compare_rows(const void *left, const void *right)
{
    const struct access_row *a = left, *b = right;
    if (a->sums.latency != b->sums.latency)
        return COMPARE(b->sums.latency, a->sums.latency);
    return a->sums.samples != b->sums.samples ? COMPARE(b->sums.samples, a->sums.samples) : strcmp(a->name, b->name);
}

struct error *access_table_init(struct access_table *table, const struct view *view)
{
    const struct profile *profile = view->profile;
    struct access_sums levels[LEVEL_COUNT] = {0};
    AUTO_FREE size_t *rows = calloc(view->frames.count + 1, sizeof(*rows)); /* of each frame, from 1 */
    TRY_ALLOC(rows);
    table->view = view;
    for (size_t i = 0; i < profile->samples.count; i++) {
        const struct profile_sample *sample = &profile->samples.items[i];
        const struct profile_access *access = &profile->accesses.items[sample->access];
        if (!view->selected[i] || !access_is_measured(access))
            continue;
        uint32_t stack = view->sample_stacks[i];
        size_t frame = stack ? view->stacks.items[stack].frame : view->frames.count;
        if (!rows[frame]) {
            struct access_row row = {stack ? view->frames.items[frame].name.bytes : "[unknown]"};
            TRY_ALLOC(VECTOR_PUSH(&table->functions, row));
            rows[frame] = table->functions.count;
        }
        uint64_t count = profile_sample_count(sample);
        access_sums_add(&table->all, access, count);
        access_sums_add(&levels[memory_level_of(source_of(access))], access, count);
        access_sums_add(&table->functions.items[rows[frame] - 1].sums, access, count);
    }
    if (!table->all.samples)
        return error_new("no sample of %s has a latency or a level of memory; they come from a precise event of "
                         "loads, as in 'perf mem record'",
                         view->metric);
    for (enum memory_level level = 0; level < LEVEL_COUNT; level++) {
        if (levels[level].samples)
            TRY_ALLOC(VECTOR_PUSH(&table->levels, (struct access_row){memory_level_name(level), levels[level]}));
    }
    VECTOR_SORT(&table->levels, compare_rows);
    VECTOR_SORT(&table->functions, compare_rows);
    return NULL;
}

void access_table_deinit(struct access_table *table)
{
    vector_deinit(&table->levels);
    vector_deinit(&table->functions);
}
