/* Who woke a thread of a trace, and what ran on its CPU until it did. Private to this folder. */
#pragma once

#include "analysis/timeline.h"
#include "analysis/trace/derived_waits.h"
#include "render/json.h"
#include "render/page.h"

/* Goes on with a line, and leaves its last one open. */
void rivals_draw(struct page *page, const struct derived *derived, const struct span *span);
void rivals_write(struct json *json, const struct derived *derived, const struct span *span);
