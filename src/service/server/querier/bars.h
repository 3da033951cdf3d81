/* The bars of one flame graph, or of two that are compared, and Pyroscope's ways to write them. */
#pragma once

#include "analysis/view.h"
#include "base/buffer.h"

enum {
    BARS_DEFAULT_NODES = 8192,
    BARS_MAX_NODES = 1 << 20,
    BARS_MAX_SIDES = 2,
    BARS_MAX_NUMBERS = 3 * BARS_MAX_SIDES + 1, /* of one bar in a level */
};

struct bar {
    uint32_t name, parent, depth;
    uint32_t first_child, child_count;
    int64_t start[BARS_MAX_SIDES], total[BARS_MAX_SIDES], self[BARS_MAX_SIDES];
};

/* Refers to its views. Bar 0 is "total", whose name is the first; then come the levels, each from left to right. */
struct bars {
    VECTOR(struct bar) bars;
    VECTOR(struct text) names;
    size_t sides;
    int64_t total, max_self; /* over both sides */
};

/*
 * Keeps the `max_nodes` widest bars, and gives each a last child "other" for those of its children that are not among
 * them. 0 asks for the default, and a negative number for the most. The views' weights are whole and not negative.
 */
MUST_CHECK struct error *bars_init(struct bars *bars, const struct view *const *views, size_t sides, int64_t max_nodes);
void bars_deinit(struct bars *bars);

/* As a pprof has it, since clients look a bar up there: the kernel's suffix goes where a binary says as much. */
struct text bars_name_of(const struct view_frame *frame);

static inline bool bars_begins_level(const struct bars *bars, size_t row)
{
    return !row || row == bars->bars.count || bars->bars.items[row - 1].depth != bars->bars.items[row].depth;
}

/* For each side the gap before the bar, its total and its self; then its name. Returns how many that is. */
size_t bars_numbers(const struct bars *bars, size_t row, uint64_t numbers[static BARS_MAX_NUMBERS]);

/* Append the fields of a FlameGraph or FlameGraphDiff, and the bytes of PROFILE_FORMAT_TREE. */
void bars_put_graph(const struct bars *bars, struct buffer *message);
MUST_CHECK struct error *bars_put_tree(const struct bars *bars, struct buffer *bytes);

/* Appends a Graphviz graph of the calls among the `max_nodes` costliest functions; nothing if there are none. */
MUST_CHECK struct error *dot_append(const struct view *view, struct text unit, int64_t max_nodes, struct buffer *text);
