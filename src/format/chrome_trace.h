/* The part of Trace Event JSON that shows a profile's trace. */
#pragma once

#include "format/format.h"
#include "render/json.h"

/* Adds to an open array of events, and flushes the JSON's buffer whenever that is full. */
MUST_CHECK struct error *chrome_write_trace(const struct view *view, const struct format_output *output,
                                            struct json *json);
