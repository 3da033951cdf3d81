/* Writes a profile's trace as trace.dat of version 6, the only one that gpuvis and older KernelSharks read. */
#pragma once

#include "format/format.h"

MUST_CHECK struct error *dat_write(const struct view *view, const struct format_output *output);
