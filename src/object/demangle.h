/* Symbol names as people read them. */
#pragma once

#include "base/buffer.h"

/* Ends the name of a stub that leads to a function, and is kept. */
#define PLT_SUFFIX "@plt"

/*
 * Appends a symbol's name, demangled if it is C++ or Rust, without its parameter list or a compiler's clone suffix.
 * Any other name, and one that cannot be demangled within the limits, is appended as it is. The calling thread needs
 * 4 MiB of stack, and must not block SIGVTALRM, which enforces the limit on time.
 */
void demangle(const char *symbol, struct buffer *name);

/* Likewise, but with all that the symbol says, as addr2line -C has it: "parse(char const*) [clone .cold]". */
void demangle_full(const char *symbol, struct buffer *name);

/* How a profile's functions are named. */
enum demangle_style {
    DEMANGLE_SIMPLE, /* as demangle() */
    DEMANGLE_NONE,   /* the symbol as it is, so that a clone is a function of its own */
    DEMANGLE_FULL,   /* as demangle_full(), but without a clone's suffix */
};

void demangle_as(enum demangle_style style, const char *symbol, struct buffer *name);

/* Whether a symbol begins as those of C++ and Rust do. */
static inline bool symbol_is_mangled(struct text symbol)
{
    return text_starts_with(symbol, "_Z") || text_starts_with(symbol, "_R");
}

/* Whether a symbol names a compiler's copy or part of a function, such as "parse.cold". */
bool symbol_is_clone(const char *symbol);
