/* A flame graph as one SVG file: a picture that needs no script, and the data and script that bring it to life. */
#pragma once

#include "analysis/diff.h"
#include "base/buffer.h"

/* Appends the whole file. Without a `title`, the profile's target is one. */
MUST_CHECK struct error *flame_render(struct buffer *svg, const struct view *view, const char *title);

/* Likewise for a comparison: both sides in one graph, coloured by what changed. */
MUST_CHECK struct error *flame_render_diff(struct buffer *svg, const struct diff *diff, const char *title);
