/*
 * A screenful of cells. Text reaches it by way of a page, which escapes it, and it reaches the terminal as the
 * difference from the canvas that is already there.
 */
#pragma once

#include "tui/looks.h"

struct cell {
    uint32_t code_point; /* 0 in the right half of a wide character */
    uint32_t look;
};

/* Zero but for `palette` and `unicode` at the start. Drawing outside it does nothing. */
struct canvas {
    enum palette palette;
    bool unicode;
    int width, height;
    VECTOR(struct cell) cells;
    struct page line; /* see canvas_begin() */
};

/* Whole rows of a canvas. */
struct area {
    int top, height;
};

void canvas_deinit(struct canvas *canvas);

/* Gives it a size, and leaves it blank. */
MUST_CHECK struct error *canvas_reset(struct canvas *canvas, int width, int height);

/* An empty page of the canvas's width, on which to write one line for canvas_put_line(). */
struct page *canvas_begin(struct canvas *canvas);

/* Puts a line of a page at a place, with `plain_look` for what has no style. Returns the column after it. */
int canvas_put(struct canvas *canvas, int x, int y, unsigned plain_look, struct text line);

static inline int canvas_put_line(struct canvas *canvas, int x, int y, unsigned plain_look)
{
    return canvas_put(canvas, x, y, plain_look, buffer_text(&canvas->line.text));
}

/* Changes the look of the cells from `x` up to `end`. */
void canvas_paint(struct canvas *canvas, int x, int end, int y, unsigned look);

/* Appends what turns `shown` into `canvas` on a terminal that does not wrap. If their sizes differ, that is everything.
 */
void canvas_append_changes(struct buffer *output, const struct canvas *canvas, const struct canvas *shown);

/* Takes the next run of one style off a line of a page. */
struct text line_take_run(struct text *line, enum style *style_ret);
