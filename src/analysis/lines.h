/* A view's cost by source line and by source file, from the lines that the profile holds. */
#pragma once

#include "analysis/cost_tree.h"
#include "analysis/frames.h"
#include "analysis/functions.h"

/* A stack's innermost frame outside the C library and the language's runtime, or else its innermost of user code. */
struct itemizer_site {
    uint32_t location, depth;
    bool is_known, is_own;
};

/* What costs below the level of functions are worked out from. It refers to its view. */
struct itemizer {
    const struct view *view;
    struct cost_tree tree;
    struct selection selection;  /* without `lines`, so that a function has one name */
    struct frame_table frames;   /* of a view of its own */
    struct itemizer_site *sites; /* for each stack; NULL if the view has no waits */
};

/* `selection` is the view's. */
MUST_CHECK struct error *itemizer_create(const struct view *view, const struct selection *selection,
                                         struct itemizer **ret);
void itemizer_destroy(struct itemizer *itemizer);
DEFINE_CLEANUP(struct itemizer, itemizer_destroy)

/* Whether a stack ends in a wait, and is part of a selected sample. */
bool itemizer_stack_waits(const struct itemizer *itemizer, uint32_t stack);

/* How many frames a location is shown as. */
static inline uint32_t itemizer_depth(const struct itemizer *itemizer, uint32_t location)
{
    return (uint32_t)(itemizer->frames.first_frames[location + 1] - itemizer->frames.first_frames[location]);
}

/* One of them. Depth 0 is the function that holds the code, and the others are inlined into it. */
static inline const struct view_frame *itemizer_frame(const struct itemizer *itemizer, uint32_t location,
                                                      uint32_t depth)
{
    const struct frame_table *table = &itemizer->frames;
    return &table->view->frames.items[table->frames.items[table->first_frames[location] + depth]];
}

/* Code without a line has a row for its function, or in a table of files for its binary, so that no cost is missing. */
struct line_cost {
    const struct view_frame *function; /* NULL in a table of files */
    const char *file;                  /* "" if it is unknown */
    const char *binary;                /* only in a table of files, and if `file` is unknown; otherwise "" */
    uint32_t line;                     /* 0 if it is unknown, and in a table of files */
    struct key_cost cost;              /* an inlined call is in the total of its line, like any other */
};

/* It refers to its itemizer. A zeroed table may be given to line_table_deinit(). */
struct line_table {
    VECTOR(struct line_cost) lines;
};

/* The depths from `first` up to `end`. */
struct depth_range {
    uint32_t first, end;
};

struct line_query {
    bool by_file;
    enum function_order order;
    const struct depth_range *depths; /* for each location, the frames that count; NULL for all */
};

MUST_CHECK struct error *line_table_init(struct line_table *table, const struct itemizer *itemizer,
                                         struct line_query query);
void line_table_deinit(struct line_table *table);
