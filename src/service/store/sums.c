#include "service/store/sums.h"

#include "base/hash.h"
#include "service/refusal.h"

#define MAX_RUNS (512 * MIB / sizeof(struct sum_run))

void sums_deinit(struct sums *sums)
{
    vector_deinit(&sums->runs);
    index_deinit(&sums->index);
    weights_deinit(&sums->section);
}

/* The run is valid until the next call. */
static inline struct error *find_run(struct sums *sums, uint64_t generation, uint32_t group, uint32_t first_stack,
                                     struct sum_run **ret)
{
    uint64_t hash = hash_pair((uint64_t)group << 32 | first_stack, generation);
    uint32_t row;
    for (struct index_probe probe = index_probe(&sums->index, hash); index_next(&sums->index, &probe, &row);) {
        struct sum_run *run = *ret = &sums->runs.items[row];
        if (run->first_stack == first_stack && run->generation == generation && run->group == group)
            return NULL;
    }
    if (sums->runs.count == MAX_RUNS)
        return REFUSE(REFUSAL_TOO_LARGE, "too many different stacks to add up; choose fewer series or a shorter time");
    TRY_ALLOC(VECTOR_RESERVE(&sums->runs, 1) && index_add(&sums->index, hash, sums->runs.count));
    *ret = &sums->runs.items[sums->runs.count++];
    **ret = (struct sum_run){.generation = generation, .group = group, .first_stack = first_stack};
    return NULL;
}

struct error *sums_add_blob(struct sums *sums, struct text blob, uint32_t group, double factor)
{
    for (struct cursor rest = cursor_of(blob.bytes, blob.length); cursor_left(&rest);) {
        TRY(weights_decode(&rest, &sums->section));
        struct sum_run *run = NULL;
        VECTOR_EACH(weight, &sums->section.stacks) {
            uint32_t within = weight->stack % SUMS_RUN_STACKS, first_stack = (uint32_t)weight->stack - within;
            if (!run || run->first_stack != first_stack)
                TRY(find_run(sums, sums->section.generation, group, first_stack, &run));
            run->sums[within].value += (double)(int64_t)weight->value * factor;
            run->sums[within].samples += (double)(int64_t)weight->samples;
        }
    }
    return NULL;
}

struct error *sums_add_all(struct sums *sums, const struct sums *from, double factor)
{
    VECTOR_EACH(added, &from->runs) {
        struct sum_run *run;
        TRY(find_run(sums, added->generation, added->group, added->first_stack, &run));
        for (size_t i = 0; i < SUMS_RUN_STACKS; i++) {
            run->sums[i].value += added->sums[i].value * factor;
            run->sums[i].samples += added->sums[i].samples;
        }
    }
    return NULL;
}

static int compare_runs(const void *left, const void *right)
{
    const struct sum_run *a = left, *b = right;
    return COMPARE(a->generation, b->generation) ?: COMPARE(a->group, b->group) ?: COMPARE(a->first_stack, b->first_stack);
}

void sums_sort(struct sums *sums)
{
    index_deinit(&sums->index);
    VECTOR_SORT(&sums->runs, compare_runs);
}

struct error *sums_encode(struct sums *sums, struct buffer *blob)
{
    struct weights *section = &sums->section;
    section->stacks.count = 0;
    VECTOR_EACH(run, &sums->runs) {
        if (run->generation != section->generation) {
            weights_encode(section, blob);
            section->generation = run->generation;
            section->stacks.count = 0;
        }
        for (uint32_t i = 0; i < SUMS_RUN_STACKS; i++) {
            struct weight weight = {run->first_stack + i, (uint64_t)run->sums[i].value, (uint64_t)run->sums[i].samples};
            TRY_ALLOC(!weight.value || VECTOR_PUSH(&section->stacks, weight));
        }
    }
    weights_encode(section, blob);
    TRY_ALLOC(!blob->failed);
    return NULL;
}
