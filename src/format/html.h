/* The interactive page as one file. */
#pragma once

#include "format/format.h"

MUST_CHECK struct error *html_write(const struct view *view, const struct format_output *output);
