/* Self and total cost for anything that frames can be sorted into: binaries, source lines, instructions. */
#pragma once

#include "analysis/view.h"

struct tally {
    double self, total; /* a sample counts once in the total, however many of its frames have the key */
    uint64_t self_samples;
    bool sampled;
};

/* One of the profile's stacks. Row 0 is no one's callee, so it also stands for none. */
struct tally_node {
    uint32_t shown; /* the nearest stack, from this one outwards, that ends in code which the view shows */
    uint32_t first_callee, next_callee;
    struct tally cost;
};

/* A view's samples on the profile's own stacks, which still have addresses. A zeroed one may be deinitialised. */
struct tally_tree {
    const struct profile *profile;
    struct tally_node *nodes; /* for each stack; row 0 has as its self cost the samples with no frame to show */
};

MUST_CHECK struct error *tally_tree_init(struct tally_tree *tree, const struct view *view);
void tally_tree_deinit(struct tally_tree *tree);

/* Whether a stack ends in code that the view shows, and is part of a selected sample. */
static inline bool tally_tree_counts(const struct tally_tree *tree, uint32_t stack)
{
    return stack && tree->nodes[stack].shown == stack && tree->nodes[stack].cost.sampled;
}

/* Outermost first: all of them get a stack's total cost, and the last gets its self cost. */
struct tally_keys {
    const uint32_t *keys;
    size_t count;
};

/* The keys of a stack's innermost location. They are the same at each call, and valid until the next. */
typedef struct tally_keys tally_keys_of(const void *context, uint32_t stack);

/* Adds to `tallies`, which has one for each key. Only stacks that count are asked about. */
MUST_CHECK struct error *tally_by_key(const struct tally_tree *tree, tally_keys_of *keys_of, const void *context,
                                      struct tally *tallies, size_t key_count);

static inline const struct profile_location *stack_location(const struct profile *profile, uint32_t stack)
{
    return &profile->locations.items[profile->stacks.items[stack].location];
}
