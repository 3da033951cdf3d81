/*
 * Top-down analysis. In each cycle a core has some slots in which to start an operation. Level 1 divides the slots by
 * what became of them, and level 2 divides each of those categories in two.
 */
#pragma once

#include "analysis/topdown_recipe.h"

/* Each of level 1 is followed by its two parts. */
enum topdown_category {
    TOPDOWN_FRONTEND,
    TOPDOWN_FETCH_LATENCY,
    TOPDOWN_FETCH_BANDWIDTH,
    TOPDOWN_BAD_SPECULATION,
    TOPDOWN_MISPREDICTS,
    TOPDOWN_CLEARS,
    TOPDOWN_BACKEND,
    TOPDOWN_MEMORY,
    TOPDOWN_CORE,
    TOPDOWN_RETIRING,
    TOPDOWN_HEAVY,
    TOPDOWN_LIGHT,
    TOPDOWN_SIBLING,
    TOPDOWN_CATEGORY_COUNT
};

struct topdown_description {
    const char *key, *title;
    unsigned level;
    const char *advice;
};

const struct topdown_description *topdown_describe(enum topdown_category category);

struct topdown {
    const char *core;                      /* as in struct count */
    const char *gap;                       /* why there are no shares, or NULL */
    double shares[TOPDOWN_CATEGORY_COUNT]; /* of all slots; NAN where not known */
    bool is_scaled;
};

/* `terms` are the counts, with NAN for those that are not known or not in the recipe. */
struct topdown topdown_compute(const struct topdown_recipe *recipe, const double terms[TERM_COUNT]);

/* The largest category of level 1, or its larger part where the parts are known. There must be no gap. */
enum topdown_category topdown_largest(const struct topdown *topdown);
