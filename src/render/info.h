/* What `dwell info` prints. */
#pragma once

#include "analysis/name_gaps.h"
#include "render/page.h"

void info_draw(struct page *page, const struct summary *summary, const struct name_gaps *gaps);
void info_write_json(struct buffer *buffer, const struct summary *summary, const struct name_gaps *gaps);
