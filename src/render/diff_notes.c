#include "render/diff_notes.h"

#include <math.h>

#define NOTABLE_TRUNCATION 0.02 /* the difference between the sides' shares of truncated stacks */

#define DOMINANT_SHARE 0.5

enum {
    MAX_NAMED = 3
};

struct writer {
    struct buffer *notes;
    const struct diff *diff;
    name_writer *write_name;
};

/* Begins a note with the runs that it is true of. False if there are none. */
static bool begin_with_runs(const struct writer *writer, bool (*is_so)(const struct diff_run *run))
{
    size_t count = 0;
    VECTOR_EACH(run, &writer->diff->runs) {
        if (!is_so(run) || count++ >= MAX_NAMED)
            continue;
        buffer_printf(writer->notes, "%s", count > 1 ? ", " : "");
        writer->write_name(writer->notes, text_of(run->input.source));
    }
    if (count > MAX_NAMED)
        buffer_printf(writer->notes, " and %zu more", count - MAX_NAMED);
    return count > 0;
}

static bool is_unknown(const struct diff_run *run)
{
    return run->sampling.quantum == 0;
}

static bool has_factor(const struct diff_run *run)
{
    return run->sampling.basis == SAMPLING_FACTOR;
}

static bool is_empty(const struct diff_run *run)
{
    return !run->input.view->samples;
}

static bool is_cut_off(const struct diff_run *run)
{
    return !run->input.view->profile->info.complete;
}

static bool lost_samples(const struct diff_run *run)
{
    const uint64_t *counters = run->input.view->profile->info.counters;
    if (run->input.view->selected_blocks)
        return counters[COUNTER_LOST_BLOCKS];
    return counters[COUNTER_LOST_SAMPLES] || counters[COUNTER_THROTTLES] || counters[COUNTER_LOST_THREADS];
}

static bool is_user_only(const struct diff_run *run)
{
    return run->input.view->profile->info.user_only && !run->input.view->selected_blocks;
}

static bool has_unknown_fates(const struct diff_run *run)
{
    const struct view *view = run->input.view;
    enum heap_metric metric = heap_metric_of(view->metric);
    return view->selected_blocks && (metric == HEAP_LIVE || metric == HEAP_PEAK) &&
           heap_unknown_bytes(view->profile, view->selected_blocks) > 0;
}

static const struct diff_run *find_run(const struct diff *diff, bool (*is_so)(const struct diff_run *run), bool wanted)
{
    VECTOR_EACH(run, &diff->runs) {
        if (is_so(run) == wanted)
            return run;
    }
    return NULL;
}

static void note_sampling(const struct writer *writer)
{
    static const char *const reasons[] = {[SAMPLING_LARGE] = "too large to be counts of samples",
                                          [SAMPLING_FRACTIONAL] = "fractional",
                                          [SAMPLING_NEGATIVE] = "negative in places"};
    const struct diff *diff = writer->diff;
    const struct diff_run *unknown = find_run(diff, is_unknown, true), *first = find_run(diff, has_factor, true);
    if (begin_with_runs(writer, is_unknown)) {
        buffer_printf(
            writer->notes, ": the values are %s, so %s.%s\n", reasons[unknown->sampling.basis],
            judge_has_repeats(&diff->judge) ? "only the variation between runs tells what is noise"
                                            : "dwell cannot judge significance from one run a side",
            unknown->sampling.basis == SAMPLING_NEGATIVE ? "" : " If a sample has one weight, give --sample-weight.");
    } else if (begin_with_runs(writer, has_factor)) {
        buffer_printf(writer->notes, ": the values have a common factor (%.10g", first->sampling.quantum);
        const struct diff_run *other = first;
        VECTOR_EACH(run, &diff->runs)
            other = has_factor(run) && run->sampling.quantum != first->sampling.quantum ? run : other;
        if (other != first)
            buffer_printf(writer->notes, " or %.10g", other->sampling.quantum);
        buffer_printf(writer->notes, "), which is taken as the weight of one sample; --sample-weight overrides it.\n");
    }
}

static double truncated_share(const struct diff *diff, enum side side)
{
    double truncated = 0, samples = 0;
    for (size_t i = 0; i < diff->judge.runs[side]; i++) {
        truncated += (double)diff_first_run(diff, side)[i].input.view->truncated_samples;
        samples += (double)diff_first_run(diff, side)[i].input.view->samples;
    }
    return samples > 0 ? truncated / samples : 0;
}

static void note_recordings(const struct writer *writer)
{
    const struct diff *diff = writer->diff;
    if (begin_with_runs(writer, is_empty))
        buffer_printf(writer->notes, ": no samples, or none that the selection keeps.\n");
    if (begin_with_runs(writer, is_cut_off))
        buffer_printf(writer->notes, ": the end of the recording is missing, so costs are too low.\n");
    if (begin_with_runs(writer, lost_samples))
        buffer_printf(writer->notes, ": samples were lost, so costs are too low.\n");
    if (begin_with_runs(writer, has_unknown_fates))
        buffer_printf(writer->notes, ": the freeing of some blocks went unseen, so costs may be too low.\n");
    if (diff->view->selected_blocks && heap_metric_of(diff->view->metric) == HEAP_PEAK)
        buffer_printf(writer->notes,
                      "Each run has its own moment of the peak; dwell cannot judge how far chance moves that.\n");
    if (find_run(diff, is_user_only, false) && begin_with_runs(writer, is_user_only))
        buffer_printf(writer->notes, ": unlike in the rest, time in the kernel was not sampled.\n");
    double base = truncated_share(diff, SIDE_BASE), next = truncated_share(diff, SIDE_NEW);
    if (fabs(next - base) > NOTABLE_TRUNCATION)
        buffer_printf(writer->notes,
                      "Truncated stacks went from %s to %s, which alone changes the totals of callers.\n",
                      quantity_share(base, 1).text, quantity_share(next, 1).text);
    VECTOR_EACH(run, &diff->runs) {
        if (run == diff->runs.items || strcmp(run->input.view->metric, diff->view->metric) == 0)
            continue;
        writer->write_name(writer->notes, text_of(run->input.source));
        buffer_printf(writer->notes, " measures ");
        writer->write_name(writer->notes, text_of(run->input.view->metric));
        buffer_printf(writer->notes, ", unlike the first file.\n");
        break;
    }
}

static void note_names(const struct writer *writer)
{
    const struct diff *diff = writer->diff;
    if (diff->program.names[SIDE_BASE].length) {
        buffer_printf(writer->notes, "The base's ");
        writer->write_name(writer->notes, diff->program.names[SIDE_BASE]);
        buffer_printf(writer->notes, " is taken to be ");
        writer->write_name(writer->notes, diff->program.names[SIDE_NEW]);
        buffer_printf(writer->notes, ".\n");
    }
    for (size_t i = 0; i < MIN(diff->rebuilt.count, MAX_NAMED); i++) {
        buffer_printf(writer->notes, "%s", i ? ", " : "");
        writer->write_name(writer->notes, diff->rebuilt.items[i]);
    }
    if (diff->rebuilt.count)
        buffer_printf(writer->notes,
                      "%s: offsets differ between builds, so the functions without a name count as one.\n",
                      diff->rebuilt.count > MAX_NAMED ? " and others" : "");
}

/* Whether the total changed, and no function by other than its part of that. One function alone would prove nothing. */
static bool changed_evenly(const struct diff *diff)
{
    double base = diff->whole.costs[SIDE_BASE];
    if (!diff->whole.significant || base <= 0 || diff->whole.costs[SIDE_NEW] <= 0)
        return false;
    VECTOR_EACH(function, &diff->functions) {
        double share = function->self.costs[SIDE_BASE] / base, part = share * change_growth(&diff->whole);
        if (share > DOMINANT_SHARE || part < function->self.low || part > function->self.high)
            return false;
    }
    return true;
}

static void note_findings(const struct writer *writer)
{
    bool moved = false, runnable = false;
    VECTOR_EACH(function, &writer->diff->functions) {
        moved |= diff_function_moved(function);
        runnable |=
            function->self.significant && function->frame->kind == FRAME_WAIT && function->frame->cause == CAUSE_CPU;
    }
    if (!judge_has_repeats(&writer->diff->judge) && changed_evenly(writer->diff))
        buffer_printf(writer->notes,
                      "All functions changed about in proportion, as they do when the machine's speed or "
                      "the amount of work differs; see --per and --normalize.\n");
    if (moved)
        buffer_printf(writer->notes, "Cost that 'moved' went between a function and what it calls, as it does when "
                                     "inlining changes and there is no DWARF to tell.\n");
    if (runnable)
        buffer_printf(writer->notes, "Time spent waiting for a CPU changed, which may be the machine's doing; "
                                     "--metric cpu leaves it out.\n");
}

/* Parked threads swell the total, and with it the limit, until the work could double and pass. */
static void note_loose_limit(const struct writer *writer)
{
    const struct diff *diff = writer->diff;
    if (!diff->options.has_limit || diff->options.limit <= 0 || diff_verdict(diff) == VERDICT_FAILED)
        return;
    double whole = diff->whole.costs[SIDE_BASE], running = 0, runs = (double)diff->judge.runs[SIDE_BASE];
    for (size_t i = 0; i < diff->judge.runs[SIDE_BASE]; i++) {
        const struct diff_run *run = &diff_first_run(diff, SIDE_BASE)[i];
        running += (run->input.view->total - run->input.view->waiting) * run->scale / runs;
    }
    if (strcmp(diff->view->metric, METRIC_WALL) == 0 && running > 0 && running < DOMINANT_SHARE * whole)
        buffer_printf(writer->notes,
                      "Most of the total is waiting, so the limit comes to %s, against %s on the CPU in the base; "
                      "--metric cpu judges that time alone.\n",
                      quantity_of(diff->options.limit * whole, diff->view->unit).text,
                      quantity_of(running, diff->view->unit).text);
}

void diff_write_notes(struct buffer *notes, const struct diff *diff, name_writer *write_name)
{
    struct writer writer = {notes, diff, write_name};
    note_sampling(&writer);
    note_recordings(&writer);
    note_names(&writer);
    note_findings(&writer);
    note_loose_limit(&writer);
}
