/* A place in a list that is longer than its room. */
#pragma once

#include "tui/canvas.h"
#include "tui/keys.h"

enum {
    WHEEL_ROWS = 3
};

/* Zeroed, it is at the start. */
struct scroll {
    size_t top, cursor;
    size_t count; /* these two are as it was last drawn */
    struct area area;
};

/* Before drawing: keeps the cursor in the list and in sight. */
void scroll_fit(struct scroll *scroll, size_t count, struct area area);

/* Moves the cursor for an arrow, a page, the wheel or a click on another row. False if the key does not move it. */
bool scroll_press(struct scroll *scroll, struct key key);

/* Likewise for a list without a cursor, which keeps it at the top. */
bool scroll_press_text(struct scroll *scroll, struct key key);

/* The row at a line of the canvas, or SIZE_MAX. */
size_t scroll_row_at(const struct scroll *scroll, int y);

/* Enter, or a click on the row that has the cursor already. */
static inline bool scroll_is_chosen(const struct scroll *scroll, struct key key)
{
    return scroll->count &&
           (key.code == KEY_ENTER || (key.code == KEY_CLICK && scroll_row_at(scroll, key.y) == scroll->cursor));
}

static inline size_t scroll_end(const struct scroll *scroll)
{
    return MIN(scroll->top + (size_t)scroll->area.height, scroll->count);
}

static inline int scroll_y(const struct scroll *scroll, size_t row)
{
    return scroll->area.top + (int)(row - scroll->top);
}
