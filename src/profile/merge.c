#include "profile/merge.h"

#include "base/map.h"
#include "profile/heap.h"
#include "profile/trace.h"

#define NOT_COPIED UINT32_MAX

struct copier {
    struct profile *into;
    const struct profile *from;
    const struct profile_part *part;
    struct joiner *joiner; /* or NULL */
    /* For each row of `from`, the row of `into` or NOT_COPIED; and one more, for a row that it does not have. */
    uint32_t *locations, *stacks, *threads, *labels, *metrics, *subjects;
    VECTOR(uint32_t) path;
};

static void copier_deinit(struct copier *copier)
{
    free(copier->locations);
    free(copier->stacks);
    free(copier->threads);
    free(copier->labels);
    free(copier->metrics);
    free(copier->subjects);
    vector_deinit(&copier->path);
}

static uint32_t *create_map(size_t row_count)
{
    size_t size = (row_count + 1) * sizeof(uint32_t);
    uint32_t *map = malloc(size);
    return map ? memset(map, 0xff, size) : NULL;
}

/* Replaces a string's row in `from` by its row in `into`. */
static struct error *copy_string(struct copier *copier, uint32_t *string)
{
    return profile_intern_string(copier->into, copier->from->strings.items[*string], string);
}

static struct error *copy_binary(struct copier *copier, uint32_t *row)
{
    struct profile_binary binary = copier->from->binaries.items[*row];
    TRY(copy_string(copier, &binary.path));
    TRY(copy_string(copier, &binary.build_id));
    TRY(copy_string(copier, &binary.problem));
    return profile_intern_binary(copier->into, binary, row);
}

struct error *copier_add_location(struct copier *copier, uint32_t row)
{
    const struct profile *from = copier->from;
    struct profile_location location = from->locations.items[row];
    TRY(copy_binary(copier, &location.binary));
    if (copier->part->without_inlined)
        location.symbol_count = MIN(location.symbol_count, 1);
    struct profile_symbol symbols[PROFILE_MAX_SYMBOLS_PER_LOCATION];
    for (size_t i = 0; i < location.symbol_count; i++) {
        symbols[i] = from->symbols.items[location.first_symbol + i];
        TRY(copy_string(copier, &symbols[i].name));
        TRY(copy_string(copier, &symbols[i].file));
    }
    return profile_intern_named_location(copier->into, location, symbols, &copier->locations[row]);
}

static struct error *copy_location(struct copier *copier, uint32_t *row)
{
    if (copier->locations[*row] == NOT_COPIED)
        TRY(copier_add_location(copier, *row));
    *row = copier->locations[*row];
    return NULL;
}

static bool is_hidden(const struct copier *copier, uint32_t location)
{
    const struct profile *from = copier->from;
    return copier->part->without_kernel && profile_location_is_kernel(from, &from->locations.items[location]);
}

/* Copies a stack whose caller has been copied. */
static struct error *copy_call(struct copier *copier, uint32_t row)
{
    const struct profile *from = copier->from;
    struct profile_stack call = from->stacks.items[row];
    if (is_hidden(copier, call.location)) {
        copier->stacks[row] = copier->stacks[call.caller];
        return NULL;
    }
    TRY(copy_location(copier, &call.location));
    struct profile_stack copy = {copier->stacks[call.caller], call.location};
    return profile_intern_stack(copier->into, copy, &copier->stacks[row]);
}

/* Like copy_string(), these four replace a row. */
static struct error *copy_stack(struct copier *copier, uint32_t *stack)
{
    for (uint32_t row = *stack; copier->stacks[row] == NOT_COPIED; row = copier->from->stacks.items[row].caller)
        TRY_ALLOC(VECTOR_PUSH(&copier->path, row));
    while (copier->path.count)
        TRY(copy_call(copier, copier->path.items[--copier->path.count]));
    *stack = copier->stacks[*stack];
    return NULL;
}

static struct error *copy_labels(struct copier *copier, uint32_t *set)
{
    for (uint32_t row = *set; copier->labels[row] == NOT_COPIED; row = copier->from->labels.items[row].rest)
        TRY_ALLOC(VECTOR_PUSH(&copier->path, row));
    while (copier->path.count) {
        uint32_t row = copier->path.items[--copier->path.count];
        struct profile_label label = copier->from->labels.items[row];
        label.rest = copier->labels[label.rest];
        TRY(copy_string(copier, &label.key));
        TRY(copy_string(copier, &label.value));
        TRY(copy_string(copier, &label.unit));
        TRY(profile_intern_label(copier->into, label, &copier->labels[row]));
    }
    *set = copier->labels[*set];
    return NULL;
}

static struct error *copy_thread(struct copier *copier, uint32_t *row)
{
    if (copier->threads[*row] == NOT_COPIED) {
        struct profile_thread thread = copier->from->threads.items[*row];
        TRY(copy_string(copier, &thread.process_name));
        TRY(copy_string(copier, &thread.thread_name));
        TRY(copy_labels(copier, &thread.labels));
        TRY(profile_intern_thread(copier->into, thread, &copier->threads[*row]));
    }
    *row = copier->threads[*row];
    return NULL;
}

static struct error *copy_subject(struct copier *copier, uint32_t *row)
{
    if (copier->subjects[*row] == NOT_COPIED) {
        struct profile_subject subject = copier->from->subjects.items[*row];
        TRY(copy_string(copier, &subject.name));
        TRY(profile_intern_subject(copier->into, subject, &copier->subjects[*row]));
    }
    *row = copier->subjects[*row];
    return NULL;
}

static struct error *copy_branches(struct copier *copier, struct profile_sample *sample)
{
    struct branch_list branches = profile_sample_branches(copier->from, sample);
    struct profile_branch copies[PROFILE_MAX_BRANCHES_PER_SAMPLE];
    size_t count = 0;
    for (size_t i = 0; i < branches.count; i++) {
        struct profile_branch branch = branches.items[i];
        if (is_hidden(copier, branch.from) || is_hidden(copier, branch.to)) {
            if (count)
                copies[count - 1].flags |= BRANCH_FILTERED;
            continue;
        }
        TRY(copy_location(copier, &branch.from));
        TRY(copy_location(copier, &branch.to));
        copies[count++] = branch;
    }
    return profile_add_branch_run(copier->into, (struct branch_list){copies, count}, &sample->branch_run);
}

/* A hidden instruction would pass for its caller, so its access says that it was the kernel's, though not where. */
static struct error *copy_access(struct copier *copier, struct profile_sample *sample)
{
    const struct profile *from = copier->from;
    struct profile_access access = from->accesses.items[sample->access];
    if (sample->stack && is_hidden(copier, from->stacks.items[sample->stack].location)) {
        if (!access.flags && from->metrics.items[sample->metric].flags & METRIC_IS_PRECISE)
            access.flags = ACCESS_IS_EXACT;
        access.instruction = (uint64_t)1 << 63;
        access.address = 0;
    }
    return profile_add_access(copier->into, access, &sample->access);
}

/* A metric of memory is kept even without samples: that nothing is live is worth knowing. */
static bool is_derived(const struct copier *copier, size_t metric)
{
    const struct profile_part *part = copier->part;
    const char *name = profile_string(copier->from, copier->from->metrics.items[metric].name);
    return copier->from->info.has_blocks && !part->without_blocks && metric_is_of_heap(name) &&
           (!part->heap_metric || strcmp(name, part->heap_metric) == 0);
}

/* Together, two metrics are scaled if either is, and precise if both are. */
static struct error *copy_metric(struct copier *copier, size_t row)
{
    struct profile_metric metric = copier->from->metrics.items[row];
    TRY(copy_string(copier, &metric.name));
    TRY(profile_intern_metric(copier->into, metric, &copier->metrics[row]));
    uint32_t *flags = &copier->into->metrics.items[copier->metrics[row]].flags;
    *flags = ((*flags | metric.flags) & ~(uint32_t)METRIC_IS_PRECISE) | (*flags & metric.flags);
    return NULL;
}

/* In their own order, which keeps the default first. */
static struct error *copy_metrics(struct copier *copier)
{
    const struct profile *from = copier->from;
    size_t wall = profile_find_metric(from, METRIC_WALL);
    bool any_used = copier->part->heap_metric;
    for (size_t i = 0; copier->part->samples && i < from->samples.count; i++) {
        if (copier->part->samples[i]) {
            copier->metrics[from->samples.items[i].metric] = 0;
            if (from->samples.items[i].flags & SAMPLE_IN_WALL && !copier->part->without_wall)
                copier->metrics[wall] = 0;
            any_used = true;
        }
    }
    for (size_t row = 0; row < from->metrics.count; row++) {
        if (any_used && copier->metrics[row] == NOT_COPIED && !is_derived(copier, row))
            continue;
        TRY(copy_metric(copier, row));
    }
    return NULL;
}

struct error *copier_add_wait(struct copier *copier, struct profile_sample sample, struct profile_wait wait)
{
    TRY(sample.access || copier->part->without_kernel ? copy_access(copier, &sample) : NULL);
    TRY(sample.branch_run ? copy_branches(copier, &sample) : NULL);
    TRY(copy_stack(copier, &sample.stack));
    TRY(copy_thread(copier, &sample.thread));
    sample.metric = (uint16_t)copier->metrics[sample.metric];
    if (copier->part->without_wall)
        sample.flags &= (uint16_t)~SAMPLE_IN_WALL;
    if (!sample.wait)
        return profile_add_sample(copier->into, sample);
    TRY(copy_subject(copier, &wait.subject));
    TRY(copy_thread(copier, &wait.waker_thread));
    TRY(copy_stack(copier, &wait.waker_stack));
    return copier->joiner ? joiner_add(copier->joiner, copier->into, sample, wait)
                          : profile_add_wait(copier->into, sample, wait);
}

static struct error *copy_sample(struct copier *copier, struct profile_sample sample, uint64_t later_by_ns)
{
    const struct profile_wait whole = copier->from->waits.items[sample.wait];
    struct profile_wait wait = whole;
    if (copier->part->range && !wait_clip(&wait, &sample.time_ns, &sample.weight, *copier->part->range))
        return NULL;
    if (copier->part->keeps_owners && whole.flags & WAIT_UNFINISHED) {
        wait.owner_tid = whole.owner_tid;
        wait.flags |= whole.flags & WAIT_OWNER_DEAD;
    }
    sample.time_ns += later_by_ns;
    return copier_add_wait(copier, sample, wait);
}

struct error *copier_add_tally(struct copier *copier, struct profile_tally tally)
{
    const struct profile_part *part = copier->part;
    if (part->without_tallies || (part->tally_threads && !part->tally_threads[tally.key.thread]) ||
        (part->without_wall && tally.key.kind == TALLY_LIFETIME))
        return NULL;
    TRY(copy_thread(copier, &tally.key.thread));
    TRY(copy_string(copier, &tally.key.name));
    return profile_add_tally(copier->into, tally);
}

static struct error *copy_block(struct copier *copier, struct profile_block block, uint64_t later_by_ns)
{
    const struct profile_part *part = copier->part;
    if ((part->tally_threads && !part->tally_threads[block.thread]) ||
        (part->block_stacks && !part->block_stacks[block.stack]))
        return NULL;
    TRY(copy_stack(copier, &block.stack));
    TRY(copy_thread(copier, &block.thread));
    block.time_ns = (int64_t)((uint64_t)block.time_ns + later_by_ns);
    TRY_ALLOC(VECTOR_PUSH(&copier->into->blocks, block));
    return NULL;
}

/* Leaves out a process only if it has threads, and none of them is wanted. */
static struct error *copy_footprints(struct copier *copier, uint64_t later_by_ns)
{
    const struct profile *from = copier->from;
    const struct profile_part *part = copier->part;
    CLEANUP(map_deinit) struct map wanted = {0};
    for (size_t row = 0; part->tally_threads && from->footprints.count && row < from->threads.count; row++) {
        uint32_t pid = from->threads.items[row].pid;
        if (part->tally_threads[row] || !map_get(&wanted, pid))
            TRY_ALLOC(map_put(&wanted, pid, (void *)&part->tally_threads[row]));
    }
    struct time_range range = part->range ? *part->range : ALL_TIME;
    VECTOR_EACH(footprint, &from->footprints) {
        const bool *is_wanted = map_get(&wanted, footprint->pid);
        if ((is_wanted && !*is_wanted) || footprint->time_ns < range.from_ns || footprint->time_ns >= range.until_ns)
            continue;
        struct profile_footprint copy = *footprint;
        copy.time_ns += later_by_ns;
        TRY_ALLOC(VECTOR_PUSH(&copier->into->footprints, copy));
    }
    return NULL;
}

static struct error *begin_copying(struct copier *copier)
{
    const struct profile *from = copier->from;
    TRY_ALLOC(copier->locations = create_map(from->locations.count));
    TRY_ALLOC(copier->stacks = create_map(from->stacks.count));
    TRY_ALLOC(copier->threads = create_map(from->threads.count));
    TRY_ALLOC(copier->labels = create_map(from->labels.count));
    TRY_ALLOC(copier->metrics = create_map(from->metrics.count));
    TRY_ALLOC(copier->subjects = create_map(from->subjects.count));
    copier->stacks[0] = copier->labels[0] = 0;
    return copy_metrics(copier);
}

static struct error *copy_part(struct copier *copier, uint64_t later_by_ns)
{
    const struct profile *from = copier->from;
    TRY(begin_copying(copier));
    for (size_t i = 0; i < from->samples.count; i++) {
        if (!copier->part->samples || copier->part->samples[i])
            TRY(copy_sample(copier, from->samples.items[i], later_by_ns));
    }
    VECTOR_EACH(tally, &from->tallies)
        TRY(copier_add_tally(copier, *tally));
    if (copier->part->without_blocks)
        return NULL;
    VECTOR_EACH(block, &from->blocks)
        TRY(copy_block(copier, *block, later_by_ns));
    return copy_footprints(copier, later_by_ns);
}

/* `from`'s info, with strings of `into`. */
static struct error *copy_info(struct copier *copier, struct profile_info *info)
{
    *info = copier->from->info;
    TRY(copy_string(copier, &info->target));
    TRY(copy_string(copier, &info->kernel_release));
    TRY(copy_string(copier, &info->scheduler));
    TRY(copy_string(copier, &info->advice));
    return copy_string(copier, &info->architecture);
}

struct error *profile_copy(const struct profile *from, const struct profile_part *part, struct profile **ret)
{
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(profile_create(&profile));
    CLEANUP(copier_deinit) struct copier copier = {.into = profile, .from = from, .part = part};
    TRY(copy_info(&copier, &profile->info));
    profile->info.has_syscalls &= !part->without_tallies;
    profile->info.has_blocks &= !part->without_blocks;
    TRY(copy_part(&copier, 0));
    TRY(from->trace ? trace_copy(profile, from, part->range ? *part->range : ALL_TIME) : NULL);
    *ret = TAKE(profile);
    return NULL;
}

/* Puts both on one clock, and returns what to add to the times of `other`'s samples, modulo 2^64. */
static uint64_t merge_times(struct merge *merge, const struct profile_info *other)
{
    struct profile_info *info = &merge->profile->info;
    if (!info->start_unix_ns || !other->start_unix_ns) {
        info->has_times = false;
        info->start_unix_ns = 0;
        info->duration_ns += other->duration_ns;
        return -merge->owed_ns;
    }
    uint64_t start_ns = MIN(info->start_unix_ns, other->start_unix_ns);
    uint64_t end_ns = MAX(info->start_unix_ns + info->duration_ns, other->start_unix_ns + other->duration_ns);
    merge->owed_ns += info->start_unix_ns - start_ns;
    info->has_times &= other->has_times;
    info->has_gaps |= end_ns - start_ns > info->duration_ns + other->duration_ns;
    info->start_unix_ns = start_ns;
    info->duration_ns = end_ns - start_ns;
    return other->start_unix_ns - start_ns - merge->owed_ns;
}

/* What the two do not agree on becomes unknown. */
static void merge_facts(struct profile_info *info, const struct profile_info *other)
{
    info->complete &= other->complete;
    info->marks_all_cuts = profile_knows_completeness(info) && profile_knows_completeness(other);
    info->user_only |= other->user_only;
    info->has_gaps |= other->has_gaps;
    info->has_waits |= other->has_waits;
    info->has_syscalls |= other->has_syscalls;
    info->has_blocks |= other->has_blocks;
    info->alloc_interval_bytes = MAX(info->alloc_interval_bytes, other->alloc_interval_bytes);
    if (info->collector != other->collector)
        info->collector = COLLECTOR_IMPORT;
    if (info->frequency_hz != other->frequency_hz)
        info->frequency_hz = 0;
    if (info->target != other->target)
        info->target = 0;
    if (info->kernel_release != other->kernel_release)
        info->kernel_release = 0;
    if (info->architecture != other->architecture)
        info->architecture = 0;
    if (info->scheduler != other->scheduler)
        info->scheduler = 0;
    if (other->advice) /* a later period of one recording has the earlier ones' too */
        info->advice = other->advice;
    for (size_t i = 0; i < COUNTER_COUNT; i++)
        info->counters[i] += other->counters[i];
}

struct error *merge_add(struct merge *merge, const struct profile *from)
{
    struct profile *into = merge->profile;
    if (into->trace || from->trace)
        return error_new("a trace is a timeline of its own, and cannot be merged with another file");
    CLEANUP(copier_deinit) struct copier copier = {.into = into, .from = from, .part = &(struct profile_part){0}};
    struct profile_info other;
    TRY(copy_info(&copier, &other));
    merge_facts(&into->info, &other);
    return copy_part(&copier, merge_times(merge, &other));
}

void merge_finish(struct merge *merge)
{
    if (!merge->owed_ns)
        return;
    VECTOR_EACH(sample, &merge->profile->samples)
        sample->time_ns += merge->owed_ns;
    VECTOR_EACH(block, &merge->profile->blocks)
        block->time_ns = (int64_t)((uint64_t)block->time_ns + merge->owed_ns);
    VECTOR_EACH(footprint, &merge->profile->footprints)
        footprint->time_ns += merge->owed_ns;
    merge->owed_ns = 0;
}

struct error *profile_merge(struct profile *into, const struct profile *from)
{
    CLEANUP(merge_finish) struct merge merge = {into};
    TRY(merge_add(&merge, from));
    merge_finish(&merge);
    return heap_join(into);
}

struct error *profile_append(struct profile *into, const struct profile *from, const struct profile_part *part,
                             struct joiner *joiner)
{
    CLEANUP(copier_deinit) struct copier copier = {.into = into, .from = from, .part = part, .joiner = joiner};
    return copy_part(&copier, 0);
}

struct error *copier_create(struct profile *into, const struct profile *from, struct copier **ret)
{
    static const struct profile_part all;
    CLEANUP(copier_destroy_pointer) struct copier *copier = malloc(sizeof(*copier));
    TRY_ALLOC(copier);
    *copier = (struct copier){.into = into, .from = from, .part = &all};
    TRY(begin_copying(copier));
    *ret = TAKE(copier);
    return NULL;
}

void copier_destroy(struct copier *copier)
{
    copier_deinit(copier);
    free(copier);
}

struct error *copier_add_block(struct copier *copier, struct profile_block block)
{
    return copy_block(copier, block, 0);
}

struct error *copier_set_info(struct copier *copier)
{
    for (uint32_t row = 0; row < copier->from->binaries.count; row++)
        TRY(copier->from->binaries.items[row].problem ? copy_binary(copier, &(uint32_t){row}) : NULL);
    return copy_info(copier, &copier->into->info);
}
