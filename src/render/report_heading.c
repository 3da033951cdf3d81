#include "render/report_heading.h"
#include "profile/advice.h"
#include "render/cells.h"

#include <limits.h>

#include "analysis/name_gaps.h"
#include "render/heap_words.h"

#define FEW_SAMPLES_ADVICE "With so few samples the shares are rough: record for longer, or raise -F."

enum {
    NAME_GAP_LINES = 3,
    FEW_SAMPLES = 100, /* the standard error of a share of a half is then five points */
    TOO_FEW_TO_RANK = 10,
};

/* Whether all the view's samples were taken at the profile's frequency. */
static bool is_periodic(const struct view *view)
{
    return view_frequency_hz(view) && !view->wait_samples && !view_is_blame(view) &&
           strcmp(view->metric, METRIC_WAIT) != 0;
}

static void describe_selection(struct buffer *line, const struct view *view)
{
    buffer_printf(line, " selected (%s of %s)", quantity_share(view->total, view->unselected_total).text,
                  quantity_of(view->unselected_total, view->unit).text);
}

static void describe_heap(struct buffer *line, const struct view *view)
{
    static const char *const phrases[HEAP_METRIC_COUNT] = {
        [HEAP_ALLOC] = "allocated in",
        [HEAP_ALLOCATIONS] = "allocations in",
        [HEAP_LIVE] = "live at the end of",
        [HEAP_PEAK] = "at the peak of",
    };
    uint64_t until_ns = MIN(view->range.until_ns, view->profile->info.duration_ns);
    buffer_printf(line, "%s", quantity_of(view->total, view->unit).text);
    if (view->total != view->unselected_total)
        describe_selection(line, view);
    buffer_printf(line, " %s %s", phrases[heap_metric_of(view->metric)],
                  quantity_duration((double)(until_ns - MIN(until_ns, view->range.from_ns))).text);
    if (view->range.from_ns)
        buffer_printf(line, " from %s", quantity_duration((double)view->range.from_ns).text);
    buffer_printf(line, ", ");
    heap_append_sampling(line, view);
}

static void describe_total(struct buffer *line, const struct view *view)
{
    uint64_t duration_ns = view->profile->info.duration_ns;
    buffer_printf(line, "%s%s %s", quantity_of(view->total, view->unit).text, view->unit == UNIT_COUNT ? "" : " of",
                  view->metric);
    if (view->total != view->unselected_total)
        describe_selection(line, view);
    else if (duration_ns)
        buffer_printf(line, " in %s", quantity_duration((double)duration_ns).text);
}

static bool is_scaled(const struct view *view)
{
    size_t row = profile_find_metric(view->profile, view->metric);
    return row < view->profile->metrics.count && view->profile->metrics.items[row].flags & METRIC_IS_SCALED;
}

static void describe_cost(struct buffer *line, const struct view *view)
{
    const struct profile_info *info = &view->profile->info;
    (view->selected_blocks ? describe_heap : describe_total)(line, view);
    bool is_of_hits = view->unit == UNIT_COUNT && !view->selected_blocks && info->collector != COLLECTOR_IMPORT;
    if (is_of_hits && view->total != (double)view->samples)
        buffer_printf(line, ", estimated from %s sample%s", quantity_count((double)view->samples).text,
                      plural(view->samples));
    if (is_scaled(view))
        buffer_printf(line, ", scaled");
    if (!info->frequency_hz && !info->has_blocks && !is_of_hits)
        return;
    if (is_periodic(view))
        buffer_printf(line, ", %s sample%s at %s Hz", quantity_count((double)view->samples).text, plural(view->samples),
                      quantity_count(info->frequency_hz).text);
    uint64_t walked = view->samples - view->stackless_samples;
    if (walked && info->collector != COLLECTOR_IMPORT)
        buffer_printf(line, ", %s of stacks complete",
                      quantity_share((double)(walked - view->truncated_samples), (double)walked).text);
}

static uint64_t unnamed_samples(const struct view *view)
{
    uint64_t samples = 0;
    for (size_t row = 1; row < view->stacks.count; row++) {
        const struct view_stack *stack = &view->stacks.items[row];
        samples += view->frames.items[stack->frame].kind == FRAME_UNNAMED ? stack->samples : 0;
    }
    return samples;
}

static void draw_heap_caveats(struct page *page, const struct view *view)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    heap_append_caveats(&text, view);
    const struct profile_info *info = &view->profile->info;
    bool could_take_more = info->alloc_interval_bytes && !info->counters[COUNTER_THINNED_BLOCKS];
    if (view->samples && view->samples < FEW_SAMPLES && could_take_more &&
        *heap_margin(heap_total(view->profile, view->selected_blocks, heap_metric_of(view->metric))).text)
        buffer_printf(&text, "With so few samples the shares are rough: lower --alloc-interval. ");
    if (text.length)
        CAVEAT(page, "%.*s", (int)text.length - 1, buffer_string(&text));
}

const char *report_user_only_words(const struct profile_info *info)
{
    return info->collector == COLLECTOR_IMPORT
               ? "Time in the kernel is left out: the recording did not sample it."
               : "Time in the kernel is left out: sampling it takes privileges ('dwell doctor').";
}

static void draw_sample_caveats(struct page *page, const struct view *view)
{
    const struct profile_info *info = &view->profile->info;
    uint64_t lost = info->counters[COUNTER_LOST_SAMPLES], lost_threads = info->counters[COUNTER_LOST_THREADS];
    if (!view->samples && view->unselected_total == 0 && view->unit == UNIT_COUNT && view->profile->samples.count)
        CAVEAT(page, "There are no samples of this metric; 'dwell info' lists the others, for --metric.");
    else if (!view->samples)
        CAVEAT(page, "%s", view->unselected_total != 0 ? "The selection leaves no samples." : "There are no samples.");
    else if (view->samples < FEW_SAMPLES && is_periodic(view))
        CAVEAT(page, FEW_SAMPLES_ADVICE);
    if (!info->complete)
        CAVEAT(page, "The end of the recording is missing.");
    if (view->selected_blocks)
        draw_heap_caveats(page, view);
    else if (lost)
        CAVEAT(page, "%s lost sample%s: totals are too low.", quantity_count((double)lost).text, plural(lost));
    if (lost_threads)
        CAVEAT(page, "The waits of %s thread%s are missing.", quantity_count((double)lost_threads).text,
               plural(lost_threads));
    for (struct text rest = profile_advice(view->profile), line; advice_next(&rest, &line);)
        CAVEAT(page, "%.*s.", (int)line.length, line.bytes);
    if (info->counters[COUNTER_THROTTLES] && !view->selected_blocks)
        CAVEAT(page, "The kernel throttled sampling: totals are too low. Lower -F.");
    if (info->counters[COUNTER_LOST_EVENTS])
        CAVEAT(page, "News of some mappings or threads was lost: some names may be missing or out of date.");
    if (info->user_only && !view->selected_blocks)
        CAVEAT(page, "%s", report_user_only_words(info));
}

void report_draw_caveats(struct page *page, const struct view *view)
{
    const struct profile_info *info = &view->profile->info;
    draw_sample_caveats(page, view);
    if (view->truncated_samples * 100 > view->samples)
        CAVEAT(page, "Truncated stacks make the totals of outer functions too low; 'dwell info' gives the reasons.");
    if (view->unseen_waiting * 100 > view->total)
        CAVEAT(page, "%s is in waits whose stacks %s, shown as [truncated].",
               quantity_share(view->unseen_waiting, view->total).text,
               info->collector == COLLECTOR_IMPORT ? "were not recorded" : "cannot be read without BPF");
}

static void draw_gaps(struct page *page, const struct view *view, const struct name_gaps *list)
{
    for (const struct name_gap *gap = list->gaps; gap < list->gaps + MIN(list->count, NAME_GAP_LINES); gap++) {
        const char *path = profile_string(view->profile, view->profile->binaries.items[gap->binary].path);
        CAVEAT(page, "%s is in %s: %.*s %s. %s", quantity_share(gap->share, 1).text,
               gap->lacks_only_source ? "code without lines or inlined calls" : "functions without a name", NAME_MAX,
               path_base_name(path), buffer_string(&gap->cause), buffer_string(&gap->advice));
    }
}

struct error *report_draw_wait_name_gaps(struct page *page, const struct view *view)
{
    CLEANUP(name_gaps_deinit) struct name_gaps list = {0};
    TRY(name_gaps_of_waits(&list, view));
    draw_gaps(page, view, &list);
    return NULL;
}

struct error *report_draw_name_gaps(struct page *page, const struct view *view)
{
    CLEANUP(name_gaps_deinit) struct name_gaps list = {0};
    TRY(name_gaps_of_view(&list, view));
    draw_gaps(page, view, &list);
    uint64_t unnamed = unnamed_samples(view);
    if ((list.count > NAME_GAP_LINES && unnamed) || (!list.count && unnamed * 10 > view->samples))
        CAVEAT(page, "%s of samples are in functions without a name; 'dwell info' says why.",
               quantity_share((double)unnamed, (double)view->samples).text);
    return NULL;
}

void report_draw_title(struct page *page, const struct profile *profile, const char *source)
{
    uint32_t target = profile->info.target;
    page_fit_line(page, STYLE_STRONG, target ? profile->strings.items[target] : text_of(source));
    page_end_line(page);
}

static struct error *draw_cost(struct page *page, const struct view *view, const char *source)
{
    CLEANUP(buffer_deinit) struct buffer cost = {0};
    describe_cost(&cost, view);
    TRY_ALLOC(!cost.failed);
    report_draw_title(page, view->profile, source);
    page_wrap(page, STYLE_PLAIN, 0, "%s", buffer_string(&cost));
    page_end_line(page);
    return NULL;
}

struct error *report_draw_heading(struct page *page, const struct view *view, const char *source)
{
    TRY(draw_cost(page, view, source));
    report_draw_caveats(page, view);
    return NULL;
}

struct error *report_draw_leaf_heading(struct page *page, const struct view *view, const char *source)
{
    TRY(draw_cost(page, view, source));
    draw_sample_caveats(page, view);
    if (view->selection.focus && view->truncated_samples * 100 > view->samples)
        CAVEAT(page, "--focus misses the samples whose stacks are truncated before the function.");
    return NULL;
}

bool report_cpu_is_negligible(const struct view *view)
{
    return view->profile->info.frequency_hz && view->samples - view->wait_samples < TOO_FEW_TO_RANK &&
           view->total - view->waiting < view->waiting / TOO_FEW_TO_RANK;
}

struct error *report_draw_cpu_heading(struct page *page, const struct view *running, bool ranks)
{
    uint32_t frequency_hz = running->profile->info.frequency_hz;
    page_end_line(page);
    page_printf(page, STYLE_STRONG, "On the CPU: %s", quantity_of(running->total, running->unit).text);
    if (frequency_hz)
        page_wrap(page, STYLE_PLAIN, 0, ", %s sample%s at %s Hz%s", quantity_count((double)running->samples).text,
                  plural(running->samples), quantity_count(frequency_hz).text, ranks ? "" : ", too few to rank");
    page_end_line(page);
    if (ranks && frequency_hz && running->samples < FEW_SAMPLES)
        CAVEAT(page, FEW_SAMPLES_ADVICE);
    return ranks ? report_draw_name_gaps(page, running) : NULL;
}

void report_draw_wait_heading(struct page *page, const struct view *view)
{
    page_end_line(page);
    page_printf(page, STYLE_STRONG, "Waiting: %s", quantity_of(view->waiting, view->unit).text);
    uint64_t duration_ns = view->profile->info.duration_ns;
    if (duration_ns && view->waiting > (double)duration_ns)
        page_wrap(page, STYLE_PLAIN, 0, ", summed over threads");
    page_end_line(page);
    page_end_line(page);
}
