#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "base/clock.h"
#include "format/jfr/writer.h"

/* How many execution samples a profile with uneven weights may become: for each of its own, and in any case. */
#define TICKS_PER_SAMPLE 4
#define LEAST_TICK_BUDGET 50000
#define MAX_WALL_TICKS 0x1p30 /* in all, so that no batch overflows its field */

/* Turns the weights of some samples into whole numbers of ticks. */
struct clock {
    size_t metric;
    bool is_wall;
    double period;
    double *rests; /* for each stack, the weight that has yet to make a tick */
};

static void clock_deinit(struct clock *clock)
{
    free(clock->rests);
}

static bool clock_takes(const struct clock *clock, const struct profile_sample *sample)
{
    return sample->weight > 0 &&
           (sample->metric == clock->metric || (clock->is_wall && sample->flags & SAMPLE_IN_WALL));
}

/* The largest number that divides both. It is exact for any doubles. */
static double common_divisor(double a, double b)
{
    while (b > 0) {
        double rest = fmod(a, b);
        a = b;
        b = rest;
    }
    return a;
}

/* The period is `wanted`, or else what divides every weight, unless that makes too many ticks. It is 0 for none. */
static struct error *clock_start(struct clock *clock, const struct profile *profile, double wanted)
{
    double total = 0, divisor = 0, count = 0;
    VECTOR_EACH(sample, &profile->samples) {
        if (clock_takes(clock, sample)) {
            total += sample->weight;
            divisor = common_divisor(sample->weight, divisor);
            count++;
        }
    }
    double shortest = total / (clock->is_wall ? MAX_WALL_TICKS : MAX(count * TICKS_PER_SAMPLE, LEAST_TICK_BUDGET));
    clock->period = MAX(MAX(wanted, divisor), shortest > 1 ? ceil(shortest) : shortest);
    if (!count || !isfinite(clock->period))
        clock->period = 0;

    /* Each stack begins at its own point in the period, so that many light ones together get their share. */
    TRY_ALLOC(clock->rests = calloc(profile->stacks.count, sizeof(*clock->rests)));
    const double golden_fraction = 0.6180339887498949;
    for (size_t row = 0; row < profile->stacks.count; row++)
        clock->rests[row] = fmod(0.5 + (double)row * golden_fraction, 1) * clock->period;
    return NULL;
}

static uint64_t clock_ticks(struct clock *clock, const struct profile_sample *sample)
{
    if (clock->period == 0 || !clock_takes(clock, sample))
        return 0;
    double *rest = &clock->rests[sample->stack], part = fmod(sample->weight, clock->period);
    bool carries = part >= clock->period - *rest;
    *rest += carries ? part - clock->period : part;
    return (uint64_t)round((sample->weight - part) / clock->period) + carries;
}

static void put_setting(struct jfr_writer *writer, enum jfr_kind kind, const char *name, const char *value)
{
    size_t start = writer->events.length;
    JFR_PUT(&writer->events, JFR_ACTIVE_SETTING, 0, kind);
    jfr_put_string(&writer->events, text_of(name));
    jfr_put_string(&writer->events, text_of(value));
    jfr_end_event(&writer->events, start);
}

static void put_period(struct jfr_writer *writer, const char *name, double period)
{
    char digits[24];
    snprintf(digits, sizeof(digits), "%" PRIu64, MAX(jfr_whole(period), 1));
    put_setting(writer, JFR_EXECUTION_SAMPLE, name, digits);
}

/* CPU time; or else the default metric, unless another type of event is made for it. */
static size_t executed_metric(const struct view *view)
{
    static const char *const others[] = {METRIC_WALL, METRIC_WAIT, METRIC_ALLOC, METRIC_LIVE};
    size_t cpu = profile_find_metric(view->profile, METRIC_CPU);
    for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
        if (strcmp(view->metric, others[i]) == 0)
            return cpu;
    }
    return cpu < view->profile->metrics.count ? cpu : profile_find_metric(view->profile, view->metric);
}

/*
 * The JDK's tools expect no kernel frames, and show only the innermost five of a stack, which those would fill. A stack
 * that has nothing else keeps them.
 */
static uint32_t executed_stack(const struct jfr_writer *writer, uint32_t stack)
{
    const struct profile *profile = writer->view->profile;
    for (uint32_t row = stack; row && !writer->as_async_profiler; row = profile->stacks.items[row].caller) {
        if (!profile_location_is_kernel(profile, &profile->locations.items[profile->stacks.items[row].location]))
            return row;
    }
    return stack;
}

static struct error *put_execution_samples(struct jfr_writer *writer, double *cpu_period_ns_ret)
{
    const struct profile *profile = writer->view->profile;
    CLEANUP(clock_deinit) struct clock clock = {.metric = executed_metric(writer->view)};
    bool is_cpu = clock.metric == profile_find_metric(profile, METRIC_CPU);
    uint64_t recorded_ns = is_cpu && profile->info.frequency_hz ? SECOND_NS / profile->info.frequency_hz : 0;
    TRY(clock_start(&clock, profile, (double)recorded_ns));
    *cpu_period_ns_ret = is_cpu ? clock.period : 0;
    if (clock.period == 0)
        return NULL;
    put_setting(writer, JFR_EXECUTION_SAMPLE, "enabled", "true");
    put_setting(writer, JFR_EXECUTION_SAMPLE, "event", is_cpu ? METRIC_CPU : writer->view->metric);
    put_period(writer, "interval", clock.period);
    VECTOR_EACH(sample, &profile->samples) {
        uint64_t ticks = clock_ticks(&clock, sample);
        uint32_t stack = ticks ? executed_stack(writer, sample->stack) : 0;
        for (; ticks > 0; ticks--)
            JFR_PUT_EVENT(&writer->events, JFR_EXECUTION_SAMPLE, sample->time_ns, writer->thread_keys[sample->thread],
                          jfr_use_stack(writer, stack), JFR_KEY_DEFAULT);
    }
    return NULL;
}

/* A wait is one batch, however long it is. */
static struct error *put_wall_samples(struct jfr_writer *writer, double cpu_period_ns)
{
    const struct profile *profile = writer->view->profile;
    CLEANUP(clock_deinit) struct clock clock = {.metric = profile_find_metric(profile, METRIC_WALL), .is_wall = true};
    if (clock.metric == profile->metrics.count)
        clock.metric = profile_find_metric(profile, METRIC_WAIT);
    TRY(clock_start(&clock, profile, cpu_period_ns));
    if (clock.period == 0)
        return NULL;
    put_period(writer, "wall", clock.period);
    VECTOR_EACH(sample, &profile->samples) {
        uint64_t ticks = clock_ticks(&clock, sample);
        enum wait_cause cause = CAUSE_CPU;
        profile_stack_waits(profile, sample->stack, &cause);
        if (ticks)
            JFR_PUT_EVENT(&writer->events, JFR_WALL_CLOCK_SAMPLE, sample->time_ns, writer->thread_keys[sample->thread],
                          jfr_use_stack(writer, sample->stack),
                          cause == CAUSE_CPU ? JFR_KEY_RUNNABLE : JFR_KEY_SLEEPING, ticks,
                          profile->waits.items[sample->wait].length_ns);
    }
    return NULL;
}

/* A sampled wait lasts as long as it weighs, so that totals hold. */
static void put_locks(struct jfr_writer *writer)
{
    const struct profile *profile = writer->view->profile;
    size_t metric = profile_find_metric(profile, METRIC_WAIT);
    VECTOR_EACH(sample, &profile->samples) {
        enum wait_cause cause;
        if (sample->metric == metric && profile_stack_waits(profile, sample->stack, &cause) && cause == CAUSE_LOCK)
            JFR_PUT_EVENT(&writer->events, JFR_NATIVE_LOCK, sample->time_ns, jfr_whole(sample->weight),
                          writer->thread_keys[sample->thread], jfr_use_stack(writer, sample->stack),
                          profile->subjects.items[profile->waits.items[sample->wait].subject].address);
    }
}

struct error *jfr_put_common_events(struct jfr_writer *writer)
{
    double cpu_period_ns;
    TRY(put_execution_samples(writer, &cpu_period_ns));
    TRY(put_wall_samples(writer, cpu_period_ns));
    put_locks(writer);
    return NULL;
}
