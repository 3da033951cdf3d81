/* The part of a view that a flame graph holds: its call tree, cut down to what a browser opens at once. */
#pragma once

#include "analysis/diff.h"

enum {
    FLAME_MAX_NODES = 200000, /* the widest are kept; the rest of each node's callees become one FLAME_OMITTED node */
    FLAME_MAX_COMPARED_NODES = 80000, /* each takes more room in the file */
    FLAME_MAX_DEPTH = 100000,
    FLAME_SHADES = 6,
};

#define FLAME_NO_CALL UINT32_MAX

/* What decides a frame's colour. */
enum flame_kind {
    FLAME_USER,
    FLAME_INTERPRETED,
    FLAME_KERNEL,
    FLAME_UNNAMED,
    FLAME_WAITING, /* code that leads to next to nothing but waits */
    FLAME_WAITING_KERNEL,
    FLAME_TRUNCATED,
    FLAME_PROCESS,
    FLAME_OMITTED,
    FLAME_ROOT,
    FLAME_APPEARED, /* a comparison has only these five, and FLAME_OMITTED */
    FLAME_GREW,
    FLAME_SAME,
    FLAME_SHRANK,
    FLAME_VANISHED,
    FLAME_WAIT, /* plus an enum wait_cause */
    FLAME_KIND_COUNT = FLAME_WAIT + CAUSE_COUNT
};

struct flame_frame {
    struct text name;       /* as it is shown: valid UTF-8 without controls */
    size_t qualifier_bytes; /* the namespaces or packages at its start, which a label gives up first */
    enum flame_kind kind;
    unsigned shade;  /* depends on the name alone; in a comparison, on the size of the change */
    uint32_t binary; /* a string of `binaries` */
};

/* Laid out as in a call tree: depth first, with the root as node 0. */
struct flame_node {
    uint32_t frame, parent, end, depth;
    uint32_t call;    /* its node in the call tree, or FLAME_NO_CALL */
    uint32_t deepest; /* the greatest depth among it and its descendants */
    double self, total;
    double size; /* what its width stands for: the total, but with negative weights counted by their magnitude */
};

/* A zeroed tree may be given to flame_tree_deinit(). */
struct flame_tree {
    const struct view *view;
    const struct diff *diff; /* NULL unless this is a comparison */
    struct change *changes;  /* then by call */
    VECTOR(struct flame_node) nodes;
    VECTOR(struct flame_frame) frames;
    struct profile *names, *binaries; /* only their strings are used */
    bool has_kind[FLAME_KIND_COUNT];
    bool has_negative_weights;
    double truncated_share, omitted_share; /* of the whole, by size */
};

MUST_CHECK struct error *flame_tree_init(struct flame_tree *tree, const struct view *view, size_t max_nodes);
MUST_CHECK struct error *flame_tree_init_diff(struct flame_tree *tree, const struct diff *diff, size_t max_nodes);
void flame_tree_deinit(struct flame_tree *tree);

struct flame_measure {
    double size;  /* as in a flame_node */
    double waits; /* the part of it that leads to waits */
};

/* One for each node, for the caller to free. NULL if memory runs out. */
struct flame_measure *flame_measure_calls(const struct call_tree *calls);

/* The kind of a frame at a node with that measure. */
enum flame_kind flame_kind_at(const struct view_frame *frame, struct flame_measure measure);

/* The kind of a frame where it runs, and its shade of that kind's colour. */
enum flame_kind flame_kind_of(const struct view_frame *frame);
unsigned flame_shade_of(struct text name);

/* The length of a name up to the end of its last qualifier outside brackets. */
size_t flame_qualifier_bytes(struct text name);

/* The class that web/ knows a kind by. */
const char *flame_kind_name(enum flame_kind kind);

static inline const struct flame_frame *flame_tree_frame(const struct flame_tree *tree, uint32_t node)
{
    return &tree->frames.items[tree->nodes.items[node].frame];
}
