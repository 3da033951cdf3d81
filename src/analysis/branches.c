#include "analysis/branches.h"

#include <linux/perf_event.h>

#include "base/hash.h"

struct counter {
    struct branch_table *table;
    const struct profile *profile;
    uint32_t *places; /* for each location, the first that is the same instruction */
    struct index branches, blocks;
};

static void counter_deinit(struct counter *counter)
{
    free(counter->places);
    index_deinit(&counter->branches);
    index_deinit(&counter->blocks);
}

static uint32_t function_name(const struct profile *profile, const struct profile_location *location)
{
    return location->symbol_count ? profile->symbols.items[location->first_symbol].name : 0;
}

/* One instruction has several rows if its lines came late to a part of the recording. */
static struct error *find_places(struct counter *counter)
{
    const struct profile *profile = counter->profile;
    CLEANUP(index_deinit) struct index index = {0};
    TRY_ALLOC(counter->places = calloc(profile->locations.count + 1, sizeof(*counter->places)));
    for (uint32_t row = 0; row < profile->locations.count; row++) {
        const struct profile_location *own = &profile->locations.items[row];
        uint32_t name = function_name(profile, own);
        uint64_t hash = hash_pair(own->address, (uint64_t)name << 32 | own->binary);
        counter->places[row] = row;
        if (own->kind != LOCATION_CODE)
            continue;
        uint32_t earlier;
        for (struct index_probe probe = index_probe(&index, hash); index_next(&index, &probe, &earlier);) {
            const struct profile_location *other = &profile->locations.items[earlier];
            if (other->address == own->address && other->binary == own->binary && function_name(profile, other) == name)
                counter->places[row] = earlier;
        }
        TRY_ALLOC(counter->places[row] != row || index_add(&index, hash, row));
    }
    return NULL;
}

static void add_branch(struct branch_counts *counts, const struct profile_branch *branch)
{
    counts->taken++;
    counts->judged += (branch->flags & (BRANCH_MISPREDICTED | BRANCH_PREDICTED)) != 0;
    counts->mispredicted += (branch->flags & BRANCH_MISPREDICTED) != 0;
}

static struct error *count_branch(struct counter *counter, const struct profile_branch *branch)
{
    struct branch_table *table = counter->table;
    struct branch_row wanted = {counter->places[branch->from], counter->places[branch->to], branch->kind};
    uint64_t hash = hash_pair(wanted.from, wanted.to);
    add_branch(&table->all_branches, branch);
    uint32_t row;
    for (struct index_probe probe = index_probe(&counter->branches, hash);
         index_next(&counter->branches, &probe, &row);) {
        if (table->branches.items[row].from == wanted.from && table->branches.items[row].to == wanted.to) {
            add_branch(&table->branches.items[row].counts, branch);
            return NULL;
        }
    }
    add_branch(&wanted.counts, branch);
    TRY_ALLOC(VECTOR_PUSH(&table->branches, wanted) && index_add(&counter->branches, hash, table->branches.count - 1));
    return NULL;
}

static void add_run(struct block_counts *counts, uint16_t cycles)
{
    counts->runs++;
    counts->timed += cycles != 0;
    counts->cycles += cycles;
}

static bool is_block(const struct profile_location *start, const struct profile_location *end)
{
    bool are_named = start->symbol_count && end->symbol_count;
    return start->binary && start->binary == end->binary && start->address <= end->address &&
           end->address - start->address <= MAX_BLOCK_BYTES &&
           (!are_named || start->function_start == end->function_start);
}

static struct error *count_block(struct counter *counter, const struct profile_branch *earlier,
                                 const struct profile_branch *later)
{
    struct branch_table *table = counter->table;
    struct block_row wanted = {counter->places[earlier->to], counter->places[later->from]};
    const struct profile_location *locations = counter->profile->locations.items;
    if (later->flags & BRANCH_ABORTED || !is_block(&locations[wanted.start], &locations[wanted.end])) {
        table->broken_pairs++;
        return NULL;
    }
    uint64_t hash = hash_pair(wanted.start, wanted.end);
    add_run(&table->all_blocks, later->cycles);
    uint32_t row;
    for (struct index_probe probe = index_probe(&counter->blocks, hash); index_next(&counter->blocks, &probe, &row);) {
        if (table->blocks.items[row].start == wanted.start && table->blocks.items[row].end == wanted.end) {
            add_run(&table->blocks.items[row].counts, later->cycles);
            return NULL;
        }
    }
    add_run(&wanted.counts, later->cycles);
    TRY_ALLOC(VECTOR_PUSH(&table->blocks, wanted) && index_add(&counter->blocks, hash, table->blocks.count - 1));
    return NULL;
}

static bool is_shown(const struct counter *counter, const struct profile_branch *branch)
{
    const struct profile *profile = counter->profile;
    return !counter->table->view->hides_kernel ||
           !(profile_location_is_kernel(profile, &profile->locations.items[branch->from]) ||
             profile_location_is_kernel(profile, &profile->locations.items[branch->to]));
}

static struct error *count_sample(struct counter *counter, struct branch_list list)
{
    for (size_t i = 0; i < list.count; i++) {
        const struct profile_branch *branch = &list.items[i];
        if (!is_shown(counter, branch))
            continue;
        TRY(count_branch(counter, branch));
        if (i + 1 < list.count && !(branch->flags & BRANCH_FILTERED) && is_shown(counter, branch + 1))
            TRY(count_block(counter, branch + 1, branch));
    }
    return NULL;
}

static int compare_places(const struct profile *profile, uint32_t left, uint32_t right)
{
    const struct profile_location *a = &profile->locations.items[left], *b = &profile->locations.items[right];
    return a->address != b->address ? COMPARE(a->address, b->address) : COMPARE(left, right);
}

static int compare_branches(const void *left, const void *right, void *profile)
{
    const struct branch_row *a = left, *b = right;
    if (a->counts.taken != b->counts.taken)
        return COMPARE(b->counts.taken, a->counts.taken);
    return a->from != b->from ? compare_places(profile, a->from, b->from) : compare_places(profile, a->to, b->to);
}

static int compare_blocks(const void *left, const void *right, void *profile)
{
    const struct block_row *a = left, *b = right;
    if (a->counts.cycles != b->counts.cycles)
        return COMPARE(b->counts.cycles, a->counts.cycles);
    if (a->counts.runs != b->counts.runs)
        return COMPARE(b->counts.runs, a->counts.runs);
    return a->start != b->start ? compare_places(profile, a->start, b->start) : compare_places(profile, a->end, b->end);
}

struct error *branch_table_init(struct branch_table *table, const struct view *view)
{
    const struct profile *profile = view->profile;
    *table = (struct branch_table){.view = view};
    if (!profile->branches.count)
        return NULL;
    CLEANUP(counter_deinit) struct counter counter = {table, profile};
    TRY(find_places(&counter));
    for (size_t row = 0; row < profile->samples.count; row++) {
        if (!view->selected[row] || !profile->samples.items[row].branch_run)
            continue;
        table->samples++;
        TRY(count_sample(&counter, profile_sample_branches(profile, &profile->samples.items[row])));
    }
    if (table->branches.count)
        qsort_r(table->branches.items, table->branches.count, sizeof(struct branch_row), compare_branches,
                (void *)profile);
    if (table->blocks.count)
        qsort_r(table->blocks.items, table->blocks.count, sizeof(struct block_row), compare_blocks, (void *)profile);
    return NULL;
}

void branch_table_deinit(struct branch_table *table)
{
    vector_deinit(&table->branches);
    vector_deinit(&table->blocks);
}

struct error *branches_require(const struct view *view)
{
    const struct profile *profile = view->profile;
    const char *other = NULL;
    bool has_calls = false;
    VECTOR_EACH(sample, &profile->samples) {
        has_calls |= (sample->flags & SAMPLE_CALL_RECORDS) != 0;
        if (!sample->branch_run)
            continue;
        const char *name = profile_string(profile, profile->metrics.items[sample->metric].name);
        if (strcmp(name, view->metric) == 0)
            return NULL;
        other = other ? other : name;
    }
    if (other)
        return error_new("the samples of '%s' have no branch records; try --metric '%s'", view->metric, other);
    return error_new("it has %s; on a CPU that keeps them, record with 'dwell record -e cycles -b' or 'perf record -b'",
                     has_calls ? "records of calls, which are in its stacks, but no branch records"
                               : "no branch records");
}

const char *branch_kind_name(uint8_t kind)
{
    static const char *const names[] = {
        [PERF_BR_COND] = "conditional",           [PERF_BR_UNCOND] = "jump",
        [PERF_BR_IND] = "indirect_jump",          [PERF_BR_CALL] = "call",
        [PERF_BR_IND_CALL] = "indirect_call",     [PERF_BR_RET] = "return",
        [PERF_BR_SYSCALL] = "system_call",        [PERF_BR_SYSRET] = "system_return",
        [PERF_BR_COND_CALL] = "conditional_call", [PERF_BR_COND_RET] = "conditional_return",
        [PERF_BR_ERET] = "exception_return",      [PERF_BR_IRQ] = "interrupt",
    };
    return kind < ARRAY_SIZE(names) ? names[kind] : NULL;
}
