/* What `dwell diff --table wakeups` prints. `limit` is the most rows: 0 for the default, SIZE_MAX for everything. */
#pragma once

#include "analysis/wakeup_diff.h"
#include "render/page.h"

void wakeup_diff_draw(struct page *page, const struct wakeup_diff *diff, size_t limit);
void wakeup_diff_write_markdown(struct buffer *markdown, const struct wakeup_diff *diff, size_t limit);
void wakeup_diff_write_json(struct buffer *buffer, const struct wakeup_diff *diff, size_t limit);
