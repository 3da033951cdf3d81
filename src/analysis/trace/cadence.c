#include "analysis/trace/cadence.h"

#include <math.h>

#include "base/clock.h"
#include "base/radix.h"

#define SHORTEST_PAUSE_NS (100 * MICROSECOND_NS)
#define LONGEST_PAUSE_NS (40 * MILLISECOND_NS)
#define SHORTEST_FRAME_NS MILLISECOND_NS
#define LONGEST_FRAME_NS (250 * MILLISECOND_NS)

#define TOLERANCE 0.25         /* of the usual interval */
#define REFRESH_TOLERANCE 0.15 /* of a refresh */
#define MIN_REGULARITY 0.55
#define MIN_PHASE_AGREEMENT 0.6
#define MIN_MAJORITY 0.8
#define CYCLE_TOLERANCE 0.02 /* of a refresh, an interval or a weight */

enum {
    MIN_INTERVALS = 6,
    PHASES = 32,
    LONGEST_CYCLE = 6,
    CYCLE_CONTRAST = 3, /* neighbours differ so many times more than bursts that are a cycle apart */
    LIGHT_DIVISOR = 4,  /* a burst is light if it weighs so many times less than a heavy one */
};

struct search {
    const submission_vector *submissions;
    const struct gpu_activity *activity;
    const struct displays *displays;
    unsigned heavy_percentile;
};

static void extend(struct burst *burst, struct burst more)
{
    burst->last_ns = more.last_ns;
    burst->ready_ns = MAX(burst->ready_ns, more.ready_ns);
    burst->weight += more.weight;
    burst->count += more.count;
}

static struct error *split(struct cadence *cadence, const submission_vector *submissions)
{
    VECTOR_EACH(each, submissions) {
        struct burst one = {.first_ns = each->time_ns,
                            .last_ns = each->time_ns,
                            .ready_ns = each->job ? each->job->ended_ns : each->time_ns,
                            .weight = each->weight,
                            .count = 1,
                            .tid = each->tid};
        struct burst *last = cadence->bursts.count ? &cadence->bursts.items[cadence->bursts.count - 1] : NULL;
        if (last && each->time_ns - last->last_ns < cadence->pause_ns)
            extend(last, one);
        else
            TRY_ALLOC(VECTOR_PUSH(&cadence->bursts, one));
    }
    return NULL;
}

/* A thread that stalls in the middle of a frame makes two bursts of it. That shows if frames have a fixed number of
 * jobs. */
static struct error *mend(struct cadence *cadence, uint64_t least_weight)
{
    CLEANUP(vector_deinit) value_vector counts = {0};
    VECTOR_EACH(burst, &cadence->bursts) {
        if (burst->weight >= least_weight)
            TRY_ALLOC(VECTOR_PUSH(&counts, burst->count));
    }
    uint64_t usual, agreeing = 0;
    TRY(values_percentile(&counts, 50, &usual));
    VECTOR_EACH(count, &counts)
        agreeing += *count == usual;
    if ((double)agreeing < MIN_MAJORITY * (double)counts.count)
        return NULL;
    size_t kept = 0;
    VECTOR_EACH(burst, &cadence->bursts) {
        if (kept && cadence->bursts.items[kept - 1].count + burst->count == usual)
            extend(&cadence->bursts.items[kept - 1], *burst);
        else
            cadence->bursts.items[kept++] = *burst;
    }
    cadence->bursts.count = kept;
    return NULL;
}

/* Uploads, copies and presentation come between the frames, as bursts with little work. */
static struct error *drop_light_bursts(struct cadence *cadence, unsigned heavy_percentile)
{
    CLEANUP(vector_deinit) value_vector weights = {0};
    VECTOR_EACH(burst, &cadence->bursts)
        TRY_ALLOC(VECTOR_PUSH(&weights, burst->weight));
    uint64_t heavy;
    TRY(values_percentile(&weights, heavy_percentile, &heavy));
    TRY(mend(cadence, heavy / LIGHT_DIVISOR));
    size_t kept = 0;
    VECTOR_EACH(burst, &cadence->bursts) {
        if (burst->weight >= heavy / LIGHT_DIVISOR)
            cadence->bursts.items[kept++] = *burst;
    }
    cadence->bursts.count = kept;
    return NULL;
}

struct interval {
    uint64_t length_ns;
    uint64_t burst_ns; /* how long the burst at its start went on */
};

/* Whole refreshes are regular too, unless the burst went on for longer than one and so may be several frames. */
static bool is_regular(const struct displays *displays, struct interval interval, double usual_ns)
{
    VECTOR_EACH(display, &displays->list) {
        double refreshes = (double)interval.length_ns / (double)display->period_ns;
        if (round(refreshes) >= 1 && fabs(refreshes - round(refreshes)) <= REFRESH_TOLERANCE &&
            interval.burst_ns < display->period_ns && usual_ns >= (1 - TOLERANCE) * (double)display->period_ns)
            return true;
    }
    return fabs((double)interval.length_ns - usual_ns) <= TOLERANCE * usual_ns;
}

/* The share must be high both in number and in time, or the jobs within one burst would pass for frames. */
static struct error *judge(struct cadence *cadence, const struct search *search)
{
    CLEANUP(vector_deinit) VECTOR(struct interval) intervals = {0};
    for (size_t i = 1; i < cadence->bursts.count; i++) {
        const struct burst *burst = &cadence->bursts.items[i - 1];
        struct interval interval = {burst[1].first_ns - burst->first_ns, burst->last_ns - burst->first_ns};
        if (!gpu_has_gap(search->activity, burst->first_ns, burst[1].first_ns))
            TRY_ALLOC(VECTOR_PUSH(&intervals, interval));
    }
    TRY_ALLOC(VECTOR_RADIX_SORT(&intervals));
    cadence->usual_ns = intervals.count ? intervals.items[(intervals.count - 1) / 2].length_ns : 0;
    if (intervals.count < MIN_INTERVALS || cadence->usual_ns < SHORTEST_FRAME_NS ||
        cadence->usual_ns > LONGEST_FRAME_NS)
        return NULL;

    /* The longest twentieth are the stutters that are looked for, and must not hide the rhythm of the rest. */
    uint64_t longest_ns = intervals.items[(intervals.count - 1) * 19 / 20].length_ns, regular_ns = 0, all_ns = 0;
    VECTOR_EACH(interval, &intervals) {
        bool counts = is_regular(search->displays, *interval, (double)cadence->usual_ns);
        cadence->regular_count += counts;
        regular_ns += counts ? MIN(interval->length_ns, longest_ns) : 0;
        all_ns += MIN(interval->length_ns, longest_ns);
    }

    /* Of so many pauses that are tried, one makes a few random intervals look regular. */
    double share = MIN((double)cadence->regular_count / (double)intervals.count, (double)regular_ns / (double)all_ns);
    cadence->regularity = share >= MIN_REGULARITY + 1 / sqrt((double)intervals.count) ? share : 0;
    return NULL;
}

/* Once a rhythm is found, a longer pause may find more frames in it. One that finds fewer has joined some. */
static struct error *search_pauses(struct cadence *best, const struct search *search)
{
    for (uint64_t pause_ns = SHORTEST_PAUSE_NS; pause_ns <= LONGEST_PAUSE_NS; pause_ns += pause_ns / 2) {
        CLEANUP(cadence_deinit) struct cadence trial = {.pause_ns = pause_ns};
        TRY(split(&trial, search->submissions));
        TRY(drop_light_bursts(&trial, search->heavy_percentile));
        TRY(judge(&trial, search));
        if (best->bursts.count &&
            ((double)trial.usual_ns > (1 + TOLERANCE) * (double)best->usual_ns || 2 * pause_ns > best->usual_ns))
            break;
        if (trial.regularity > 0 && trial.regular_count >= best->regular_count) {
            struct cadence worse = *best;
            *best = trial;
            trial = worse;
        }
    }
    return NULL;
}

/* The greatest share of the frames that begin within one quarter of the display's refresh. */
static double phase_agreement(const struct cadence *cadence, const struct display *display)
{
    size_t counts[PHASES] = {0}, placed = 0, most = 0;
    VECTOR_EACH(burst, &cadence->bursts) {
        struct refresh refresh;
        if (!display_find_refresh(display, burst->first_ns, &refresh))
            continue;
        double phase = (double)(burst->first_ns - refresh.range.from_ns) /
                       (double)(refresh.range.until_ns - refresh.range.from_ns);
        counts[(size_t)(phase * PHASES) % PHASES]++;
        placed++;
    }
    for (size_t first = 0; first < PHASES; first++) {
        size_t count = 0;
        for (size_t i = 0; i < PHASES / 4; i++)
            count += counts[(first + i) % PHASES];
        most = MAX(most, count);
    }
    bool is_slow_enough = (double)cadence->usual_ns >= (1 - TOLERANCE) * (double)display->period_ns;
    bool is_covered = (double)placed >= MIN_MAJORITY * (double)cadence->bursts.count;
    return is_slow_enough && is_covered ? (double)most / (double)placed : 0;
}

static uint64_t weight_of(const struct burst *burst)
{
    return burst->weight;
}

static uint64_t start_of(const struct burst *burst)
{
    return burst->first_ns;
}

static uint64_t interval_of(const struct burst *burst)
{
    return burst[1].first_ns - burst->first_ns;
}

/* The median by which a measure differs between bursts that are `lag` apart. */
static struct error *usual_change(const struct cadence *cadence, uint64_t (*measure)(const struct burst *),
                                  unsigned lag, uint64_t *ret)
{
    CLEANUP(vector_deinit) value_vector changes = {0};
    for (size_t i = 0; i + lag + 1 < cadence->bursts.count; i++) {
        uint64_t a = measure(&cadence->bursts.items[i]), b = measure(&cadence->bursts.items[i + lag]);
        TRY_ALLOC(VECTOR_PUSH(&changes, MAX(a, b) - MIN(a, b)));
    }
    return values_percentile(&changes, 50, ret);
}

static struct error *repeats_after(const struct cadence *cadence, uint64_t (*measure)(const struct burst *),
                                   unsigned lag, bool *ret)
{
    uint64_t neighbours, apart;
    TRY(usual_change(cadence, measure, 1, &neighbours));
    TRY(usual_change(cadence, measure, lag, &apart));
    double middle = (double)measure(&cadence->bursts.items[cadence->bursts.count / 2]);
    *ret = neighbours / CYCLE_CONTRAST > apart && (double)neighbours > CYCLE_TOLERANCE * middle;
    return NULL;
}

/*
 * The passes of one frame can be spaced evenly enough to pass for frames. They show as a pattern in the bursts' work or
 * spacing, or as a whole number of bursts in each refresh. A game that alternates its work has such a pattern too.
 */
static struct error *find_cycle(struct cadence *cadence, const struct displays *displays)
{
    for (unsigned lag = 2; lag <= MIN(LONGEST_CYCLE, cadence->bursts.count / MIN_INTERVALS); lag++) {
        bool in_work, in_spacing, in_refresh = false;
        uint64_t cycle_ns;
        TRY(repeats_after(cadence, weight_of, lag, &in_work));
        TRY(repeats_after(cadence, interval_of, lag, &in_spacing));
        TRY(usual_change(cadence, start_of, lag, &cycle_ns));
        VECTOR_EACH(display, &displays->list)
            in_refresh |= fabs((double)cycle_ns / (double)display->period_ns - 1) <= CYCLE_TOLERANCE;
        if (in_work || in_spacing || in_refresh) {
            cadence->cycle = lag;
            break;
        }
    }
    return NULL;
}

struct error *cadence_init(struct cadence *cadence, const submission_vector *submissions,
                           const struct gpu_activity *activity, const struct displays *displays)
{
    static const unsigned heavy_percentiles[] = {75, 90};
    *cadence = (struct cadence){0};
    for (size_t i = 0; i < ARRAY_SIZE(heavy_percentiles) && !cadence->bursts.count; i++)
        TRY(search_pauses(cadence, &(struct search){submissions, activity, displays, heavy_percentiles[i]}));
    double best = MIN_PHASE_AGREEMENT;
    VECTOR_EACH(display, &displays->list) {
        double agreement = cadence->bursts.count ? phase_agreement(cadence, display) : 0;
        if (agreement > best) {
            best = agreement;
            cadence->display = display;
        }
    }
    return cadence->display ? NULL : find_cycle(cadence, displays);
}

void cadence_deinit(struct cadence *cadence)
{
    vector_deinit(&cadence->bursts);
}
