/* For a library that is loaded on first use: a struct has dlopen()'s handle as `library`, and the functions. */
#pragma once

#include <dlfcn.h>

/* Declares the member for a function of the library's header. */
#define LIBRARY_FUNCTION(name) __typeof__(name) *name /* NOLINT(bugprone-macro-parentheses) */

/* Fills that member in. NULL if the library lacks the function, and dlerror() then says so. */
#define LIBRARY_LOAD(holder, name) ((holder)->name = (__typeof__(name) *)dlsym((holder)->library, #name))
