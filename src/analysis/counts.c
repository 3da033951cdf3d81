#include "analysis/counts.h"

#include <math.h>

/* The time on a kind of core comes from other events than the count does, which start and are read a moment apart. */
#define HYBRID_WHOLE_SHARE 0.999

const char *count_gap_describe(enum count_gap gap)
{
    static const char *const descriptions[] = {
        [GAP_NEVER_SCHEDULED] = "it never had a turn on the PMU; count fewer events, or for longer",
        [GAP_NEVER_STARTED] = "it all ended before counting began",
        [GAP_HIDDEN] = "the program has yet to start, or is set-user-ID or unreadable, which only -a can count",
        [GAP_UNREADABLE] = "the kernel gave no reading",
        [GAP_UNSUPPORTED] = "a kind of core lacks this event",
    };
    return descriptions[gap];
}

void run_spread_add(struct run_spread *spread, double value)
{
    spread->least = spread->runs ? fmin(spread->least, value) : value;
    spread->most = spread->runs ? fmax(spread->most, value) : value;
    double distance = value - spread->mean;
    spread->mean += distance / (double)++spread->runs;
    spread->squares += distance * (value - spread->mean);
}

double run_spread_deviation(const struct run_spread *spread)
{
    return spread->runs > 1 ? sqrt(spread->squares / (double)(spread->runs - 1)) : NAN;
}

void counts_deinit(struct counts *counts)
{
    vector_deinit(&counts->rows);
}

static struct count row_of(const struct counter *counter)
{
    return (struct count){
        .event = counter->event,
        .attributes = counter->attributes,
        .lost_kernel = counter_lost_kernel(counter),
        .is_machine_wide = counter->source->pmu.is_machine_wide,
    };
}

static struct error *add_rows(struct counts *counts, const struct counter_set *set, const struct pmu_event *event)
{
    size_t whole = counts->rows.count;
    bool is_split = event->counters.count > 1;
    VECTOR_EACH(counter, &set->counters) {
        if (counter->event != event)
            continue;
        struct count row = row_of(counter);
        TRY_ALLOC(counts->rows.count > whole || (counter->core && !is_split) || VECTOR_PUSH(&counts->rows, row));
        if (is_split && !counter->is_unsupported)
            counts->rows.items[whole].lost_kernel = row.lost_kernel;
        if (counter->core) {
            row.core = counter->core->name;
            row.is_part = is_split;
            TRY_ALLOC(VECTOR_PUSH(&counts->rows, row));
        }
    }
    return NULL;
}

static uint64_t growth(uint64_t from, uint64_t to)
{
    return to - MIN(from, to);
}

static struct counter_reading reading_of(const struct counter *counter, bool since_mark)
{
    struct counter_reading now = counter->reading, mark = counter->mark;
    if (!since_mark)
        return now;
    return (struct counter_reading){
        .value = counter->event->is_snapshot ? now.value : growth(mark.value, now.value),
        .enabled_ns = growth(mark.enabled_ns, now.enabled_ns),
        .running_ns = growth(mark.running_ns, now.running_ns),
        .failed = now.failed || mark.failed,
    };
}

static enum count_gap find_gap(const struct counter *counter, struct counter_reading reading)
{
    if (counter->is_unsupported)
        return GAP_UNSUPPORTED;
    if (reading.failed)
        return GAP_UNREADABLE;
    return reading.enabled_ns && !reading.running_ns ? GAP_NEVER_SCHEDULED : GAP_NONE;
}

static void add_to_row(struct count *row, const struct counter_set *set, struct counted_period period)
{
    double value = 0, enabled_ns = 0, running_ns = 0;
    bool is_scaled = false;
    VECTOR_EACH(counter, &set->counters) {
        if (counter->event != row->event || (row->core && (!counter->core || counter->core->name != row->core)))
            continue;
        struct counter_reading reading = reading_of(counter, period.since_mark);
        enum count_gap gap = find_gap(counter, reading);
        if (gap) {
            row->gap = gap;
            return;
        }
        double enabled = (double)reading.enabled_ns, running = (double)reading.running_ns;
        bool is_short = running < enabled * (counter->core ? HYBRID_WHOLE_SHARE : 1) && !row->event->is_snapshot;
        value += (double)reading.value * (is_short ? enabled / running : 1);
        is_scaled |= is_short;
        enabled_ns += is_short ? enabled : running;
        running_ns += running;
    }
    run_spread_add(&row->value, is_scaled && row->event->scale == 1 ? round(value) : value * row->event->scale);
    row->is_scaled |= is_scaled;
    row->enabled_ns += enabled_ns;
    row->running_ns += running_ns;
}

struct error *counts_add_run(struct counts *counts, const struct pmu_events *events, const struct counter_set *set,
                             struct counted_period period)
{
    if (!counts->elapsed_ns.runs) {
        VECTOR_EACH(group, &events->groups) {
            VECTOR_EACH(event, &group->events)
                TRY(add_rows(counts, set, event));
        }
    }
    VECTOR_EACH(row, &counts->rows) {
        if (!period.elapsed_ns)
            row->gap = GAP_NEVER_STARTED;
        else if (period.is_hidden && !row->is_machine_wide)
            row->gap = GAP_HIDDEN;
        else
            add_to_row(row, set, period);
    }
    run_spread_add(&counts->elapsed_ns, (double)period.elapsed_ns);
    return NULL;
}

const struct count *counts_find(const struct counts *counts, const struct pmu_event *event)
{
    VECTOR_EACH(row, &counts->rows) {
        if (row->event == event)
            return row;
    }
    return NULL;
}
