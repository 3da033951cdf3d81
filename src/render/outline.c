#include "render/outline.h"

#include <math.h>

#define SMALLEST_SHARE 1e-5
#define SHARE_STEP 1.1
#define MAX_LOSS_IN_CHAIN 0.05

struct outliner {
    struct outline *outline;
    const struct call_node *nodes;
    struct outline_options options;
    VECTOR(struct outline_line) pending; /* the next one last */
};

static void outliner_deinit(struct outliner *outliner)
{
    vector_deinit(&outliner->pending);
}

/* The first shown node among `sibling` and the later children of `parent`, or 0. */
static uint32_t next_shown(struct outliner *outliner, uint32_t parent, uint32_t sibling)
{
    const struct call_node *nodes = outliner->nodes;
    for (; sibling < nodes[parent].end; sibling = nodes[sibling].end) {
        if (fabs(nodes[sibling].total) >= outliner->outline->min_cost)
            return sibling;
        outliner->outline->pruned = true;
    }
    return 0;
}

/* A chain's line bears the numbers of one call, so the chain ends before it loses a cost that is worth showing. */
static void extend_chain(struct outliner *outliner, struct outline_line *line)
{
    const struct call_node *nodes = outliner->nodes;
    double total = nodes[line->first].total;
    double max_loss = MIN(outliner->outline->min_cost, MAX_LOSS_IN_CHAIN * fabs(total));
    for (uint32_t child; (child = next_shown(outliner, line->last, line->last + 1)); line->last = child) {
        bool joins = outliner->options.joins_chains ||
                     (outliner->options.joins_recursion && nodes[child].frame == nodes[line->first].frame);
        if (!joins || next_shown(outliner, line->last, nodes[child].end) || fabs(total - nodes[child].total) > max_loss)
            return;
    }
}

static struct error *queue_children(struct outliner *outliner, uint32_t parent, uint32_t level)
{
    size_t first = outliner->pending.count;
    for (uint32_t child = parent + 1; (child = next_shown(outliner, parent, child)); child = outliner->nodes[child].end)
        TRY_ALLOC(VECTOR_PUSH(&outliner->pending, (struct outline_line){child, child, level}));

    struct outline_line *lines = outliner->pending.items;
    size_t end = outliner->pending.count;
    for (size_t i = first; end - first > 1 && i < end; i++) {
        lines[i].level++;
        lines[i].forks_off = true;
        lines[i].is_last_fork = i == end - 1;
    }
    for (; first + 1 < end; first++, end--) {
        struct outline_line swapped = lines[first];
        lines[first] = lines[end - 1];
        lines[end - 1] = swapped;
    }
    return NULL;
}

/* Stops at `max_lines`, with lines still pending. */
static struct error *lay_out(struct outliner *outliner, double min_cost)
{
    struct outline *outline = outliner->outline;
    outline->lines.count = outliner->pending.count = 0;
    outline->min_cost = min_cost;
    outline->pruned = false;
    TRY(queue_children(outliner, 0, 0));
    while (outliner->pending.count && outline->lines.count < outliner->options.max_lines) {
        struct outline_line line = outliner->pending.items[--outliner->pending.count];
        extend_chain(outliner, &line);
        TRY_ALLOC(VECTOR_PUSH(&outline->lines, line));
        TRY(queue_children(outliner, line.last, line.level));
    }
    return NULL;
}

struct error *outline_init(struct outline *outline, const struct call_tree *tree, struct outline_options options)
{
    *outline = (struct outline){0};
    CLEANUP(outliner_deinit) struct outliner outliner = {outline, tree->nodes.items, options};
    double whole = 0, largest = 0;
    VECTOR_EACH(node, &tree->nodes) {
        whole += fabs(node->self);
        largest = MAX(largest, node->depth ? fabs(node->total) : 0);
    }
    double min_cost = MIN(whole * options.min_share, largest);
    for (;;) {
        TRY(lay_out(&outliner, min_cost));
        double raised = MAX(min_cost * SHARE_STEP, whole * SMALLEST_SHARE);
        if (!outliner.pending.count || !(raised > min_cost && raised <= largest))
            break;
        min_cost = raised;
    }
    outline->cut_short = outliner.pending.count > 0;
    return NULL;
}

void outline_deinit(struct outline *outline)
{
    vector_deinit(&outline->lines);
}
