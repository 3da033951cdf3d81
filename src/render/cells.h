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

/* The end of an interpreted function's name without the folders of its file: "mixed.py)". Otherwise empty. */
static inline struct text frame_short_place(const struct view_frame *frame)
{
    const char *place = frame->name.bytes + frame_bare_name(frame).length;
    return text_of(frame->place_bytes ? path_base_name(place + strlen(" (")) : "");
}

static inline size_t frame_short_columns(struct page *page, const struct view_frame *frame)
{
    size_t place_columns = frame->place_bytes ? strlen(" (") + page_measure(page, frame_short_place(frame)) : 0;
    return page_measure(page, frame_bare_name(frame)) + place_columns;
}

/* A name that does not fit gives up the folders of its file first, and then the file. */
static inline void draw_frame_name(struct page *page, const struct view_frame *frame, size_t columns)
{
    if (!frame->place_bytes || page_measure(page, frame->name) <= columns) {
        page_fit(page, frame_style(frame), frame->name, columns);
        return;
    }
    page_fit(page, frame_style(frame), frame_bare_name(frame), columns);
    if (frame_short_columns(page, frame) <= columns) {
        page_printf(page, STYLE_FAINT, " (");
        page_fit(page, STYLE_FAINT, frame_short_place(frame), columns);
    }
}

static inline void draw_share(struct page *page, const struct view *view, double cost, bool is_self)
{
    enum style style = is_self && cost >= HOT_SHARE * view->total ? STYLE_HOT : STYLE_PLAIN;
    page_printf(page, style, "%*s  ", SHARE_COLUMNS,
                is_self && cost == 0 ? "" : quantity_share(cost, view->total).text);
}
