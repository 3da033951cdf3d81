#include <time.h>

#include "base/clock.h"
#include "profile/advice.h"
#include "render/heap_words.h"
#include "render/info.h"
#include "render/info_cells.h"
#include "render/report_heading.h"
#include "render/trace/facts.h"

enum {
    MAX_ROWS = 20, /* of a list; JSON has them all */
    BUILD_ID_DIGITS = 40,
    SHORT_BUILD_ID_DIGITS = 8,
};

static void draw_time(struct page *page, const struct profile_info *info)
{
    time_t start = (time_t)(info->start_unix_ns / SECOND_NS);
    struct tm fields;
    char date[64];
    if (start && localtime_r(&start, &fields) && strftime(date, sizeof(date), "%F %T %Z", &fields))
        FACT(page, "started", STYLE_PLAIN, "%s", date);
    if (info->duration_ns)
        FACT(page, "duration", STYLE_PLAIN, "%s", quantity_duration((double)info->duration_ns).text);
    if (!info->complete)
        FACT(page, "", STYLE_WARNING, "The end of the recording is missing.");
}

static void draw_recording(struct page *page, const struct summary *summary)
{
    const struct profile *profile = summary->profile;
    const struct profile_info *info = &profile->info;
    if (info->target)
        FACT(page, "target", STYLE_STRONG, "%s", profile_string(profile, info->target));
    draw_time(page, info);
    if (info->kernel_release)
        FACT(page, "machine", STYLE_PLAIN, "Linux %s %s", profile_string(profile, info->kernel_release),
             profile_string(profile, info->architecture));
    if (info->scheduler && !profile->trace)
        FACT(page, "scheduler", STYLE_PLAIN, "%s", profile_string(profile, info->scheduler));
}

static void draw_samples(struct page *page, const struct summary *summary)
{
    const struct profile *profile = summary->profile;
    const struct profile_info *info = &profile->info;
    if (info->frequency_hz)
        FACT(page, "collector", STYLE_PLAIN, "%s, at %s Hz", collector_kind_name(info->collector),
             COUNT(info->frequency_hz));
    else
        FACT(page, "collector", STYLE_PLAIN, "%s", collector_kind_name(info->collector));
    if (info->user_only)
        FACT(page, "", STYLE_WARNING, "%s", report_user_only_words(info));

    if (summary->threads)
        FACT(page, "samples", STYLE_PLAIN, "%s, from %s thread%s in %s process%s", COUNT(summary->samples),
             COUNT(summary->threads), plural(summary->threads), COUNT(summary->processes),
             summary->processes == 1 ? "" : "es");
    else
        FACT(page, "samples", STYLE_PLAIN, "%s", COUNT(summary->samples));
    if (summary->wait_samples)
        FACT(page, "", STYLE_PLAIN, "of which %s wait%s", COUNT(summary->wait_samples), plural(summary->wait_samples));
    if (summary->block_samples)
        FACT(page, "", STYLE_PLAIN, "of which %s allocation%s", COUNT(summary->block_samples),
             plural(summary->block_samples));
    for (size_t row = 0; row < profile->metrics.count; row++) {
        const struct profile_metric *metric = &profile->metrics.items[row];
        const struct metric_summary *sums = &summary->metrics[row];
        struct quantity margin = heap_margin((struct estimate){.value = sums->total, .variance = sums->variance});
        FACT(page, row ? "" : "metrics", STYLE_PLAIN, "%s: %s%s%s%s%s", profile_string(profile, metric->name),
             quantity_of(sums->total, metric->unit).text, *margin.text ? " " : "", margin.text,
             metric->flags & METRIC_IS_PRECISE ? ", precise" : "", metric->flags & METRIC_IS_SCALED ? ", scaled" : "");
    }
}

static void draw_heap(struct page *page, const struct summary *summary)
{
    const struct profile_info *info = &summary->profile->info;
    if (info->alloc_interval_bytes)
        FACT(page, "heap", STYLE_PLAIN, "sampled once in %s on average; margins are 95%% intervals",
             quantity_size((double)info->alloc_interval_bytes).text);
    else
        FACT(page, "heap", STYLE_PLAIN, "every call was recorded");
    if (summary->largest_resident_bytes)
        FACT(page, "", STYLE_PLAIN, "the most that one process was seen to have resident is %s",
             quantity_size((double)summary->largest_resident_bytes).text);
    double unknown = heap_unknown_bytes(summary->profile, NULL);
    if (unknown > 0)
        FACT(page, "", STYLE_WARNING, "Whether %s was freed is not known, so it does not count as live.",
             quantity_size(unknown).text);
}

static void draw_stacks(struct page *page, const struct summary *summary)
{
    const struct profile_info *info = &summary->profile->info;
    uint64_t complete = summary_complete_samples(summary), walked = complete + summary->truncated_samples;
    if (!profile_knows_completeness(info))
        FACT(page, "stacks", STYLE_PLAIN,
             "%s marked as truncated; the source does not say whether the rest are complete",
             COUNT(summary->truncated_samples));
    else if (walked)
        FACT(page, "stacks", STYLE_PLAIN, "%s complete, %s truncated", SHARE(complete, walked),
             COUNT(summary->truncated_samples));
    if (summary->exec_samples || summary->exit_samples)
        FACT(page, walked ? "" : "stacks", STYLE_PLAIN,
             "not counting %s samples inside exec and %s inside exit, which have no user stack",
             COUNT(summary->exec_samples), COUNT(summary->exit_samples));
    if (summary->unseen_waits)
        FACT(page, walked || summary->exec_samples || summary->exit_samples ? "" : "stacks", STYLE_PLAIN,
             "not counting %s wait%s whose stack%s only BPF could read: short, for a CPU, or in a process that forbids "
             "it",
             COUNT(summary->unseen_waits), plural(summary->unseen_waits), plural(summary->unseen_waits));
    if (info->collector == COLLECTOR_BPF && summary->samples > summary->block_samples)
        FACT(page, "", STYLE_PLAIN, "%s walked in the kernel%s",
             SHARE(summary->kernel_walked_samples, summary->samples - summary->block_samples),
             summary->block_samples ? ", not counting allocations" : "");
    if (summary->frame_pointer_samples)
        FACT(page, "", STYLE_PLAIN,
             "%s rest on a frame pointer where there are no unwind tables, and may lack a caller there",
             SHARE(summary->frame_pointer_samples, summary->samples));
    if (summary->call_record_samples)
        FACT(page, "", STYLE_PLAIN, "%s have callers from the CPU's records of calls",
             SHARE(summary->call_record_samples, summary->samples));
    if (info->counters[COUNTER_WALKS_COMPARED])
        FACT(page, "", info->counters[COUNTER_WALKS_DIFFERED] ? STYLE_WARNING : STYLE_PLAIN,
             "%s walked both in the kernel and in user space, of which %s differed",
             COUNT(info->counters[COUNTER_WALKS_COMPARED]), COUNT(info->counters[COUNTER_WALKS_DIFFERED]));
}

static void draw_losses(struct page *page, const struct summary *summary)
{
    const uint64_t *counters = summary->profile->info.counters;
    uint64_t samples = counters[COUNTER_LOST_SAMPLES], events = counters[COUNTER_LOST_EVENTS];
    uint64_t throttles = counters[COUNTER_THROTTLES];
    uint64_t threads = counters[COUNTER_LOST_THREADS], tallies = counters[COUNTER_LOST_TALLIES];
    if (samples)
        FACT(page, "lost", STYLE_WARNING, "%s sample%s (%s), to a full buffer: totals are too low. %s", COUNT(samples),
             plural(samples), SHARE(samples, samples + summary->samples),
             summary->profile->info.frequency_hz ? "Lower -F." : "Sample less often.");
    if (counters[COUNTER_LOST_WAIT_NS])
        FACT(page, samples ? "" : "lost", STYLE_WARNING, "%s of waits.", DURATION(counters[COUNTER_LOST_WAIT_NS]));
    if (threads)
        FACT(page, "lost", STYLE_WARNING, "the waits of %s thread%s, to a full table.", COUNT(threads),
             plural(threads));
    if (tallies)
        FACT(page, "lost", STYLE_WARNING, "%s of the system calls and migrations, to a full table: counts are too low.",
             COUNT(tallies));
    uint64_t blocks = counters[COUNTER_LOST_BLOCKS], frees = counters[COUNTER_LOST_FREES];
    if (blocks)
        FACT(page, "lost", STYLE_WARNING,
             "%s sampled allocation%s: totals of memory are too low. Raise --alloc-interval.", COUNT(blocks),
             plural(blocks));
    if (frees)
        FACT(page, "lost", STYLE_WARNING, "%s free%s: what the process then held does not count as live.", COUNT(frees),
             plural(frees));
    uint64_t programs = counters[COUNTER_UNHOOKED_PROGRAMS];
    if (programs)
        FACT(page, "lost", STYLE_WARNING, "the allocations of %s program%s that the hook could not serve.",
             COUNT(programs), plural(programs));
    if (counters[COUNTER_THINNED_BLOCKS])
        FACT(page, "thinned", STYLE_WARNING,
             "%s sampled allocations, while dwell was behind: totals allow for that, but the peak may be far too high.",
             COUNT(counters[COUNTER_THINNED_BLOCKS]));
    if (events)
        FACT(page, "lost", STYLE_WARNING,
             "%s announcement%s of mappings and threads: some names may be missing or out of date.", COUNT(events),
             plural(events));
    if (throttles)
        FACT(page, "throttled", STYLE_WARNING,
             "%s time%s: totals are too low. Lower -F, or raise the sysctl kernel.perf_event_max_sample_rate.",
             COUNT(throttles), plural(throttles));
    bool any = samples || events || throttles || threads || tallies || blocks || frees || programs ||
               counters[COUNTER_LOST_WAIT_NS];
    if (!any && summary->profile->info.collector != COLLECTOR_IMPORT)
        FACT(page, "lost", STYLE_PLAIN, "%s", summary->profile->trace ? "no samples" : "nothing");
}

static void draw_left_out(struct page *page, size_t count)
{
    if (count > MAX_ROWS)
        FACT(page, "", STYLE_FAINT, "and %s more, which --json lists", COUNT(count - MAX_ROWS));
}

static void draw_truncations(struct page *page, const struct summary *summary)
{
    const struct profile *profile = summary->profile;
    bool advised[TRUNCATION_COUNT + 1] = {0};
    page_end_line(page);
    FACT(page, " truncated", STYLE_FAINT, "why, and where the walk stopped");
    for (size_t row = 0; row < MIN(summary->truncations.count, MAX_ROWS); row++) {
        const struct truncation_summary *truncation = &summary->truncations.items[row];
        uint32_t path = profile->binaries.items[truncation->binary].path;
        page_printf(page, STYLE_PLAIN, "%*s  ", LABEL_COLUMNS - 2, COUNT(truncation->samples));
        page_wrap(page, STYLE_PLAIN, LABEL_COLUMNS, "%s%s%s", truncation_description(truncation->reason),
                  path ? ": " : "", profile_string(profile, path));
        page_end_line(page);
        const char *advice = truncation_advice(truncation->reason);
        if (advice && !advised[truncation->reason])
            FACT(page, "", STYLE_WARNING, "%s", advice);
        advised[truncation->reason] = true;
    }
    draw_left_out(page, summary->truncations.count);
}

static void draw_name_gaps(struct page *page, const struct profile *profile, const struct name_gaps *list)
{
    page_end_line(page);
    FACT(page, "   unnamed", STYLE_FAINT, "why, and where the names are");
    for (const struct name_gap *gap = list->gaps; gap < list->gaps + list->count; gap++) {
        page_printf(page, STYLE_PLAIN, "%*s  ", LABEL_COLUMNS - 2, SHARE(gap->share, 1));
        page_wrap(page, STYLE_PLAIN, LABEL_COLUMNS, "%s %s",
                  profile_string(profile, profile->binaries.items[gap->binary].path), buffer_string(&gap->cause));
        page_end_line(page);
        if (gap->advice.length)
            FACT(page, "", STYLE_WARNING, "%s", buffer_string(&gap->advice));
    }
}

static void draw_binaries(struct page *page, const struct summary *summary)
{
    const struct profile *profile = summary->profile;
    int id_digits = page_width(page) >= 120 ? BUILD_ID_DIGITS : SHORT_BUILD_ID_DIGITS;
    page_end_line(page);
    page_wrap(page, STYLE_FAINT, 0,
              "Samples that end in a binary, have a frame in it, or have an unnamed frame in it:");
    page_end_line(page);
    page_printf(page, STYLE_FAINT, "%6s  %6s  %7s  %-*s  binary", "self", "total", "unnamed", id_digits, "build id");
    page_end_line(page);
    for (size_t row = 0; row < MIN(summary->binaries.count, MAX_ROWS); row++) {
        const struct binary_summary *counts = &summary->binaries.items[row];
        const struct profile_binary *binary = &profile->binaries.items[counts->binary];
        page_printf(page, STYLE_PLAIN, "%6s  %6s  ",
                    counts->self_samples ? SHARE(counts->self_samples, summary->samples) : "",
                    SHARE(counts->samples, summary->samples));
        page_printf(page, STYLE_WARNING, "%7s  ",
                    counts->unnamed_samples ? SHARE(counts->unnamed_samples, summary->samples) : "");
        page_printf(page, STYLE_FAINT, "%-*.*s  ", id_digits, id_digits, profile_string(profile, binary->build_id));
        const char *note = binary->flags & BINARY_UNREADABLE ? " (no file)"
                           : binary->flags & BINARY_STRIPPED ? " (stripped)"
                           : binary->flags & BINARY_NO_LINES ? " (no lines)"
                                                             : "";
        size_t room = page->columns - MIN(page->columns, page->column + strlen(note));
        page_fit(page, STYLE_PLAIN, profile->strings.items[binary->path], page->columns ? room : SIZE_MAX);
        page_printf(page, STYLE_FAINT, "%s", note);
        page_end_line(page);
        if (binary->problem)
            FACT(page, "", STYLE_WARNING, "%.1024s", profile_string(profile, binary->problem));
    }
    draw_left_out(page, summary->binaries.count);
}

void info_draw(struct page *page, const struct summary *summary, const struct name_gaps *gaps,
               const struct trace_scope *scope)
{
    draw_recording(page, summary);
    struct trace_scope all = summary->profile->trace ? trace_scope_of_all(summary->profile) : (struct trace_scope){0};
    scope = scope ? scope : &all;
    if (scope->trace)
        trace_draw_facts(page, scope);
    if (scope->trace && !scope->profile->samples.count) {
        uint64_t lost = summary->profile->info.counters[COUNTER_LOST_SAMPLES];
        if (lost)
            FACT(page, "lost", STYLE_WARNING, "%s event%s, at times that are not known", COUNT(lost), plural(lost));
        FACT(page, "samples", STYLE_PLAIN, "none; 'dwell trace --profile' records stacks too");
        return;
    }
    draw_samples(page, summary);
    if (summary->profile->info.has_blocks)
        draw_heap(page, summary);
    draw_stacks(page, summary);
    draw_losses(page, summary);
    for (struct text rest = profile_advice(summary->profile), line; advice_next(&rest, &line);)
        FACT(page, "note", STYLE_WARNING, "%.*s", (int)line.length, line.bytes);
    info_draw_waits(page, summary);
    if (summary->truncations.count)
        draw_truncations(page, summary);
    if (summary->binaries.count)
        draw_binaries(page, summary);
    if (gaps->count)
        draw_name_gaps(page, summary->profile, gaps);
}
