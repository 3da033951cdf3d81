#include "render/heap_words.h"

#include <math.h>
#include <stdio.h>

#define STANDARD_ERRORS 1.96
#define NEGLIGIBLE_MARGIN 0.0005

struct quantity heap_margin(struct estimate estimate)
{
    struct quantity margin = {0};
    double share = estimate.value > 0 ? STANDARD_ERRORS * sqrt(estimate.variance) / estimate.value : 0;
    if (share >= NEGLIGIBLE_MARGIN)
        snprintf(margin.text, sizeof(margin.text), "+/-%.*f%%", share < 0.1, 100 * share);
    return margin;
}

void heap_append_sampling(struct buffer *text, const struct view *view)
{
    const struct profile_info *info = &view->profile->info;
    if (!info->alloc_interval_bytes) {
        buffer_printf(text, "every call recorded");
        return;
    }
    struct quantity margin =
        heap_margin(heap_total(view->profile, view->selected_blocks, heap_metric_of(view->metric)));
    buffer_printf(text, "%s sample%s at one in %s", quantity_count((double)view->samples).text, plural(view->samples),
                  quantity_size((double)info->alloc_interval_bytes).text);
    if (*margin.text)
        buffer_printf(text, " (total %s)", margin.text);
}

static void append_omissions(struct buffer *text, const struct profile_info *info)
{
    uint64_t lost = info->counters[COUNTER_LOST_BLOCKS], programs = info->counters[COUNTER_UNHOOKED_PROGRAMS];
    if (lost)
        buffer_printf(text, "%s sampled allocation%s lost: totals are too low. ", quantity_count((double)lost).text,
                      lost == 1 ? " was" : "s were");
    if (programs)
        buffer_printf(text, "The allocations of %s program%s were not seen. ", quantity_count((double)programs).text,
                      plural(programs));
    if (info->counters[COUNTER_THINNED_BLOCKS])
        buffer_printf(text, "Sampling was sparser while dwell was behind: totals allow for that. ");
}

void heap_append_caveats(struct buffer *text, const struct view *view)
{
    enum heap_metric metric = heap_metric_of(view->metric);
    double unknown = heap_unknown_bytes(view->profile, view->selected_blocks);
    append_omissions(text, &view->profile->info);
    if (view->profile->info.counters[COUNTER_THINNED_BLOCKS] && metric == HEAP_PEAK)
        buffer_printf(text, "The peak does not, and may be far too high: raise --alloc-interval. ");
    if (unknown > 0 && metric == HEAP_LIVE)
        buffer_printf(text, "Another %s may be live: whether it was freed is not known. ", quantity_size(unknown).text);
    if (unknown > 0 && metric == HEAP_PEAK)
        buffer_printf(text, "The peak is unsure: when %s was freed, if ever, is not known. ",
                      quantity_size(unknown).text);
}
