/* From perf's names for functions and binaries to dwell's. */
#pragma once

#include "base/buffer.h"

bool names_is_kernel(struct text binary);
bool names_is_kernel_address(uint64_t address);

/* A binary that is unknown or was not printed has a path too, since only a binary's symbols are demangled. */
struct text names_path(struct text binary, bool in_kernel);

/*
 * Takes the outermost function off a symbol, and sets `name` to it without its parameters or version. Only a Java
 * agent's symbols have more than one, as in "LOuter;::run->LInner;::step".
 */
void names_take_function(struct text *symbol, struct text binary, struct buffer *name);
