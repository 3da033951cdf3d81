/* The text that `perf script` prints, with any choice of fields (docs/formats/perf-script.md). */
#pragma once

#include "format/format.h"

extern const struct format perf_script_format;
