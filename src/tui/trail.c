#include "tui/trail.h"

void trail_mark(struct trail *trail, const struct call_tree *tree, uint32_t node)
{
    trail->names.count = 0;
    if (!VECTOR_RESERVE(&trail->names, tree->nodes.items[node].depth))
        return;
    for (; node; node = tree->nodes.items[node].parent)
        trail->names.items[trail->names.count++] = node_name_hash(tree, node);
}

static uint32_t find_below(const struct call_tree *tree, uint32_t node, uint64_t name)
{
    const struct call_node *nodes = tree->nodes.items;
    for (uint32_t child = node + 1; child < nodes[node].end; child = nodes[child].end) {
        if (node_name_hash(tree, child) == name)
            return child;
    }
    for (uint32_t below = node + 1; below < nodes[node].end;) {
        if (node_name_hash(tree, below) == name)
            return below;
        const struct view_frame *frame = call_tree_frame(tree, below);
        below = frame->kind == FRAME_THREAD || frame->inlined ? below + 1 : nodes[below].end;
    }
    return node;
}

uint32_t trail_follow(const struct trail *trail, const struct call_tree *tree)
{
    uint32_t node = 0;
    for (size_t step = trail->names.count; step--;)
        node = find_below(tree, node, trail->names.items[step]);
    return node;
}
