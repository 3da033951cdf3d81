/*
 * Reading the attributes and inner blocks of a component. The first failure is remembered, and later calls do nothing,
 * so a component asks for everything and checks once. A result is left alone where its attribute is not set.
 */
#pragma once

#include "base/warnings.h"
#include "service/config/evaluator.h"
#include "service/label_set.h"

struct arguments {
    struct evaluator *evaluator;
    struct warnings *warnings;
    struct node *block;
    struct arguments *outer;
    struct error *error;
    const char *missing; /* reported last, since a misspelt name is the likelier cause */
};

/* Each returns whether the attribute is set and good. Strings and values last as long as the evaluator's pool. */
bool argument_value(struct arguments *arguments, const char *name, enum value_kind kind, struct value *ret);
bool argument_bool(struct arguments *arguments, const char *name, bool *ret);
bool argument_string(struct arguments *arguments, const char *name, const char **ret);
bool argument_integer(struct arguments *arguments, const char *name, uint64_t least, uint64_t most, uint64_t *ret);
bool argument_real(struct arguments *arguments, const char *name, double *ret);
bool argument_duration(struct arguments *arguments, const char *name, uint64_t least_ns, uint64_t *ns_ret);

/* An allocated copy, unless the string is empty, which counts as not set. */
bool argument_copy(struct arguments *arguments, const char *name, char **ret);

/* The index of one of the words in `choices`, which has spaces between them, as have the lists below. */
bool argument_choice(struct arguments *arguments, const char *name, const char *choices, unsigned *ret);

void argument_require(struct arguments *arguments, const char *name);

/* At most 64 attributes or blocks that are accepted without a look: silently if `warning` is NULL. */
void arguments_ignore(struct arguments *arguments, const char *names, const char *warning);

/* Attributes or blocks that Alloy has, and that cannot be neglected. */
void arguments_refuse(struct arguments *arguments, const char *names);

/* These point at the statement `name`, or else at the block. The first takes over `error`; false if there is one. */
bool argument_check(struct arguments *arguments, const char *name, struct error *error);
void argument_warn(struct arguments *arguments, const char *name, const char *warning);

/*
 * Steps `inner`, which starts out zeroed, to the next block called `name`. Call it once for a block that may not be
 * repeated. Each must be ended with arguments_leave().
 */
bool arguments_enter(struct arguments *arguments, const char *name, struct arguments *inner);
void arguments_leave(struct arguments *inner);

/* The first failure; or else an error for a statement that nothing has asked for, or for one that is missing. */
MUST_CHECK struct error *arguments_finish(struct arguments *arguments);

/* Adds the fields of an object of strings. */
MUST_CHECK struct error *labels_of_value(struct pool *pool, const struct value *object, struct label_set *labels);
