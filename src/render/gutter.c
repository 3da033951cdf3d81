#include "render/gutter.h"

#include <stdlib.h>

enum side {
    UP = 1,
    DOWN = 2,
    RIGHT = 4,
};

enum {
    MAX_JUMP_ROWS = 200 /* the eye loses a longer line */
};

static size_t span_of(const struct gutter_jump *jump)
{
    return MAX(jump->from, jump->to) - MIN(jump->from, jump->to);
}

static int compare_jumps(const void *left, const void *right)
{
    const struct gutter_jump *a = left, *b = right;
    return span_of(a) != span_of(b) ? COMPARE(span_of(a), span_of(b)) : COMPARE(a->from, b->from);
}

static bool is_free(const struct gutter_row *rows, const struct gutter_jump *jump, size_t lane)
{
    for (size_t row = MIN(jump->from, jump->to); row <= MAX(jump->from, jump->to); row++)
        if (rows[row].lanes[lane])
            return false;
    return true;
}

size_t gutter_lay_out(struct gutter_row *rows, struct gutter_jump *jumps, size_t jump_count, size_t max_lanes)
{
    if (jump_count)
        qsort(jumps, jump_count, sizeof(*jumps), compare_jumps);
    size_t used = 0;
    for (size_t i = 0; i < jump_count && span_of(&jumps[i]) <= MAX_JUMP_ROWS; i++) {
        const struct gutter_jump *jump = &jumps[i];
        size_t lane = 0, top = MIN(jump->from, jump->to), bottom = MAX(jump->from, jump->to);
        while (lane < max_lanes && !is_free(rows, jump, lane))
            lane++;
        if (lane == max_lanes || top == bottom)
            continue;
        for (size_t row = top; row <= bottom; row++)
            rows[row].lanes[lane] = row == top ? DOWN | RIGHT : row == bottom ? UP | RIGHT : UP | DOWN;
        rows[jump->to].arrives = true;
        used = MAX(used, lane + 1);
    }
    return used;
}

static const char *sign_of(const struct page *page, uint8_t sides, bool crossed)
{
    if (sides == (DOWN | RIGHT))
        return page_sign(page, crossed ? "┬" : "┌", ",");
    if (sides == (UP | RIGHT))
        return page_sign(page, crossed ? "┴" : "└", "`");
    if (sides)
        return page_sign(page, "│", "|");
    return crossed ? page_sign(page, "─", "-") : " ";
}

void gutter_draw(struct page *page, const struct gutter_row *row, size_t lanes)
{
    char signs[(GUTTER_MAX_LANES + 1) * sizeof("─")], *end = signs;
    bool crossed = false;
    for (size_t lane = lanes; lane-- > 0;) {
        end = stpcpy(end, sign_of(page, row->lanes[lane], crossed));
        crossed |= row->lanes[lane] & RIGHT;
    }
    stpcpy(end, row->arrives ? page_sign(page, "→", ">") : sign_of(page, 0, crossed));
    page_printf(page, STYLE_PLAIN, "%s", signs);
}

void gutter_draw_above(struct page *page, const struct gutter_row *row, size_t lanes)
{
    struct gutter_row above = {0};
    for (size_t lane = 0; lane < lanes; lane++)
        above.lanes[lane] = row->lanes[lane] & UP ? UP | DOWN : 0;
    gutter_draw(page, &above, lanes);
}
