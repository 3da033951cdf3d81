/* A call tree as a list whose rows open and close. The selection and the folds outlast the tree. */
#pragma once

#include "base/map.h"
#include "tui/scroll.h"
#include "tui/search.h"
#include "tui/trail.h"

/* As in `dwell report`, only a fork is indented, so that a deep chain of calls stays in sight. */
struct tree_row {
    uint32_t node;
    uint32_t fork;  /* the row at which its branch forks off, which may be itself; or NO_FORK */
    uint32_t outer; /* the fork above that */
    uint32_t level; /* how many such forks there are */
    uint64_t id;    /* of its path */
    bool is_open;
};

#define NO_FORK UINT32_MAX

/* Zeroed, it is empty. The caller fills in `tree`, and calls tree_pane_restore(). */
struct tree_pane {
    struct call_tree tree;
    bool is_upside_down; /* so that no node has a cost of its own */
    bool is_brief;       /* it begins open down to its first fork, and not wherever there is much cost */
    uint32_t selected;
    struct trail trail; /* to what the user last selected */
    struct map folds;   /* by a row's id, what the user has opened or closed */
    VECTOR(struct tree_row) rows;
    struct scroll scroll;
};

void tree_pane_deinit(struct tree_pane *pane);

/* Drops the tree alone. */
void tree_pane_forget(struct tree_pane *pane);
void tree_pane_restore(struct tree_pane *pane);

void tree_pane_select(struct tree_pane *pane, uint32_t node);

/* Lists the rows that are not folded away, opening the way to the selected one. */
MUST_CHECK struct error *tree_pane_list(struct tree_pane *pane);

/* Draws what has been listed, under a heading. */
void tree_pane_draw(struct tree_pane *pane, struct canvas *canvas, struct area area, const char *title,
                    const struct search *search, bool has_focus);

/* Moves, opens and closes. */
void tree_pane_press(struct tree_pane *pane, struct key key, const struct search *search);

static inline const struct view_frame *tree_pane_frame(const struct tree_pane *pane)
{
    return pane->selected ? call_tree_frame(&pane->tree, pane->selected) : NULL;
}
