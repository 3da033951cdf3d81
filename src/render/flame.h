/* A flame graph as one SVG file: a picture that needs no script, and the data and script that bring it to life. */
#pragma once

#include "analysis/view.h"
#include "base/buffer.h"

/* Appends the whole file. Without a `title`, the profile's target is one. */
MUST_CHECK struct error *flame_render(struct buffer *svg, const struct view *view, const char *title);
