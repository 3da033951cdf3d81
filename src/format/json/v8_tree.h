/* The stacks that the nodes of a V8 profile stand for. */
#pragma once

#include "base/map.h"
#include "format/json/v8.h"

/* V8 walks 255 frames from the innermost and hangs them from the root unmarked. The sampled one may not show. */
#define V8_CUT_DEPTH 254

struct v8_place {
    uint32_t stack;
    uint32_t cut_stack; /* the same under "[truncated]"; 0 until it is needed */
    uint32_t depth;
    bool is_placed, is_on_path;
};

struct v8_tree {
    struct v8_file *file;
    struct map nodes_by_id;
    struct v8_place *places; /* for each node */
    VECTOR(uint32_t) path;
    uint64_t orphans, unknown_samples, cut_samples;
};

/* Refuses nodes that do not form a tree. */
MUST_CHECK struct error *v8_tree_init(struct v8_tree *tree, struct v8_file *file);
void v8_tree_deinit(struct v8_tree *tree);

/* The row of the node with this id, or V8_NONE. */
uint32_t v8_tree_find(const struct v8_tree *tree, int64_t id);

/* The stack of `samples` samples in a node, which may be V8_NONE. */
MUST_CHECK struct error *v8_tree_stack(struct v8_tree *tree, uint32_t node, uint64_t samples, uint32_t *ret);

/* Once all stacks have been asked for: warns of what was wrong with them. */
void v8_tree_warn(const struct v8_tree *tree);
