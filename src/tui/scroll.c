#include "tui/scroll.h"

static size_t last_top(const struct scroll *scroll)
{
    return scroll->count - MIN(scroll->count, MAX((size_t)scroll->area.height, 1));
}

void scroll_fit(struct scroll *scroll, size_t count, struct area area)
{
    scroll->count = count;
    scroll->area = (struct area){area.top, MAX(area.height, 0)};
    size_t height = (size_t)MAX(area.height, 1);
    scroll->cursor = MIN(scroll->cursor, count ? count - 1 : 0);
    scroll->top = MIN(MIN(scroll->top, scroll->cursor), last_top(scroll));
    if (scroll->cursor >= scroll->top + height)
        scroll->top = scroll->cursor + 1 - height;
}

size_t scroll_row_at(const struct scroll *scroll, int y)
{
    size_t row = scroll->top + (size_t)(y - scroll->area.top);
    return y >= scroll->area.top && row < scroll_end(scroll) ? row : SIZE_MAX;
}

static ptrdiff_t distance_of(const struct scroll *scroll, uint32_t code)
{
    ptrdiff_t page = MAX(scroll->area.height - 1, 1), all = (ptrdiff_t)scroll->count;
    ptrdiff_t rows = code == KEY_UP || code == KEY_DOWN               ? 1
                     : code == KEY_WHEEL_UP || code == KEY_WHEEL_DOWN ? WHEEL_ROWS
                     : code == KEY_PAGE_UP || code == KEY_PAGE_DOWN   ? page
                     : code == KEY_HOME || code == KEY_END            ? all
                                                                      : 0;
    return code == KEY_UP || code == KEY_WHEEL_UP || code == KEY_PAGE_UP || code == KEY_HOME ? -rows : rows;
}

static size_t moved(size_t row, ptrdiff_t distance, size_t last)
{
    return distance < 0 ? row - MIN(row, (size_t)-distance) : MIN(row + (size_t)distance, last);
}

bool scroll_press(struct scroll *scroll, struct key key)
{
    size_t cursor = scroll->cursor, top = scroll->top;
    if (key.code == KEY_CLICK && scroll_row_at(scroll, key.y) != SIZE_MAX)
        scroll->cursor = scroll_row_at(scroll, key.y);
    ptrdiff_t distance = distance_of(scroll, key.code);
    if (distance && scroll->count)
        scroll->cursor = moved(cursor, distance, scroll->count - 1);
    if (key.code != KEY_UP && key.code != KEY_DOWN)
        scroll->top = moved(top, distance, last_top(scroll));
    return scroll->cursor != cursor;
}

bool scroll_press_text(struct scroll *scroll, struct key key)
{
    ptrdiff_t distance = distance_of(scroll, key.code);
    scroll->cursor = scroll->top = moved(scroll->top, distance, last_top(scroll));
    return distance;
}
