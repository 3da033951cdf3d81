/* The flame graph, as a member of the table. It is drawn in render/. */
#pragma once

#include "format/format.h"

MUST_CHECK struct error *svg_write(const struct view *view, const struct format_output *output);
