/* Prometheus's label selectors: {service_name="shop", region=~"eu.*"}. */
#pragma once

#include "service/label_set.h"

#define SELECTOR_MAX_BYTES (32 * KIB)
#define SELECTOR_MAX_MATCHERS 64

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

/* Likewise for a profile type's id, without any sixth part; or, if it has no colon, for a kind such as "memory". */
MUST_CHECK struct error *selector_require_type(struct selector *selector, struct text type);

/* The word that stood before the braces; it may be empty. */
struct text selector_type(const struct selector *selector);

/* A missing label equals "". One thread at a time. */
MUST_CHECK struct error *selector_matches(struct selector *selector, const struct label_set *labels, bool *ret);

/* The same, as the `choose` of a struct store_query. */
struct error *selector_choose(void *selector, const struct label_set *labels, bool *ret);
