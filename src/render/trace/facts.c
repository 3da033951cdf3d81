#include "render/trace/facts.h"

#include "render/cells.h"
#include "render/info_cells.h"

enum {
    MAX_DRAWN_GAPS = 8,
    MAX_WRITTEN_GAPS = 1000
};

#define PARTIAL_WORDS "It was kept to some processes, or filtered, so the rest of the machine is not in it."

void trace_type_describe(struct buffer *buffer, const struct trace_type *type)
{
    buffer_printf(buffer, "%s%s%s", type->system, *type->system ? ":" : "", type->name);
}

static uint64_t count_events(const struct trace_scope *scope)
{
    if (!scope->tasks)
        return scope->end - scope->first;
    uint64_t count = 0;
    for (size_t row = scope->first; row < scope->end; row++)
        count += trace_scope_keeps(scope, scope->trace->events.items[row].tid);
    return count;
}

static uint64_t length_ns(const struct trace_scope *scope)
{
    return scope->range.until_ns - scope->range.from_ns;
}

static void describe_gaps(struct buffer *words, const struct trace_scope *scope, struct trace_losses losses)
{
    buffer_printf(words, "%s gap%s", COUNT(losses.gaps), plural(losses.gaps));
    if (losses.lost_events)
        buffer_printf(words, ", with %s%s event%s lost", losses.uncounted_gaps ? "at least " : "",
                      COUNT(losses.lost_events), plural(losses.lost_events));
    buffer_printf(words, ": for %s (%s), not every CPU was recorded", DURATION(losses.blind_ns),
                  SHARE(losses.blind_ns, length_ns(scope)));
}

void trace_draw_heading(struct page *page, const struct trace_scope *scope)
{
    const struct trace *trace = scope->trace;
    const struct profile *profile = scope->profile;
    uint64_t events = count_events(scope);
    page_wrap(page, STYLE_PLAIN, 0, "%s event%s", COUNT(events), plural(events));
    if (events < trace->events.count)
        page_wrap(page, STYLE_PLAIN, 0, " of %s", COUNT(trace->events.count));
    page_wrap(page, STYLE_PLAIN, 0, " in %s on %s CPU%s%s%s", DURATION(length_ns(scope)), COUNT(trace->cpu_count),
              plural(trace->cpu_count), trace->scheduler ? "; scheduler: " : "",
              profile_string(profile, trace->scheduler));
    page_end_line(page);

    struct trace_losses losses = trace_losses_in(trace, scope->range);
    CLEANUP(buffer_deinit) struct buffer words = {0};
    describe_gaps(&words, scope, losses);
    if (losses.gaps)
        CAVEAT(page, "%s. 'dwell info' says where.", buffer_string(&words));
    if (trace->unknown_events)
        CAVEAT(page, "Left out for lack of a description: %s event%s.", COUNT(trace->unknown_events),
               plural(trace->unknown_events));
    uint64_t unplaced = profile->samples.count ? 0 : profile->info.counters[COUNTER_LOST_SAMPLES];
    if (unplaced)
        CAVEAT(page, "Lost at times that are not known: %s event%s.", COUNT(unplaced), plural(unplaced));
    if (!profile->info.complete)
        CAVEAT(page, "The end of the recording is missing.");
}

static void draw_gaps(struct page *page, const struct trace_scope *scope)
{
    struct trace_losses losses = trace_losses_in(scope->trace, scope->range);
    CLEANUP(buffer_deinit) struct buffer words = {0};
    describe_gaps(&words, scope, losses);
    FACT(page, "gaps", losses.gaps ? STYLE_WARNING : STYLE_PLAIN, "%s", losses.gaps ? buffer_string(&words) : "none");
    size_t count = 0;
    VECTOR_EACH(gap, &scope->trace->gaps) {
        if (!trace_gap_overlaps(gap, scope->range) || count++ >= MAX_DRAWN_GAPS)
            continue;
        uint64_t until_ns = MAX(MIN(gap->range.until_ns, scope->profile->info.duration_ns), gap->range.from_ns);
        FACT(page, "", STYLE_PLAIN, "CPU %u, for %s from %s%s%s%s", gap->cpu, DURATION(until_ns - gap->range.from_ns),
             gap->range.from_ns ? DURATION(gap->range.from_ns) : "the start", gap->lost_events ? ": " : "",
             gap->lost_events ? COUNT(gap->lost_events) : "", gap->lost_events ? " lost" : "");
    }
    if (count > MAX_DRAWN_GAPS)
        FACT(page, "", STYLE_FAINT, "and %s more, which 'dwell report --table log' shows in their places",
             COUNT(count - MAX_DRAWN_GAPS));
}

void trace_draw_facts(struct page *page, const struct trace_scope *scope)
{
    const struct trace *trace = scope->trace;
    FACT(page, "events", STYLE_PLAIN, "%s, from %s tracepoint%s on %s CPU%s", COUNT(count_events(scope)),
         COUNT(trace->types.count), plural(trace->types.count), COUNT(trace->cpu_count), plural(trace->cpu_count));
    if (trace->is_partial)
        FACT(page, "", STYLE_PLAIN, PARTIAL_WORDS);
    FACT(page, "clock", STYLE_PLAIN, "%s", trace->clock ? profile_string(scope->profile, trace->clock) : "not known");
    FACT(page, "scheduler", STYLE_PLAIN, "%s",
         trace->scheduler ? profile_string(scope->profile, trace->scheduler) : "not known");
    draw_gaps(page, scope);
    if (trace->unknown_events)
        FACT(page, "unknown", STYLE_WARNING, "%s event%s without a description, and so left out",
             COUNT(trace->unknown_events), plural(trace->unknown_events));
}

static void write_gaps(struct json *json, const struct trace_scope *scope)
{
    size_t count = 0;
    json_open_array(json, "first_gaps");
    VECTOR_EACH(gap, &scope->trace->gaps) {
        if (!trace_gap_overlaps(gap, scope->range) || count++ >= MAX_WRITTEN_GAPS)
            continue;
        json_open_object(json, NULL);
        json_integer(json, "cpu", gap->cpu);
        json_integer(json, "from_ns", gap->range.from_ns);
        json_integer(json, "until_ns", MIN(gap->range.until_ns, scope->profile->info.duration_ns));
        if (gap->lost_events)
            json_integer(json, "lost_events", gap->lost_events);
        else
            json_string(json, "lost_events", NULL);
        json_close_object(json);
    }
    json_close_array(json);
}

void trace_write_facts(struct json *json, const struct trace_scope *scope)
{
    const struct trace *trace = scope->trace;
    struct trace_losses losses = trace_losses_in(trace, scope->range);
    json_open_object(json, "trace");
    json_integer(json, "events", count_events(scope));
    json_integer(json, "duration_ns", length_ns(scope));
    json_integer(json, "cpus", trace->cpu_count);
    json_string(json, "clock", trace->clock ? profile_string(scope->profile, trace->clock) : NULL);
    json_integer(json, "origin_ns", trace->origin_ns);
    json_string(json, "scheduler", trace->scheduler ? profile_string(scope->profile, trace->scheduler) : NULL);
    json_boolean(json, "partial", trace->is_partial);
    json_integer(json, "lost_events", losses.lost_events);
    json_integer(json, "unknown_events", trace->unknown_events);
    json_integer(json, "gaps", losses.gaps);
    json_integer(json, "gap_ns", losses.blind_ns);
    write_gaps(json, scope);
    json_close_object(json);
}
