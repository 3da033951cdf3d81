#include "analysis/wakeup_diff.h"

#include <math.h>

#include "analysis/distributions.h"
#include "analysis/trace/derived_waits.h"
#include "base/radix.h"

/* Units that happen to agree, as they do where times are rounded, prove no more than units that differ by this much. */
#define LEAST_SPREAD 0.02

enum {
    LEAST_BEYOND_PERCENTILE = 5 /* wake-ups in each unit */
};

struct named_wakeup {
    uint64_t key; /* its time while its run is added, and then its name */
    struct latency latency;
    uint32_t name, run;
};

/* The logarithms of one measure, in the units of one side. */
struct spread {
    double count, sum, squares;
    bool is_lacking; /* some unit had too few wake-ups */
};

void wakeup_diff_deinit(struct wakeup_diff *diff)
{
    VECTOR_EACH(run, &diff->runs)
        free(run->scheduler);
    vector_deinit(&diff->runs);
    vector_deinit(&diff->wakeups);
    vector_deinit(&diff->rows);
    profile_destroy_pointer(&diff->names);
}

static struct error *add_wakeups(struct wakeup_diff *diff, const struct timeline *timeline)
{
    const struct profile *profile = timeline->profile;
    size_t first = diff->wakeups.count;
    VECTOR_EACH(span, &timeline->spans) {
        if (span->cause != CAUSE_CPU || !span->selected_ns || span->wait->flags & WAIT_PREEMPTED)
            continue;
        const struct profile_thread *thread = &profile->threads.items[timeline->tasks.items[span->task].thread];
        struct named_wakeup wakeup = {
            span->start_ns, {span->selected_ns, span_count(span)}, .run = (uint32_t)diff->runs.count};
        TRY(profile_intern_string(diff->names,
                                  profile->strings.items[diff->by_process ? thread->process_name : thread->thread_name],
                                  &wakeup.name));
        TRY_ALLOC(VECTOR_PUSH(&diff->wakeups, wakeup));
    }
    if (diff->wakeups.count == first)
        return error_new("no wake-up is selected, or none was recorded: that takes 'dwell trace --preset sched', or "
                         "'dwell record -e wall' with BPF");
    TRY_ALLOC(radix_sort(diff->wakeups.items + first, diff->wakeups.count - first, sizeof(*diff->wakeups.items)));
    return NULL;
}

struct error *wakeup_diff_add(struct wakeup_diff *diff, const struct profile *profile,
                              const struct selection *selection, enum side side, const char *source)
{
    TRY(diff->names ? NULL : profile_create(&diff->names));
    CLEANUP(derived_deinit) struct derived derived = {0};
    CLEANUP(timeline_deinit) struct timeline timeline = {0};
    bool is_traced = profile->trace && derived_waits_are_best(profile, selection);
    if (profile->trace && !is_traced && !profile->info.has_waits)
        return error_new("this trace has no sched:sched_switch; 'dwell trace --preset sched' records it");
    TRY(is_traced ? derived_init_waits(&derived, profile) : NULL);
    TRY(timeline_init(&timeline, is_traced ? derived.profile : profile, selection));
    if (!timeline.has_details)
        return error_new("this profile has only totals of waits, and not their lengths");
    TRY(add_wakeups(diff, &timeline));
    struct wakeup_run run = {source, side, .duration_ns = timeline.duration_ns, .is_traced = is_traced};
    run.is_partial = !run.is_traced || derived.scheduling.is_partial;
    struct time_range range = {timeline.view->range.from_ns, timeline.view->range.from_ns + run.duration_ns};
    run.seen_ns = run.duration_ns - (is_traced ? trace_losses_in(profile->trace, range).blind_ns : 0);
    run.has_losses = run.is_traced ? profile->trace->gaps.count : profile->info.counters[COUNTER_LOST_SAMPLES];
    TRY_ALLOC(VECTOR_RESERVE(&diff->runs, 1));
    TRY_ALLOC(!scheduler_name(profile) || (run.scheduler = strdup(scheduler_name(profile))));
    diff->runs.items[diff->runs.count++] = run;
    return NULL;
}

static struct error *measure(const struct named_wakeup *wakeups, size_t count, struct latencies *ret)
{
    AUTO_FREE struct latency *latencies = calloc(count + 1, sizeof(*latencies));
    TRY_ALLOC(latencies);
    for (size_t i = 0; i < count; i++)
        latencies[i] = wakeups[i].latency;
    return latencies_measure(latencies, count, ret);
}

static void add_value(struct spread *spread, double value, bool is_enough)
{
    spread->is_lacking |= !is_enough;
    double logarithm = is_enough ? log(value) : 0;
    spread->count++;
    spread->sum += logarithm;
    spread->squares += logarithm * logarithm;
}

/* `duration_ns` is 0 for a part, whose rate is not judged. */
static struct error *add_unit(struct spread *spreads, const struct named_wakeup *wakeups, size_t count,
                              uint64_t duration_ns)
{
    struct latencies unit;
    TRY(measure(wakeups, count, &unit));
    for (size_t i = 0; i < LATENCY_PERCENTILES; i++)
        add_value(&spreads[i], (double)unit.percentiles_ns[i],
                  count * (100 - latency_percentiles[i]) >= (size_t)100 * LEAST_BEYOND_PERCENTILE);
    add_value(&spreads[WAKEUP_RATE], duration_ns ? unit.count / (double)duration_ns : 0,
              duration_ns && count >= LEAST_BEYOND_PERCENTILE);
    return NULL;
}

/* The wake-ups are those of one side, by run and then by time. */
static struct error *measure_side(const struct wakeup_diff *diff, enum side side, const struct named_wakeup *wakeups,
                                  size_t count, struct wakeup_diff_row *row, struct spread *spreads)
{
    TRY(measure(wakeups, count, &row->sides[side]));
    double duration_ns = 0;
    for (size_t run = 0, first = 0, end = 0; run < diff->runs.count; run++, first = end) {
        if (diff->runs.items[run].side != side)
            continue;
        while (end < count && wakeups[end].run == run)
            end++;
        duration_ns += (double)diff->runs.items[run].seen_ns;
        TRY(diff->by_runs ? add_unit(spreads, wakeups + first, end - first, diff->runs.items[run].seen_ns) : NULL);
    }
    for (size_t part = 0; part < WAKEUP_DIFF_PARTS && !diff->by_runs; part++) {
        size_t first = count * part / WAKEUP_DIFF_PARTS, end = count * (part + 1) / WAKEUP_DIFF_PARTS;
        TRY(add_unit(spreads, wakeups + first, end - first, 0));
    }
    for (size_t i = 0; i < LATENCY_PERCENTILES; i++)
        row->changes[i].values[side] = count ? (double)row->sides[side].percentiles_ns[i] : NAN;
    row->changes[WAKEUP_RATE].values[side] = duration_ns > 0 ? row->sides[side].count * 1e9 / duration_ns : NAN;
    return NULL;
}

static double variance_of_mean(const struct spread *spread)
{
    double variance = (spread->squares - spread->sum * spread->sum / spread->count) / (spread->count - 1);
    return MAX(variance, LEAST_SPREAD * LEAST_SPREAD) / spread->count;
}

/* A change that the units show, but that goes the other way or nowhere over all, is none. */
static double p_value_of(const struct wakeup_change *change, const struct spread *base, const struct spread *new)
{
    if (base->is_lacking || new->is_lacking)
        return NAN;
    double a = variance_of_mean(base), b = variance_of_mean(new);
    double degrees = (a + b) * (a + b) / (a * a / (base->count - 1) + b * b / (new->count - 1));
    double t = (new->sum / new->count - base->sum / base->count) / sqrt(a + b);
    return t * (change->values[SIDE_NEW] - change->values[SIDE_BASE]) > 0 ? 2 * student_tail(fabs(t), degrees) : 1;
}

static struct error *measure_row(const struct wakeup_diff *diff, const struct named_wakeup *wakeups, size_t count,
                                 struct wakeup_diff_row *row)
{
    size_t base_count = 0;
    while (base_count < count && diff->runs.items[wakeups[base_count].run].side == SIDE_BASE)
        base_count++;
    struct spread spreads[SIDE_COUNT][WAKEUP_MEASURES] = {0};
    TRY(measure_side(diff, SIDE_BASE, wakeups, base_count, row, spreads[SIDE_BASE]));
    TRY(measure_side(diff, SIDE_NEW, wakeups + base_count, count - base_count, row, spreads[SIDE_NEW]));
    for (size_t i = 0; i < WAKEUP_MEASURES; i++)
        row->changes[i].p_value = p_value_of(&row->changes[i], &spreads[SIDE_BASE][i], &spreads[SIDE_NEW][i]);
    return NULL;
}

/* Bonferroni's correction, over those of the rows' measures that can be judged. */
static void judge(struct wakeup_diff_row *rows, size_t count, double alpha)
{
    double tests = 0;
    for (size_t i = 0; i < count * WAKEUP_MEASURES; i++)
        tests += !isnan(rows[i / WAKEUP_MEASURES].changes[i % WAKEUP_MEASURES].p_value);
    for (size_t i = 0; i < count * WAKEUP_MEASURES; i++) {
        struct wakeup_change *change = &rows[i / WAKEUP_MEASURES].changes[i % WAKEUP_MEASURES];
        if (isnan(change->p_value))
            change->finding = WAKEUP_UNJUDGED;
        else if (change->p_value * tests > alpha)
            change->finding = WAKEUP_WITHIN_NOISE;
        else
            change->finding = change->values[SIDE_NEW] > change->values[SIDE_BASE] ? WAKEUP_HIGHER : WAKEUP_LOWER;
    }
}

static bool has_finding(const struct wakeup_diff_row *row)
{
    bool found = false;
    for (size_t i = 0; i < WAKEUP_MEASURES; i++)
        found |= row->changes[i].finding >= WAKEUP_LOWER;
    return found;
}

/* In nanoseconds spent waiting in each second, since the sides need not be equally long. */
static double change_in_total(const struct wakeup_diff_row *row)
{
    double totals[SIDE_COUNT];
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        double rate = row->changes[WAKEUP_RATE].values[side];
        totals[side] = rate > 0 ? rate * row->sides[side].total_ns / row->sides[side].count : 0;
    }
    return fabs(totals[SIDE_NEW] - totals[SIDE_BASE]);
}

static int compare_rows(const void *first, const void *second)
{
    const struct wakeup_diff_row *a = first, *b = second;
    if (has_finding(a) != has_finding(b))
        return COMPARE(has_finding(b), has_finding(a));
    int order = COMPARE(change_in_total(b), change_in_total(a));
    return order ? order : text_compare(a->name, b->name);
}

struct error *wakeup_diff_finish(struct wakeup_diff *diff)
{
    size_t run_counts[SIDE_COUNT] = {0};
    VECTOR_EACH(run, &diff->runs)
        run_counts[run->side]++;
    diff->by_runs = run_counts[SIDE_BASE] > 1 && run_counts[SIDE_NEW] > 1;
    struct named_wakeup *wakeups = diff->wakeups.items;
    TRY(measure_row(diff, wakeups, diff->wakeups.count, &diff->all));

    VECTOR_EACH(wakeup, &diff->wakeups)
        wakeup->key = wakeup->name;
    TRY_ALLOC(VECTOR_RADIX_SORT(&diff->wakeups));
    for (size_t first = 0, end = 0; first < diff->wakeups.count; first = end) {
        while (end < diff->wakeups.count && wakeups[end].name == wakeups[first].name)
            end++;
        struct wakeup_diff_row row = {diff->names->strings.items[wakeups[first].name]};
        TRY(measure_row(diff, wakeups + first, end - first, &row));
        TRY_ALLOC(VECTOR_PUSH(&diff->rows, row));
    }
    /* Many threads must not make a change in the whole harder to see. */
    judge(&diff->all, 1, diff->alpha / 2);
    judge(diff->rows.items, diff->rows.count, diff->alpha / 2);
    VECTOR_SORT(&diff->rows, compare_rows);
    return NULL;
}
