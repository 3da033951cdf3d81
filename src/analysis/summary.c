#include "analysis/summary.h"

#include "base/map.h"
#include "profile/heap.h"
#include "profile/labels.h"

/* One of the profile's stacks, with the stacks that it leads to. */
struct subtree {
    uint64_t self_samples, samples;
    uint32_t size, next_place; /* in a depth-first order of all stacks */
    bool marked;               /* it, or a caller, is a marker */
};

static void add_to_metric(struct metric_summary *metric, const struct profile_sample *sample)
{
    metric->samples += profile_sample_count(sample);
    metric->total += sample->weight;
}

static bool restates(const struct profile_sample *sample, size_t blame)
{
    return sample->metric == blame || sample->flags & SAMPLE_DERIVED;
}

static struct error *count_samples(struct summary *summary, struct subtree *subtrees)
{
    const struct profile *profile = summary->profile;
    CLEANUP(map_deinit) struct map processes = {0};
    CLEANUP(map_deinit) struct map threads = {0};
    AUTO_FREE bool *seen = calloc(profile->threads.count, sizeof(bool));
    TRY_ALLOC(seen);
    bool only_restated = true;
    size_t wall = profile_find_metric(profile, METRIC_WALL), blame = profile_find_metric(profile, METRIC_BLAME);
    for (size_t row = 0; only_restated && row < profile->samples.count; row++)
        only_restated = restates(&profile->samples.items[row], blame);

    VECTOR_EACH(sample, &profile->samples) {
        add_to_metric(&summary->metrics[sample->metric], sample);
        if (sample->flags & SAMPLE_IN_WALL && sample->metric != wall)
            add_to_metric(&summary->metrics[wall], sample);
        if (restates(sample, blame) && !only_restated)
            continue;
        uint64_t count = profile_sample_count(sample);
        summary->samples += count;
        summary->block_samples += sample->flags & SAMPLE_OF_BLOCKS ? count : 0;
        summary->kernel_walked_samples += (sample->flags & SAMPLE_KERNEL_WALKED) != 0;
        summary->frame_pointer_samples += (sample->flags & SAMPLE_FRAME_POINTER) != 0;
        summary->call_record_samples += (sample->flags & SAMPLE_CALL_RECORDS) != 0;
        bool waits = profile_stack_waits(profile, sample->stack, NULL);
        summary->wait_samples += waits ? count : 0;
        subtrees[waits ? profile->stacks.items[sample->stack].caller : sample->stack].self_samples += count;
        seen[sample->thread] = true;
    }
    for (size_t row = 1; row < profile->threads.count; row++) {
        struct profile_thread *thread = &profile->threads.items[row];
        if (seen[row] && !profile_thread_is_unknown(thread))
            TRY_ALLOC(map_put(&processes, thread->pid, thread) &&
                      map_put(&threads, (uint64_t)thread->pid << 32 | thread->tid, thread));
    }
    summary->processes = processes.count;
    summary->threads = threads.count;
    return NULL;
}

static void sum_heap(struct summary *summary)
{
    const struct profile *profile = summary->profile;
    for (enum heap_metric metric = 0; metric < HEAP_METRIC_COUNT; metric++) {
        size_t row = profile_find_metric(profile, heap_metric_name(metric));
        if (row < profile->metrics.count)
            summary->metrics[row].variance = heap_total(profile, NULL, metric).variance;
    }
    VECTOR_EACH(footprint, &profile->footprints)
        summary->largest_resident_bytes = MAX(summary->largest_resident_bytes, footprint->resident_bytes);
}

static void sum_subtrees(const struct profile *profile, struct subtree *subtrees)
{
    for (size_t row = profile->stacks.count - 1; row > 0; row--) {
        struct subtree *subtree = &subtrees[row], *caller = &subtrees[profile->stacks.items[row].caller];
        caller->samples += subtree->samples += subtree->self_samples;
        caller->size += ++subtree->size;
    }
}

static int compare_causes(const void *left, const void *right)
{
    const struct truncation_summary *a = left, *b = right;
    return a->reason != b->reason ? COMPARE(a->reason, b->reason) : COMPARE(a->binary, b->binary);
}

static int compare_truncations(const void *left, const void *right)
{
    const struct truncation_summary *a = left, *b = right;
    return a->samples != b->samples ? COMPARE(b->samples, a->samples) : compare_causes(left, right);
}

static void group_truncations(struct summary *summary)
{
    VECTOR_SORT(&summary->truncations, compare_causes);
    struct truncation_summary *groups = summary->truncations.items;
    size_t count = 0;
    VECTOR_EACH(truncation, &summary->truncations) {
        if (count && compare_causes(&groups[count - 1], truncation) == 0)
            groups[count - 1].samples += truncation->samples;
        else
            groups[count++] = *truncation;
    }
    summary->truncations.count = count;
    VECTOR_SORT(&summary->truncations, compare_truncations);
}

/* A sample counts under its outermost marker. */
static struct error *count_markers(struct summary *summary, struct subtree *subtrees)
{
    const struct profile *profile = summary->profile;
    for (size_t row = 1; row < profile->stacks.count; row++) {
        const struct profile_location *location = &profile->locations.items[profile->stacks.items[row].location];
        enum location_kind kind = profile_location_kind(profile, location);
        bool under_marker = subtrees[profile->stacks.items[row].caller].marked;
        uint64_t samples = under_marker ? 0 : subtrees[row].samples;
        subtrees[row].marked = under_marker || kind != LOCATION_CODE;
        summary->exec_samples += kind == LOCATION_EXEC ? samples : 0;
        summary->exit_samples += kind == LOCATION_EXIT ? samples : 0;
        if (profile_location_is_unseen_wait(location)) {
            summary->unseen_waits += samples;
        } else if (kind == LOCATION_TRUNCATED && samples) {
            uint64_t reason = location->kind == kind ? MIN(location->address, TRUNCATION_COUNT) : TRUNCATION_NONE;
            TRY_ALLOC(
                VECTOR_PUSH(&summary->truncations, (struct truncation_summary){reason, location->binary, samples}));
            summary->truncated_samples += samples;
        }
    }
    group_truncations(summary);
    return NULL;
}

/* The stacks but the empty one, each followed by those that it leads to. NULL if memory runs out. */
static uint32_t *order_depth_first(const struct profile *profile, struct subtree *subtrees)
{
    uint32_t *order = calloc(profile->stacks.count, sizeof(*order));
    for (uint32_t row = 1; order && row < profile->stacks.count; row++) {
        struct subtree *caller = &subtrees[profile->stacks.items[row].caller];
        order[caller->next_place] = row;
        subtrees[row].next_place = caller->next_place + 1;
        caller->next_place += subtrees[row].size;
    }
    return order;
}

static int compare_binaries(const void *left, const void *right)
{
    const struct binary_summary *a = left, *b = right;
    return a->samples != b->samples ? COMPARE(b->samples, a->samples) : COMPARE(a->binary, b->binary);
}

/* The samples under some stacks, given depth first, counting each once though one stack may lead to another. */
struct tally {
    uint64_t samples;
    size_t counted_until;
};

static void tally_add(struct tally *tally, size_t place, const struct subtree *subtree)
{
    if (place >= tally->counted_until) {
        tally->samples += subtree->samples;
        tally->counted_until = place + subtree->size;
    }
}

static struct error *count_binaries(struct summary *summary, struct subtree *subtrees)
{
    const struct profile *profile = summary->profile;
    AUTO_FREE uint32_t *order = order_depth_first(profile, subtrees);
    AUTO_FREE struct {
        struct tally all, unnamed;
        uint64_t self_samples;
    } *tallies = calloc(profile->binaries.count, sizeof(*tallies));
    TRY_ALLOC(order && tallies);

    for (size_t place = 0; place < profile->stacks.count - 1; place++) {
        const struct subtree *subtree = &subtrees[order[place]];
        const struct profile_location *location =
            &profile->locations.items[profile->stacks.items[order[place]].location];
        if (location->kind != LOCATION_CODE)
            continue;
        tallies[location->binary].self_samples += subtree->self_samples;
        tally_add(&tallies[location->binary].all, place, subtree);
        if (!location->symbol_count)
            tally_add(&tallies[location->binary].unnamed, place, subtree);
    }
    for (uint32_t row = 1; row < profile->binaries.count; row++) {
        struct binary_summary binary = {row, tallies[row].all.samples, tallies[row].self_samples,
                                        tallies[row].unnamed.samples};
        if (binary.samples)
            TRY_ALLOC(VECTOR_PUSH(&summary->binaries, binary));
    }
    VECTOR_SORT(&summary->binaries, compare_binaries);
    return NULL;
}

struct error *summary_init(struct summary *summary, const struct profile *profile)
{
    *summary = (struct summary){.profile = profile};
    AUTO_FREE struct subtree *subtrees = calloc(profile->stacks.count, sizeof(*subtrees));
    summary->metrics = calloc(profile->metrics.count + 1, sizeof(*summary->metrics));
    TRY_ALLOC(subtrees && summary->metrics);
    TRY(count_samples(summary, subtrees));
    sum_heap(summary);
    sum_subtrees(profile, subtrees);
    TRY(count_markers(summary, subtrees));
    TRY(count_binaries(summary, subtrees));
    return lifetime_table_init(&summary->lifetimes, profile);
}

void summary_deinit(struct summary *summary)
{
    free(summary->metrics);
    vector_deinit(&summary->truncations);
    vector_deinit(&summary->binaries);
    lifetime_table_deinit(&summary->lifetimes);
}
