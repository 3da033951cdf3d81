/* Names as Alloy's `demangle = "simplified"` has them. */
#pragma once

#include "base/buffer.h"

/* Appends a demangled name without template arguments: "ns::Box::put". */
void append_bare_name(struct buffer *bare, const char *name);
