/* How a cell is coloured, on terminals of each kind. */
#pragma once

#include "render/flame_tree.h"
#include "render/page.h"

enum palette {
    PALETTE_NONE, /* bold, faint, underlined and reversed text only */
    PALETTE_8,
    PALETTE_256,
};

/* Every enum style is a look too. */
enum look {
    LOOK_SELECTED = STYLE_COUNT,
    LOOK_TAB,
    LOOK_KEY,
    LOOK_MATCH,       /* text that the search has found */
    LOOK_MATCHED_BOX, /* likewise, in a flame graph */
    LOOK_SELECTED_BOX,
    LOOK_OUTER_BOX, /* a caller of the box that is zoomed into */
    LOOK_FIRST_BOX,
};

static inline enum look look_of_box(enum flame_kind kind, unsigned shade)
{
    return (enum look)(LOOK_FIRST_BOX + kind * FLAME_SHADES + shade % FLAME_SHADES);
}

/* `term` and `colour_term` are the values of TERM and COLORTERM, or NULL. */
enum palette palette_for(const char *term, const char *colour_term);

/* Appends the sequence that sets a look, whatever was set before. */
void look_append(struct buffer *output, unsigned look, enum palette palette);
