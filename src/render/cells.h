/* What the table of functions and the call tree draw alike. Shares are of the view's total. */
#pragma once

#include "analysis/view.h"
#include "render/cause_colours.h"
#include "render/page.h"
#include "render/quantity.h"

#define HOT_SHARE 0.05

#define CAVEAT(page, ...) (page_wrap(page, STYLE_WARNING, 0, __VA_ARGS__), page_end_line(page))

enum {
    NARROW_PAGE_COLUMNS = 72, /* below this, names matter more than further columns */
    SHARE_COLUMNS = 6,
    ERROR_COLUMNS = 8, /* a space and a heap_margin() */
    MAX_METRIC_COLUMNS = 12,
};

static inline enum style frame_style(const struct view_frame *frame)
{
    static const enum style styles[] = {
        [FRAME_PROCESS] = STYLE_STRONG, [FRAME_THREAD] = STYLE_STRONG,  [FRAME_USER] = STYLE_PLAIN,
        [FRAME_KERNEL] = STYLE_KERNEL,  [FRAME_MARKER] = STYLE_WARNING, [FRAME_UNNAMED] = STYLE_PLAIN,
        [FRAME_WAIT] = STYLE_PLAIN};
    return frame->kind == FRAME_WAIT ? cause_style(frame->cause) : styles[frame->kind];
}

static inline void draw_share(struct page *page, const struct view *view, double cost, bool is_self)
{
    enum style style = is_self && cost >= HOT_SHARE * view->total ? STYLE_HOT : STYLE_PLAIN;
    page_printf(page, style, "%*s  ", SHARE_COLUMNS,
                is_self && cost == 0 ? "" : quantity_share(cost, view->total).text);
}
