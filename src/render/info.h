/* What `dwell info` prints. */
#pragma once

#include "analysis/name_gaps.h"
#include "analysis/trace/scope.h"
#include "render/page.h"

/* `scope` is the part of the profile's trace to tell of; NULL for all of it, or if there is none. */
void info_draw(struct page *page, const struct summary *summary, const struct name_gaps *gaps,
               const struct trace_scope *scope);
void info_write_json(struct buffer *buffer, const struct summary *summary, const struct name_gaps *gaps,
                     const struct trace_scope *scope);
