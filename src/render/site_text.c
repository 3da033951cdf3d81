#include "render/site_text.h"

#include <inttypes.h>

#include "render/cells.h"

enum {
    ARROW_COLUMNS = 3,
    MIN_NAME_COLUMNS = 21,
    MAX_SITE_FRAMES = 1024,
};

uint32_t site_next_shown(const struct sites *sites, uint32_t site, bool whole)
{
    const struct view_frame *last = site_function(sites, site);
    bool after_kernel = last->kind == FRAME_KERNEL;
    /* A stripped program's blocks all come from its wrapper of malloc, and only nameless callers tell them apart. */
    whole |= metric_is_of_heap(sites->view->metric);
    while ((site = site_caller(sites, site))) {
        const struct view_frame *frame = site_function(sites, site);
        bool nameless =
            !whole && frame->kind == FRAME_UNNAMED && site_frame(sites, site)->own && last->kind == FRAME_UNNAMED;
        if (frame != last && !nameless && (site_frame(sites, site)->own || frame->kind == FRAME_MARKER || after_kernel))
            break;
    }
    return site;
}

static void draw_frame(struct page *page, const struct sites *sites, uint32_t site, struct text place, size_t columns)
{
    const struct view_frame *function = site_function(sites, site);
    bool plumbing = !site_frame(sites, site)->own && function->kind != FRAME_KERNEL && function->kind != FRAME_MARKER;
    size_t place_columns = page_measure(page, place);
    if (2 * place_columns > columns)
        place_columns = 0;
    page_fit(page, plumbing ? STYLE_FAINT : frame_style(function), frame_bare_name(function), columns - place_columns);
    if (place_columns)
        page_fit(page, STYLE_FAINT, place, place_columns);
}

/* Whether a library's call says no more than the cause of the wait does. */
static bool is_plain_call(const struct sites *sites, uint32_t site)
{
    const struct view_frame *function = site_function(sites, site);
    const char *name = function->name.bytes;
    return !site_frame(sites, site)->own && function->kind == FRAME_USER && site_next_shown(sites, site, true) &&
           (string_starts_with(name, "__") || string_starts_with(name, "std::") || strstr(name, "pthread_") ||
            strstr(name, "utex") || strstr(name, "_lock"));
}

/* A stack being drawn. */
struct trail {
    struct page *page;
    const struct sites *sites;
    size_t indent, lines; /* the lines that are left, this one included */
    size_t frames, own_frames;
    bool whole;     /* with every line number, and every frame that has no name */
    bool will_skip; /* after the next frame, for which room is kept */
    struct buffer place;
};

/* Adds what goes before a frame of this width. False if the stack has to end here. */
static bool make_way(struct trail *trail, size_t columns)
{
    struct page *page = trail->page;
    if (!trail->frames)
        return true;
    if (ARROW_COLUMNS + columns > page_room(page) || trail->frames == MAX_SITE_FRAMES) {
        if (trail->lines > 1 && trail->frames < MAX_SITE_FRAMES) {
            trail->lines--;
            page_end_line(page);
            page_pad(page, trail->indent);
        } else if (trail->own_frames > 1 || page_room(page) < MIN_NAME_COLUMNS) {
            page_printf(page, STYLE_FAINT, "%s", page_room(page) >= ARROW_COLUMNS ? page_sign(page, " …", " ..") : "");
            return false;
        }
    }
    page_printf(page, STYLE_FAINT, "%s", page_sign(page, " ← ", " < "));
    return true;
}

static bool add_frame(struct trail *trail, uint32_t site, bool is_last)
{
    struct page *page = trail->page;
    const struct sites *sites = trail->sites;
    const struct site_frame *frame = site_frame(sites, site);
    buffer_clear(&trail->place);
    const struct view_frame *function = site_function(sites, site);
    if (frame->line && (trail->whole || !trail->own_frames))
        buffer_printf(&trail->place, " (%s:%" PRIu32 ")",
                      path_base_name(profile_string(sites->view->profile, frame->file)), frame->line);
    else if (function->place_bytes)
        buffer_printf(&trail->place, " (%s", frame_short_place(function).bytes);
    size_t name_columns = page_measure(page, frame_bare_name(function));
    size_t columns = name_columns + page_measure(page, buffer_text(&trail->place));
    if (trail->will_skip && columns + MIN_NAME_COLUMNS + 2 * ARROW_COLUMNS > page_room(page)) {
        buffer_clear(&trail->place);
        columns = name_columns;
    }
    size_t reserved = is_last || trail->lines > 1 ? 0 : ARROW_COLUMNS;
    if (!make_way(trail, columns + reserved))
        return false;
    size_t room = page_room(page) - MIN(reserved, page_room(page));
    draw_frame(page, sites, site, buffer_text(&trail->place), reserved && !frame->own ? room / 2 : room);
    trail->frames++;
    trail->own_frames += frame->own;
    return true;
}

void site_draw(struct page *page, const struct sites *sites, uint32_t site, size_t lines, bool without_call,
               uint32_t telling)
{
    struct trail trail = {.page = page, .sites = sites, .indent = page->column, .lines = lines, .whole = lines > 2};
    if (!site)
        page_wrap(page, STYLE_FAINT, page->column, "(no stack)");
    else if (without_call && is_plain_call(sites, site))
        site = site_next_shown(sites, site, trail.whole);
    while (site) {
        uint32_t next = site_next_shown(sites, site, trail.whole);
        trail.will_skip = telling && next > telling;
        if (!add_frame(&trail, site, !next))
            break;
        site = next;
        if (trail.will_skip && trail.own_frames && page_room(page) >= MIN_NAME_COLUMNS + 2 * ARROW_COLUMNS) {
            page_printf(page, STYLE_FAINT, "%s", page_sign(page, " ← …", " < .."));
            site = telling;
        }
    }
    page->text.failed |= trail.place.failed;
    buffer_deinit(&trail.place);
    page_end_line(page);
}

void site_write(struct json *json, const struct sites *sites, uint32_t site)
{
    const struct site_frame *placed = NULL;
    uint32_t path[MAX_SITE_FRAMES];
    size_t count = 0;
    for (; site && count < ARRAY_SIZE(path); site = site_caller(sites, site)) {
        path[count++] = site;
        if (!placed && site_frame(sites, site)->line)
            placed = site_frame(sites, site);
    }
    json_open_array(json, "stack");
    if (site)
        json_string(json, NULL, location_kind_marker(LOCATION_TRUNCATED));
    while (count)
        json_text(json, NULL, site_function(sites, path[--count])->name);
    json_close_array(json);
    if (placed) {
        json_string(json, "file", profile_string(sites->view->profile, placed->file));
        json_integer(json, "line", placed->line);
    }
}
