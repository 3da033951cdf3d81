#include "render/flame_words.h"

#include <time.h>

#include "base/clock.h"
#include "base/escape.h"
#include "render/heap_words.h"

#define SEPARATOR " · "

void flame_append_share(struct buffer *svg, double share)
{
    const double rounding_error = 1e-12;
    if (share > 0 && share < 0.0001)
        escape_xml(svg, text_of("<0.01%"));
    else if (share > 0.9999 && share < 1 - rounding_error)
        escape_xml(svg, text_of(">99.99%"));
    else
        buffer_printf(svg, "%.2f%%", 100 * share);
}

static void append_recording(struct buffer *svg, const struct view *view)
{
    const struct profile_info *info = &view->profile->info;
    uint64_t samples = view->samples - view->wait_samples;
    if (view->selected_blocks) {
        buffer_printf(svg, SEPARATOR);
        heap_append_sampling(svg, view);
    }
    bool sampled = !view->selected_blocks && !view_is_blame(view) && (samples || !view->wait_samples);
    if (sampled)
        buffer_printf(svg, SEPARATOR "%s sample%s", quantity_count((double)samples).text, plural(samples));
    if (sampled && view_frequency_hz(view))
        buffer_printf(svg, " at %s Hz", quantity_count(info->frequency_hz).text);
    if (info->duration_ns)
        buffer_printf(svg, SEPARATOR "recorded for %s", quantity_duration((double)info->duration_ns).text);

    char date[64];
    struct tm start;
    time_t seconds = (time_t)(info->start_unix_ns / SECOND_NS);
    if (seconds && gmtime_r(&seconds, &start) && strftime(date, sizeof(date), "%Y-%m-%d %H:%M UTC", &start))
        buffer_printf(svg, SEPARATOR "%s", date);
}

void flame_append_facts(struct buffer *svg, const struct flame_tree *tree)
{
    const struct view *view = tree->view;
    escape_xml(svg, text_of(view->metric));
    buffer_printf(svg, ": %s", quantity_of(view->total, view->unit).text);
    if (view->total != view->unselected_total)
        buffer_printf(svg, " selected of %s", quantity_of(view->unselected_total, view->unit).text);
    if (view->wait_samples && view->wait_samples < view->samples)
        buffer_printf(svg, SEPARATOR "%s on the CPU", quantity_of(view->total - view->waiting, view->unit).text);

    /* An import's samples are its lines, and one without a mark may have been cut off all the same. */
    bool recorded = view->profile->info.collector != COLLECTOR_IMPORT;
    if (recorded)
        append_recording(svg, view);
    if (tree->truncated_share > 0) {
        buffer_printf(svg, SEPARATOR);
        flame_append_share(svg, tree->truncated_share);
        buffer_printf(svg, " in truncated stacks");
    } else if (recorded && view->samples) {
        buffer_printf(svg, SEPARATOR "no truncated stacks");
    }
}

static void append_clock_caveats(struct buffer *svg, const struct profile_info *info)
{
    if (info->counters[COUNTER_LOST_SAMPLES])
        buffer_printf(svg, "Lost samples: %s. ", quantity_count((double)info->counters[COUNTER_LOST_SAMPLES]).text);
    if (info->counters[COUNTER_THROTTLES])
        buffer_printf(svg, "The kernel throttled sampling. ");
    if (info->user_only)
        buffer_printf(svg, "Time in the kernel was not sampled. ");
}

void flame_append_caveats(struct buffer *svg, const struct flame_tree *tree)
{
    const struct profile_info *info = &tree->view->profile->info;
    if (!info->complete)
        buffer_printf(svg, "The recording is incomplete. ");
    if (tree->view->selected_blocks)
        heap_append_caveats(svg, tree->view);
    else
        append_clock_caveats(svg, info);
    if (tree->has_negative_weights)
        buffer_printf(svg, "Widths and shares count negative values as positive. ");
    if (tree->omitted_share > 0) {
        buffer_printf(svg, "To bound this file's size, the tips of ");
        flame_append_share(svg, tree->omitted_share);
        buffer_printf(svg, " of the graph are [omitted]. ");
    }
}
