/* How far the metrics of memory can be trusted, in words that every view shares. */
#pragma once

#include "analysis/view.h"
#include "base/buffer.h"
#include "render/quantity.h"

/* Half the width of a 95% interval, as "+/-2.1%"; empty if the estimate is exact, or all but. */
struct quantity heap_margin(struct estimate estimate);

/* For a view that has `selected_blocks`: its samples, their rate and the margin of its total. */
void heap_append_sampling(struct buffer *text, const struct view *view);

/* Likewise: sentences on what is missing from its total, each followed by a space. */
void heap_append_caveats(struct buffer *text, const struct view *view);
