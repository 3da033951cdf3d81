/* What `dwell waits` prints. */
#pragma once

#include "analysis/waits.h"
#include "render/page.h"

struct waits_options {
    const char *source; /* the file's name, for a profile that does not say what was recorded */
    size_t limit;       /* rows of each list; 0 for what fits a screen, SIZE_MAX for everything */
    const char *locks;  /* the expression that chose the locks, which are then shown alone and at length; or NULL */
};

void waits_draw(struct page *page, const struct wait_analysis *analysis, const struct waits_options *options);
MUST_CHECK struct error *waits_write_json(struct buffer *buffer, const struct wait_analysis *analysis,
                                          const struct waits_options *options);
