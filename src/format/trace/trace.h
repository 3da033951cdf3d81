/* The kernel's tracepoints as other tools save them: trace-cmd's trace.dat, and the text of ftrace and trace-cmd. */
#pragma once

#include "format/format.h"

extern const struct format trace_dat_format, trace_text_format;
