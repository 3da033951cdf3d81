/* The files of the JDK's Flight Recorder and of async-profiler (docs/formats/jfr.md). */
#pragma once

#include "format/format.h"

extern const struct format jfr_format;

MUST_CHECK struct error *jfr_read(const struct format_input *from, struct profile *profile);
MUST_CHECK struct error *jfr_write(const struct view *view, const struct format_output *output);
