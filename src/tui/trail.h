/* A node of a call tree by the names on the way to it, so that it can be found in the tree's successor. */
#pragma once

#include "analysis/call_tree.h"
#include "base/hash.h"

/* Zeroed, it leads to the root. */
struct trail {
    VECTOR(uint64_t) names; /* hashes, innermost first */
};

static inline uint64_t node_name_hash(const struct call_tree *tree, uint32_t node)
{
    struct text name = call_tree_frame(tree, node)->name;
    return hash_bytes(name.bytes, name.length);
}

/* If memory runs out, it leads to the root. */
void trail_mark(struct trail *trail, const struct call_tree *tree, uint32_t node);

/* Gets as near as it can. It passes over names that have gone, and over threads and inlined calls that have come. */
uint32_t trail_follow(const struct trail *trail, const struct call_tree *tree);
