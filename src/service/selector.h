/* Prometheus's label selectors: {service_name="shop", region=~"eu.*"}. */
#pragma once

#include "service/label_set.h"

struct selector;

/*
 * "{}" and an empty text select everything. A word before the braces is a profile type. Errors are REFUSAL_INVALID,
 * and give the column.
 */
MUST_CHECK struct error *selector_parse(struct text text, struct selector **ret);
void selector_destroy(struct selector *selector);
DEFINE_CLEANUP(struct selector, selector_destroy)

/* Adds the condition that a label has this value. */
MUST_CHECK struct error *selector_require(struct selector *selector, const char *name, struct text value);

/* One thread at a time. */
MUST_CHECK struct error *selector_matches(struct selector *selector, const struct label_set *labels, bool *ret);
