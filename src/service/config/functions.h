/* The part of Alloy's standard library that dwell has. Errors have no position. */
#pragma once

#include "service/config/value.h"

/* A function or constant by its full name, such as "sys.env". `*ret` is left alone if there is none. */
MUST_CHECK struct error *functions_find(struct pool *pool, const char *name, struct value *ret);

/* `arguments` is an array. */
MUST_CHECK struct error *function_call(struct pool *pool, const struct function *function,
                                       const struct value *arguments, struct value *ret);
