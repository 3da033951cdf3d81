/* From expressions to values. */
#pragma once

#include "service/config/parser.h"
#include "service/config/value.h"

struct evaluator {
    struct pool *pool;

    /* Sets `*ret` if a dotted name is a component's export, and otherwise leaves it alone. It may evaluate more. */
    struct error *(*find_export)(void *context, const char *name, struct position position, struct value *ret);
    void *context;

    unsigned depth;
};

MUST_CHECK struct error *evaluate(struct evaluator *evaluator, const struct node *expression, struct value *ret);
