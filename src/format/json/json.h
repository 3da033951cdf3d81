/*
 * The profiles that are JSON (docs/formats/json.md). Keys come in any order and a value may be gigabytes long, so the
 * first bytes cannot tell them apart: one reader takes any JSON object, and decides as the keys come.
 */
#pragma once

#include "format/format.h"

extern const struct format cpuprofile_format, speedscope_format;

/* The key of what speedscope's format lacks, in each profile that dwell writes. */
#define SPEEDSCOPE_EXTRAS "dwell"

/* Another, in a frame that stands for several lines, of which its `line` is only the first. */
#define SPEEDSCOPE_LAST_LINE "dwellLastLine"

MUST_CHECK struct error *speedscope_write(const struct view *view, const struct format_output *output);
