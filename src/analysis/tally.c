#include "analysis/tally.h"

static void link_nodes(const struct view *view, struct tally_node *nodes)
{
    const struct profile *profile = view->profile;
    for (uint32_t row = 1; row < profile->stacks.count; row++) {
        const struct profile_location *location = stack_location(profile, row);
        struct tally_node *caller = &nodes[profile->stacks.items[row].caller];
        bool hidden = profile_location_kind(profile, location) != LOCATION_CODE ||
                      (view->hides_kernel && profile_location_is_kernel(profile, location));
        nodes[row] = (struct tally_node){.shown = hidden ? caller->shown : row, .next_callee = caller->first_callee};
        caller->first_callee = row;
    }
}

static void add_samples(const struct view *view, struct tally_node *nodes)
{
    const struct profile *profile = view->profile;
    for (size_t row = 0; row < profile->samples.count; row++) {
        if (!view->selected[row])
            continue;
        const struct profile_sample *sample = &profile->samples.items[row];
        struct tally *cost = &nodes[nodes[sample->stack].shown].cost;
        double weight = view_weight(view, sample);
        cost->self += weight;
        cost->total += weight;
        cost->self_samples++;
        cost->sampled = true;
    }
    for (size_t row = profile->stacks.count - 1; row > 0; row--) {
        struct tally *caller = &nodes[profile->stacks.items[row].caller].cost;
        caller->total += nodes[row].cost.total;
        caller->sampled |= nodes[row].cost.sampled;
    }
}

struct error *tally_tree_init(struct tally_tree *tree, const struct view *view)
{
    *tree = (struct tally_tree){view->profile, calloc(view->profile->stacks.count, sizeof(*tree->nodes))};
    TRY_ALLOC(tree->nodes);
    link_nodes(view, tree->nodes);
    add_samples(view, tree->nodes);
    return NULL;
}

void tally_tree_deinit(struct tally_tree *tree)
{
    free(tree->nodes);
}

struct pass {
    const struct tally_tree *tree;
    tally_keys_of *keys_of;
    const void *context;
    struct tally *tallies;
    uint32_t *outermost; /* for each key, the first stack on the way to the current one that has it, or 0 */
};

static struct tally_keys counted_keys(const struct pass *pass, uint32_t stack)
{
    return tally_tree_counts(pass->tree, stack) ? pass->keys_of(pass->context, stack) : (struct tally_keys){0};
}

static void enter(const struct pass *pass, uint32_t stack)
{
    const struct tally *cost = &pass->tree->nodes[stack].cost;
    struct tally_keys list = counted_keys(pass, stack);
    for (size_t i = 0; i < list.count; i++) {
        struct tally *tally = &pass->tallies[list.keys[i]];
        if (!pass->outermost[list.keys[i]]) {
            pass->outermost[list.keys[i]] = stack;
            tally->total += cost->total;
            tally->sampled = true;
        }
        if (i + 1 == list.count) {
            tally->self += cost->self;
            tally->self_samples += cost->self_samples;
        }
    }
}

static void leave(const struct pass *pass, uint32_t stack)
{
    struct tally_keys list = counted_keys(pass, stack);
    for (size_t i = 0; i < list.count; i++)
        if (pass->outermost[list.keys[i]] == stack)
            pass->outermost[list.keys[i]] = 0;
}

struct error *tally_by_key(const struct tally_tree *tree, tally_keys_of *keys_of, const void *context,
                           struct tally *tallies, size_t key_count)
{
    AUTO_FREE uint32_t *outermost = calloc(key_count + 1, sizeof(*outermost));
    TRY_ALLOC(outermost);
    struct pass pass = {tree, keys_of, context, tallies, outermost};
    for (uint32_t row = tree->nodes[0].first_callee; row;) {
        enter(&pass, row);
        uint32_t next = tree->nodes[row].first_callee;
        for (; row && !next; row = tree->profile->stacks.items[row].caller) {
            leave(&pass, row);
            next = tree->nodes[row].next_callee;
        }
        row = next;
    }
    return NULL;
}
