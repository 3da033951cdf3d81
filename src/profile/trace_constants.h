/* The names that a tracepoint's print format, which is C, has for the values of its fields. */
#pragma once

#include "profile/trace_type.h"

/* Gives the type's fields their constants, which point into `format`. What cannot be understood is passed over. */
MUST_CHECK struct error *trace_constants_read(struct trace_type *type, struct text format);
