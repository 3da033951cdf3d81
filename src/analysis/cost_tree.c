#include "analysis/cost_tree.h"

static void link_nodes(const struct view *view, enum wait_placement placement, struct cost_node *nodes)
{
    const struct profile *profile = view->profile;
    for (uint32_t row = 1; row < profile->stacks.count; row++) {
        const struct profile_location *location = stack_location(profile, row);
        enum location_kind kind = profile_location_kind(profile, location);
        bool is_kernel = profile_location_is_kernel(profile, location);
        bool is_call = kind == LOCATION_WAIT && placement == WAITS_AS_CALLS;
        uint32_t above = profile->stacks.items[row].caller;
        if (is_call && nodes[above].user)
            above = nodes[above].user;
        struct cost_node *caller = &nodes[above];
        bool is_shown = is_call || (kind == LOCATION_CODE && !(view->hides_kernel && is_kernel));
        nodes[row] = (struct cost_node){.caller = above,
                                        .shown = is_shown ? row : caller->shown,
                                        .user = kind == LOCATION_CODE && !is_kernel ? row : caller->user,
                                        .next_callee = caller->first_callee};
        caller->first_callee = row;
    }
}

static void add_samples(const struct view *view, struct cost_node *nodes)
{
    const struct profile *profile = view->profile;
    for (size_t row = 0; row < profile->samples.count; row++) {
        if (!view->selected[row])
            continue;
        const struct profile_sample *sample = &profile->samples.items[row];
        struct key_cost *cost = &nodes[nodes[sample->stack].shown].cost;
        double weight = view_weight(view, sample);
        cost->self += weight;
        cost->total += weight;
        cost->self_samples += profile_sample_count(sample);
        cost->sampled = true;
    }
    for (size_t row = profile->stacks.count - 1; row > 0; row--) {
        struct key_cost *caller = &nodes[nodes[row].caller].cost;
        caller->total += nodes[row].cost.total;
        caller->sampled |= nodes[row].cost.sampled;
    }
}

struct error *cost_tree_init(struct cost_tree *tree, const struct view *view, enum wait_placement placement)
{
    *tree = (struct cost_tree){view->profile, calloc(view->profile->stacks.count, sizeof(*tree->nodes))};
    TRY_ALLOC(tree->nodes);
    link_nodes(view, placement, tree->nodes);
    add_samples(view, tree->nodes);
    return NULL;
}

void cost_tree_deinit(struct cost_tree *tree)
{
    free(tree->nodes);
}

struct pass {
    const struct cost_tree *tree;
    cost_keys_of *keys_of;
    const void *context;
    struct key_cost *sums;
    uint32_t *outermost; /* for each key, the first stack on the way to the current one that has it, or 0 */
};

static struct cost_keys counted_keys(const struct pass *pass, uint32_t stack)
{
    return cost_tree_counts(pass->tree, stack) ? pass->keys_of(pass->context, stack) : (struct cost_keys){0};
}

static void enter(const struct pass *pass, uint32_t stack)
{
    const struct key_cost *cost = &pass->tree->nodes[stack].cost;
    struct cost_keys list = counted_keys(pass, stack);
    for (size_t i = 0; i < list.count; i++) {
        struct key_cost *sum = &pass->sums[list.keys[i]];
        if (!pass->outermost[list.keys[i]]) {
            pass->outermost[list.keys[i]] = stack;
            sum->total += cost->total;
            sum->sampled = true;
        }
        if (i + 1 == list.count) {
            sum->self += cost->self;
            sum->self_samples += cost->self_samples;
        }
    }
}

static void leave(const struct pass *pass, uint32_t stack)
{
    struct cost_keys list = counted_keys(pass, stack);
    for (size_t i = 0; i < list.count; i++)
        if (pass->outermost[list.keys[i]] == stack)
            pass->outermost[list.keys[i]] = 0;
}

struct error *cost_tree_sum(const struct cost_tree *tree, cost_keys_of *keys_of, const void *context,
                            struct key_cost *sums, size_t key_count)
{
    AUTO_FREE uint32_t *outermost = calloc(key_count + 1, sizeof(*outermost));
    TRY_ALLOC(outermost);
    struct pass pass = {tree, keys_of, context, sums, outermost};
    for (uint32_t row = tree->nodes[0].first_callee; row;) {
        enter(&pass, row);
        uint32_t next = tree->nodes[row].first_callee;
        for (; row && !next; row = tree->nodes[row].caller) {
            leave(&pass, row);
            next = tree->nodes[row].next_callee;
        }
        row = next;
    }
    return NULL;
}
