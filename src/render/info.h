/* What `dwell info` prints. */
#pragma once

#include "analysis/summary.h"
#include "render/page.h"

void info_draw(struct page *page, const struct summary *summary);
void info_write_json(struct buffer *buffer, const struct summary *summary);
