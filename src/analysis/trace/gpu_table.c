#include "analysis/trace/gpu_table.h"

#include "base/radix.h"

enum {
    NEGLIGIBLE_FRAGMENTS_PERCENT = 1, /* a trace always cuts some jobs at its ends */
};

/* Sorting these brings the members of each group together. */
struct member {
    uint64_t group, value;
};

typedef VECTOR(struct member) member_vector;

static size_t group_end(const member_vector *members, size_t first)
{
    size_t end = first;
    while (end < members->count && members->items[end].group == members->items[first].group)
        end++;
    return end;
}

static struct error *add_row(struct gpu_table *table, const struct member *members, size_t count)
{
    CLEANUP(vector_deinit) value_vector queued = {0}, running = {0};
    const struct gpu_job *jobs = table->activity.jobs.items, *first = &jobs[members->value];
    struct gpu_row row = {first->ring, gpu_owner_of(table->profile, first->tid), .jobs = count};
    for (size_t i = 0; i < count; i++) {
        const struct gpu_job *job = &jobs[members[i].value];
        row.preempted_jobs += job->was_preempted;
        if (job->is_split)
            TRY_ALLOC(VECTOR_PUSH(&queued, job->started_ns - job->submitted_ns) &&
                      VECTOR_PUSH(&running, job->ended_ns - job->started_ns));
        else
            row.unsplit_ns += job->ended_ns - job->submitted_ns;
    }
    TRY(values_spread(&queued, &row.queued));
    TRY(values_spread(&running, &row.running));
    TRY_ALLOC(VECTOR_PUSH(&table->rows, row));
    return NULL;
}

static int compare_rows(const void *first, const void *second)
{
    const struct gpu_row *a = first, *b = second;
    if (a->running.total != b->running.total)
        return COMPARE(b->running.total, a->running.total);
    return a->ring != b->ring ? COMPARE(a->ring, b->ring) : COMPARE(a->owner.id, b->owner.id);
}

static struct error *sum_jobs(struct gpu_table *table, const struct trace_scope *scope)
{
    CLEANUP(vector_deinit) member_vector members = {0};
    for (size_t i = 0; i < table->activity.jobs.count; i++) {
        const struct gpu_job *job = &table->activity.jobs.items[i];
        uint64_t group = (uint64_t)job->ring << 32 | gpu_owner_of(table->profile, job->tid).id;
        if (trace_scope_has_time(scope, job->submitted_ns) && trace_scope_keeps(scope, job->tid))
            TRY_ALLOC(VECTOR_PUSH(&members, (struct member){group, i}));
    }
    TRY_ALLOC(VECTOR_RADIX_SORT(&members));
    for (size_t first = 0, end; first < members.count; first = end) {
        end = group_end(&members, first);
        TRY(add_row(table, members.items + first, end - first));
    }
    VECTOR_SORT(&table->rows, compare_rows);
    return NULL;
}

static struct error *sum_busy_time(struct gpu_table *table, const struct trace_scope *scope)
{
    struct occupation {
        uint64_t handed_ns, ended_ns, ring;
    };
    const struct gpu_activity *activity = &table->activity;
    CLEANUP(vector_deinit) VECTOR(struct occupation) occupations = {0};
    VECTOR_EACH(job, &activity->jobs) {
        table->rings[job->ring].jobs += trace_scope_has_time(scope, job->submitted_ns);
        TRY_ALLOC(VECTOR_PUSH(&occupations, (struct occupation){job->handed_ns, job->ended_ns, job->ring}));
    }
    VECTOR_EACH(job, &activity->ownerless) {
        table->rings[job->ring].ownerless_jobs += trace_scope_has_time(scope, job->submitted_ns);
        TRY_ALLOC(VECTOR_PUSH(&occupations, (struct occupation){job->handed_ns, job->ended_ns, job->ring}));
    }
    AUTO_FREE uint64_t *free_ns = calloc(activity->rings.count + 1, sizeof(*free_ns));
    TRY_ALLOC(free_ns && VECTOR_RADIX_SORT(&occupations));
    VECTOR_EACH(each, &occupations) {
        uint64_t from_ns = MAX(each->handed_ns, free_ns[each->ring]);
        table->rings[each->ring].busy_ns += overlap_ns(scope->range, from_ns, each->ended_ns);
        free_ns[each->ring] = MAX(from_ns, each->ended_ns);
    }
    return NULL;
}

static struct error *count_fragments(struct gpu_table *table, const struct trace_scope *scope)
{
    const struct gpu_activity *activity = &table->activity;
    AUTO_FREE uint64_t *outside_gaps = calloc(activity->rings.count + 1, sizeof(*outside_gaps));
    TRY_ALLOC(outside_gaps);
    VECTOR_EACH(fragment, &activity->fragments) {
        if (!trace_scope_has_time(scope, table->profile->trace->events.items[fragment->event].time_ns))
            continue;
        table->rings[fragment->ring].fragments[fragment->lack]++;
        table->rings[fragment->ring].all_fragments++;
        outside_gaps[fragment->ring] += fragment->lack != GPU_LACKS_CONTINUITY;
    }
    for (size_t i = 0; i < activity->rings.count; i++) {
        struct gpu_ring_row *ring = &table->rings[i];
        uint64_t untimed = outside_gaps[i] - MIN(outside_gaps[i], ring->ownerless_jobs);
        ring->is_busier = 100 * untimed > NEGLIGIBLE_FRAGMENTS_PERCENT * (ring->jobs + ring->ownerless_jobs);
    }
    return NULL;
}

static int compare_waits(const void *first, const void *second)
{
    const struct gpu_wait_row *a = first, *b = second;
    return a->waits.total != b->waits.total ? COMPARE(b->waits.total, a->waits.total) : COMPARE(a->tid, b->tid);
}

static struct error *sum_waits(struct gpu_table *table, const struct trace_scope *scope)
{
    CLEANUP(vector_deinit) member_vector members = {0};
    VECTOR_EACH(wait, &table->activity.fence_waits) {
        if (trace_scope_has_time(scope, wait->start_ns) && trace_scope_keeps(scope, wait->tid))
            TRY_ALLOC(VECTOR_PUSH(&members, (struct member){wait->tid, wait->end_ns - wait->start_ns}));
    }
    TRY_ALLOC(VECTOR_RADIX_SORT(&members));
    for (size_t next = 0; next < members.count;) {
        CLEANUP(vector_deinit) value_vector lengths = {0};
        struct gpu_wait_row row = {(uint32_t)members.items[next].group};
        for (size_t end = group_end(&members, next); next < end; next++)
            TRY_ALLOC(VECTOR_PUSH(&lengths, members.items[next].value));
        TRY(values_spread(&lengths, &row.waits));
        TRY_ALLOC(VECTOR_PUSH(&table->waits, row));
    }
    VECTOR_SORT(&table->waits, compare_waits);
    return NULL;
}

/* A frequency holds until the next change, unless a gap may hide one. An idle GPU may report 0. */
static struct error *sum_frequencies(struct gpu_table *table, const struct trace_scope *scope)
{
    const struct gpu_activity *activity = &table->activity;
    CLEANUP(vector_deinit) member_vector members = {0};
    for (size_t i = 0; i < activity->frequencies.count; i++) {
        const struct gpu_mark *change = &activity->frequencies.items[i];
        uint64_t until_ns = i + 1 < activity->frequencies.count ? change[1].time_ns : scope->range.until_ns;
        uint64_t time_ns = overlap_ns(scope->range, change->time_ns, until_ns);
        table->frequency_changes += trace_scope_has_time(scope, change->time_ns);
        if (time_ns && change->value && !gpu_has_gap(activity, change->time_ns, until_ns - 1))
            TRY_ALLOC(VECTOR_PUSH(&members, (struct member){change->value, time_ns}));
    }
    TRY_ALLOC(VECTOR_RADIX_SORT(&members));
    for (size_t next = 0; next < members.count;) {
        struct gpu_frequency_row row = {.mhz = members.items[next].group};
        for (size_t end = group_end(&members, next); next < end; next++)
            row.time_ns += members.items[next].value;
        TRY_ALLOC(VECTOR_PUSH(&table->frequencies, row));
    }
    return NULL;
}

struct error *gpu_table_init(struct gpu_table *table, const struct trace_scope *scope)
{
    *table = (struct gpu_table){.profile = scope->profile};
    TRY(gpu_activity_init(&table->activity, scope->profile));
    table->seen_ns = scope->range.until_ns - scope->range.from_ns - gpu_gap_ns(&table->activity, scope->range);
    TRY_ALLOC(table->rings = calloc(table->activity.rings.count + 1, sizeof(*table->rings)));
    TRY(sum_jobs(table, scope));
    TRY(sum_busy_time(table, scope));
    TRY(count_fragments(table, scope));
    TRY(sum_waits(table, scope));
    return sum_frequencies(table, scope);
}

void gpu_table_deinit(struct gpu_table *table)
{
    gpu_activity_deinit(&table->activity);
    vector_deinit(&table->rows);
    free(table->rings);
    vector_deinit(&table->waits);
    vector_deinit(&table->frequencies);
}
