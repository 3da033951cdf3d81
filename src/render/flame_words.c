#include "render/flame_words.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "base/clock.h"
#include "base/escape.h"

#define SEPARATOR " · "
#define COUNT_DECIMALS 6

static void append_count(struct buffer *svg, double count)
{
    char digits[DBL_MAX_10_EXP + COUNT_DECIMALS + 8];
    size_t length = (size_t)snprintf(digits, sizeof(digits), "%.*f", COUNT_DECIMALS, fabs(count));
    size_t whole_digits = strcspn(digits, ".");
    while (length > whole_digits && (digits[length - 1] == '0' || digits[length - 1] == '.'))
        length--;

    buffer_append(svg, "-", count < 0);
    for (size_t i = 0; i < length; i++) {
        if (i && i < whole_digits && (whole_digits - i) % 3 == 0)
            buffer_append(svg, ",", 1);
        buffer_append(svg, &digits[i], 1);
    }
}

void flame_append_value(struct buffer *svg, double value, enum metric_unit unit)
{
    static const char *const sizes[] = {"B", "KiB", "MiB", "GiB", "TiB", NULL};
    static const char *const times[] = {"ns", "µs", "ms", "s", NULL};
    if ((unit != UNIT_BYTES && unit != UNIT_NANOSECONDS) || value == 0) {
        append_count(svg, value);
        return;
    }
    const char *const *names = unit == UNIT_BYTES ? sizes : times;
    double step = unit == UNIT_BYTES ? 1024 : 1000;
    size_t power = 0;
    for (; names[power + 1] && fabs(value) >= step; power++)
        value /= step;
    buffer_printf(svg, power ? "%.2f %s" : "%g %s", value, names[power]);
}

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
    buffer_printf(svg, SEPARATOR);
    append_count(svg, (double)view->samples);
    buffer_printf(svg, view->samples == 1 ? " sample" : " samples");
    if (info->frequency_hz) {
        buffer_printf(svg, " at ");
        append_count(svg, info->frequency_hz);
        buffer_printf(svg, " Hz");
    }
    if (info->duration_ns) {
        buffer_printf(svg, SEPARATOR "recorded for ");
        flame_append_value(svg, (double)info->duration_ns, UNIT_NANOSECONDS);
    }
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
    buffer_printf(svg, ": ");
    flame_append_value(svg, view->total, view->unit);
    if (view->total != view->unselected_total) {
        buffer_printf(svg, " selected of ");
        flame_append_value(svg, view->unselected_total, view->unit);
    }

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

void flame_append_caveats(struct buffer *svg, const struct flame_tree *tree)
{
    const struct profile_info *info = &tree->view->profile->info;
    if (!info->complete)
        buffer_printf(svg, "The recording is incomplete. ");
    if (info->counters[COUNTER_LOST_SAMPLES]) {
        buffer_printf(svg, "Lost samples: ");
        append_count(svg, (double)info->counters[COUNTER_LOST_SAMPLES]);
        buffer_printf(svg, ". ");
    }
    if (info->counters[COUNTER_THROTTLES])
        buffer_printf(svg, "The kernel throttled sampling. ");
    if (info->user_only)
        buffer_printf(svg, "Time in the kernel was not sampled. ");
    if (tree->has_negative_weights)
        buffer_printf(svg, "Widths and shares count negative values as positive. ");
    if (tree->omitted_share > 0) {
        buffer_printf(svg, "To bound this file's size, the tips of ");
        flame_append_share(svg, tree->omitted_share);
        buffer_printf(svg, " of the graph are [omitted]. ");
    }
}
