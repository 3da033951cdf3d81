/* The Firefox Profiler's processed format. */
#pragma once

#include "format/format.h"

extern const struct format firefox_format;
