/* Self and total cost for anything that frames can be sorted into: binaries, source lines, instructions. */
#pragma once

#include "analysis/view.h"

struct key_cost {
    double self, total; /* a sample counts once in the total, however many of its frames have the key */
    uint64_t self_samples;
    bool sampled;
};

/* One of the profile's stacks. Row 0 is no one's callee, so it also stands for none. */
struct cost_node {
    uint32_t shown; /* the nearest stack, from this one outwards, that ends in code which the view shows */
    uint32_t user;  /* the nearest that ends in user code */
    uint32_t caller, first_callee, next_callee;
    struct key_cost cost;
};

/* A view's samples on the profile's own stacks, which still have addresses. A zeroed one may be deinitialised. */
struct cost_tree {
    const struct profile *profile;
    struct cost_node *nodes; /* for each stack; row 0 has as its self cost the samples with no frame to show */
};

enum wait_placement {
    WAITS_AS_SELF,  /* of the last code that the view shows */
    WAITS_AS_CALLS, /* shown, as callees of the last user code: the kernel's way into a wait has none of its cost */
};

MUST_CHECK struct error *cost_tree_init(struct cost_tree *tree, const struct view *view, enum wait_placement placement);
void cost_tree_deinit(struct cost_tree *tree);

/* Whether a stack ends in code that the view shows, and is part of a selected sample. */
static inline bool cost_tree_counts(const struct cost_tree *tree, uint32_t stack)
{
    return stack && tree->nodes[stack].shown == stack && tree->nodes[stack].cost.sampled;
}

/* Outermost first: all of them get a stack's total cost, and the last gets its self cost. */
struct cost_keys {
    const uint32_t *keys;
    size_t count;
};

/* The keys of a stack's innermost location. They are the same at each call, and valid until the next. */
typedef struct cost_keys cost_keys_of(const void *context, uint32_t stack);

/* Adds to `sums`, which has one for each key. Only stacks that count are asked about. */
MUST_CHECK struct error *cost_tree_sum(const struct cost_tree *tree, cost_keys_of *keys_of, const void *context,
                                       struct key_cost *sums, size_t key_count);

static inline const struct profile_location *stack_location(const struct profile *profile, uint32_t stack)
{
    return &profile->locations.items[profile->stacks.items[stack].location];
}
