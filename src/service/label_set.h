/* The labels of a target or of a series, as Prometheus has them: a label with an empty value is not there. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"

#define LABEL_SERVICE "service_name"
#define LABEL_KIND "__name__"
#define LABEL_PROFILE_TYPE "__profile_type__"

struct label_pair {
    char *name, *value; /* in one allocation, which `name` begins */
};

/* Owns its strings, and keeps them in the order of their names. A zeroed set is empty. */
struct label_set {
    VECTOR(struct label_pair) pairs;
};

void label_set_deinit(struct label_set *set);

/* Sets a label, or removes it if `value` is empty. Both texts end at their first NUL, and may be the set's own. */
MUST_CHECK struct error *label_set_put(struct label_set *set, struct text name, struct text value);

/* Sets all of `from` in `into`. */
MUST_CHECK struct error *label_set_put_all(struct label_set *into, const struct label_set *from);

void label_set_remove_at(struct label_set *set, size_t index);

/* "" if there is no such label. Valid until the set changes. */
const char *label_set_get(const struct label_set *set, const char *name);

/* An order for sorting; 0 if the sets are equal. */
int label_set_compare(const struct label_set *a, const struct label_set *b);

uint64_t label_set_hash(const struct label_set *set);

/* Appends the set as a selector: {a="x", b="y"}. */
void label_set_describe(struct buffer *buffer, const struct label_set *set);
