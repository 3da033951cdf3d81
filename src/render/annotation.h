/* What `dwell annotate` prints. */
#pragma once

#include "analysis/annotation.h"
#include "render/page.h"

struct annotation_options {
    bool all;      /* fold nothing */
    bool absolute; /* costs in the metric's unit, and not as shares of the function's total */
};

/* Whether the text shows a body's instructions, so that it should be disassembled first. */
bool annotation_shows_body(const struct annotation *annotation, const struct annotation_options *options, size_t body);

MUST_CHECK struct error *annotation_draw(struct page *page, const struct annotation *annotation,
                                         const struct annotation_options *options);
void annotation_write_json(struct buffer *buffer, const struct annotation *annotation);
