/* Arrows for jumps, in lanes beside a list of rows. A shorter jump is nearer to the rows. */
#pragma once

#include "render/page.h"

enum {
    GUTTER_MAX_LANES = 6
};

struct gutter_jump {
    size_t from, to; /* rows */
};

struct gutter_row {
    uint8_t lanes[GUTTER_MAX_LANES]; /* for each, the sides of its cell that a line touches */
    bool arrives;
};

/*
 * Adds to the zeroed `rows` the jumps that fit in `max_lanes`, and returns how many lanes they take. A jump without a
 * lane leaves no mark. Sorts `jumps`.
 */
size_t gutter_lay_out(struct gutter_row *rows, struct gutter_jump *jumps, size_t jump_count, size_t max_lanes);

/* Takes `lanes` + 1 columns. */
void gutter_draw(struct page *page, const struct gutter_row *row, size_t lanes);

/* Likewise for a row that is put in just above `row`. */
void gutter_draw_above(struct page *page, const struct gutter_row *row, size_t lanes);
