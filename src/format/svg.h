/* The flame graph, as a member of the table. It is drawn in render/. */
#pragma once

#include "format/format.h"

extern const struct format svg_format;
