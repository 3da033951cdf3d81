/* Trace Event JSON, which Perfetto and chrome://tracing read. */
#pragma once

#include "format/format.h"

extern const struct format chrome_format;
