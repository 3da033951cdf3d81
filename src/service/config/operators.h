/* The operators of Alloy's expressions. Errors have no position. */
#pragma once

#include "service/config/value.h"

MUST_CHECK struct error *operate_unary(const char *symbol, const struct value *operand, struct value *ret);
MUST_CHECK struct error *operate_binary(struct pool *pool, const char *symbol, const struct value *left,
                                        const struct value *right, struct value *ret);
MUST_CHECK struct error *operate_index(const struct value *list, const struct value *index, struct value *ret);
