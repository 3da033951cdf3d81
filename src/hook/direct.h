/*
 * The hook starts before all other constructors, so as to see what they allocate. The libraries that stand in for
 * functions of the C library are not ready then (sanitizers), or lie (libfaketime). So the hook's calls go round them:
 * hidden functions take the names, and pass on whatever integer arguments there are.
 */
#pragma once

#include <stdbool.h>

/* The first thing that a constructor does. False if the C library lacks any of them. */
bool direct_bind(void);
