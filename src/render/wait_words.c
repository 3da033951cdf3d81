#include "render/wait_words.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#define MIN_ROW_SHARE 0.02

enum {
    ARROW_COLUMNS = 3,
    MAX_ROLE_COLUMNS = 32,
    MIN_NAME_COLUMNS = 21,
    MAX_SITE_FRAMES = 1024,
};

size_t rows_to_draw(const struct wait_drawer *drawer, struct wait_group_list list, size_t usual, double whole)
{
    if (drawer->limit)
        return MIN(list.count, drawer->limit);
    size_t count = 0;
    while (count < MIN(list.count, usual) && list.items[count].weight >= MIN_ROW_SHARE * whole)
        count++;
    return count;
}

void draw_section(struct page *page, enum style style, const char *title, const char *remark)
{
    page_end_line(page);
    page_printf(page, style, "%s", title);
    if (remark && strlen(remark) + 2 <= page_room(page))
        page_printf(page, STYLE_FAINT, "  %s", remark);
    page_end_line(page);
}

void draw_cost(const struct wait_drawer *drawer, enum style style, double weight, bool estimated)
{
    struct quantity cost = quantity_of(weight, drawer->timeline->view->unit);
    page_pad(drawer->page, COST_COLUMNS - MIN(strlen(cost.text) + estimated, COST_COLUMNS));
    page_printf(drawer->page, style, "%s%s", estimated ? "~" : "", cost.text);
    page_printf(drawer->page, STYLE_PLAIN, "  ");
}

void draw_rest(const struct wait_drawer *drawer, struct wait_group_list list, size_t first)
{
    if (first >= list.count || (!drawer->limit && is_minor(drawer, wait_group_list_weight(list, first))))
        return;
    draw_cost(drawer, STYLE_FAINT, wait_group_list_weight(list, first), false);
    page_printf(drawer->page, STYLE_FAINT, "in %s more", quantity_count((double)(list.count - first)).text);
    page_end_line(drawer->page);
}

void draw_phrase(struct page *page, enum style style, const char *format, ...)
{
    char phrase[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(phrase, sizeof(phrase), format, arguments);
    va_end(arguments);
    if (page_measure(page, text_of(phrase)) + 1 > page_room(page) && page->column > BODY_COLUMN)
        page_end_line(page);
    page_pad(page, MAX(page->column + 1, BODY_COLUMN));
    page_wrap(page, style, BODY_COLUMN, "%s", phrase);
}

/* A name goes to the next line rather than be cut down to a stump. */
static void draw_name(struct page *page, struct text name, size_t max_columns)
{
    if (MIN(page_measure(page, name), MAX_ROLE_COLUMNS) > page_room(page) && page->column > BODY_COLUMN) {
        page_end_line(page);
        page_pad(page, BODY_COLUMN);
    }
    page_fit(page, STYLE_STRONG, name, page->columns ? MIN(max_columns, page_room(page)) : max_columns);
}

void draw_role(const struct wait_drawer *drawer, uint32_t role, size_t threads)
{
    struct page *page = drawer->page;
    struct text name = role ? timeline_role_name(drawer->timeline, role) : text_of("a thread");
    draw_name(page, name, MAX_ROLE_COLUMNS);
    if (threads > 1)
        page_wrap(page, STYLE_PLAIN, BODY_COLUMN, " %s%s", page_sign(page, "×", "x"),
                  quantity_count((double)threads).text);
}

void draw_state(struct page *page, uint32_t state)
{
    static const char *const phrases[] = {
        [CAUSE_OTHER] = "blocked",
        [CAUSE_CPU] = "waiting for a CPU",
        [CAUSE_SLEEP] = "asleep",
        [CAUSE_LOCK] = "waiting for a lock",
        [CAUSE_CONDITION] = "waiting on a condition",
        [CAUSE_CHILD] = "waiting for a child",
        [CAUSE_DISK] = "waiting for the disk",
        [CAUSE_NETWORK] = "waiting on a socket",
        [CAUSE_PIPE] = "waiting on a pipe",
        [CAUSE_POLL] = "waiting in poll",
        [CAUSE_FAULT] = "in a page fault",
        [CAUSE_STOPPED] = "stopped",
        [STATE_RUNNING] = "running",
        [STATE_UNSEEN] = "not recorded",
    };
    enum style style = state == STATE_RUNNING ? STYLE_HOT : state == STATE_UNSEEN ? STYLE_FAINT : cause_style(state);
    draw_phrase(page, style, "%s", phrases[state]);
}

void draw_counts(const struct wait_drawer *drawer, const struct wait_group *group)
{
    struct page *page = drawer->page;
    double waits = MAX(round(group->waits), 1);
    if (drawer->timeline->has_details && waits == 1) {
        page_wrap(page, STYLE_FAINT, BODY_COLUMN, ", once");
    } else if (drawer->timeline->has_details) {
        page_printf(page, STYLE_FAINT, "%s", page_room(page) ? "," : "");
        draw_phrase(page, STYLE_FAINT, "%s%s waits, longest %s", group->estimated ? "~" : "",
                    quantity_count(waits).text, quantity_duration((double)group->longest_ns).text);
    }
    page_end_line(page);
}

void draw_subject(const struct wait_drawer *drawer, uint32_t subject)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    subject_describe(drawer->timeline->profile, subject, &name);
    drawer->page->text.failed |= name.failed;
    draw_name(drawer->page, buffer_text(&name), SIZE_MAX);
}

/* The next frame outwards that says something new: not the runtime's, a recursion, or one more without a name. */
static uint32_t next_shown(const struct sites *sites, uint32_t site, bool whole)
{
    const struct view_frame *last = site_function(sites, site);
    bool after_kernel = last->kind == FRAME_KERNEL;
    while ((site = site_caller(sites, site))) {
        const struct view_frame *frame = site_function(sites, site);
        bool nameless =
            !whole && frame->kind == FRAME_UNNAMED && site_frame(sites, site)->own && last->kind == FRAME_UNNAMED;
        if (frame != last && !nameless && (site_frame(sites, site)->own || frame->kind == FRAME_MARKER || after_kernel))
            break;
    }
    return site;
}

static void draw_frame(const struct wait_drawer *drawer, uint32_t site, struct text place, size_t columns)
{
    const struct sites *sites = &drawer->timeline->sites;
    const struct view_frame *function = site_function(sites, site);
    bool plumbing = !site_frame(sites, site)->own && function->kind != FRAME_KERNEL && function->kind != FRAME_MARKER;
    size_t place_columns = page_measure(drawer->page, place);
    if (2 * place_columns > columns)
        place_columns = 0;
    page_fit(drawer->page, plumbing ? STYLE_FAINT : frame_style(function), function->name, columns - place_columns);
    if (place_columns)
        page_fit(drawer->page, STYLE_FAINT, place, place_columns);
}

/* Whether a library's call says no more than the cause of the wait does. */
static bool is_plain_call(const struct sites *sites, uint32_t site)
{
    const struct view_frame *function = site_function(sites, site);
    const char *name = function->name.bytes;
    return !site_frame(sites, site)->own && function->kind == FRAME_USER && next_shown(sites, site, true) &&
           (string_starts_with(name, "__") || strstr(name, "pthread_") || strstr(name, "utex") ||
            strstr(name, "_lock"));
}

/* A stack being drawn. */
struct trail {
    const struct wait_drawer *drawer;
    size_t indent, lines; /* the lines that are left, this one included */
    size_t frames, own_frames;
    bool whole;     /* with every line number, and every frame that has no name */
    bool will_skip; /* after the next frame, for which room is kept */
    struct buffer place;
};

/* Adds what goes before a frame of this width. False if the stack has to end here. */
static bool make_way(struct trail *trail, size_t columns)
{
    struct page *page = trail->drawer->page;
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
    struct page *page = trail->drawer->page;
    const struct timeline *timeline = trail->drawer->timeline;
    const struct site_frame *frame = site_frame(&timeline->sites, site);
    buffer_clear(&trail->place);
    if (frame->line && (trail->whole || !trail->own_frames))
        buffer_printf(&trail->place, " (%s:%" PRIu32 ")",
                      path_base_name(profile_string(timeline->profile, frame->file)), frame->line);
    size_t name_columns = page_measure(page, site_function(&timeline->sites, site)->name);
    size_t columns = name_columns + page_measure(page, buffer_text(&trail->place));
    if (trail->will_skip && columns + MIN_NAME_COLUMNS + 2 * ARROW_COLUMNS > page_room(page)) {
        buffer_clear(&trail->place);
        columns = name_columns;
    }
    size_t reserved = is_last || trail->lines > 1 ? 0 : ARROW_COLUMNS;
    if (!make_way(trail, columns + reserved))
        return false;
    size_t room = page_room(page) - MIN(reserved, page_room(page));
    draw_frame(trail->drawer, site, buffer_text(&trail->place), reserved && !frame->own ? room / 2 : room);
    trail->frames++;
    trail->own_frames += frame->own;
    return true;
}

/* After the innermost own frame, goes straight on to `telling`, which is a caller of the site or else 0. */
static void draw_trail(const struct wait_drawer *drawer, uint32_t site, size_t lines, bool without_call,
                       uint32_t telling)
{
    struct page *page = drawer->page;
    const struct sites *sites = &drawer->timeline->sites;
    struct trail trail = {drawer, page->column, lines, .whole = lines > 2};
    if (!site)
        page_wrap(page, STYLE_FAINT, page->column, "(no stack)");
    else if (without_call && is_plain_call(sites, site))
        site = next_shown(sites, site, trail.whole);
    while (site) {
        uint32_t next = next_shown(sites, site, trail.whole);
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

void draw_site(const struct wait_drawer *drawer, uint32_t site, size_t lines, bool without_call)
{
    draw_trail(drawer, site, lines, without_call, 0);
}

void draw_site_among(const struct wait_drawer *drawer, uint32_t site, struct wait_group_list others, bool without_call)
{
    const struct sites *sites = &drawer->timeline->sites;
    uint32_t telling = site;
    for (size_t i = 0; i < others.count && !drawer->limit; i++) {
        uint32_t own = site, other = others.items[i].key.site;
        for (; own && other && own != other && site_frame(sites, own) == site_frame(sites, other);
             other = site_caller(sites, other))
            own = site_caller(sites, own);
        if (own && own != other)
            telling = MIN(telling, own);
    }
    draw_trail(drawer, site, stack_lines(drawer), without_call && !drawer->limit, telling);
}

void draw_wait_caveats(const struct wait_drawer *drawer)
{
    struct page *page = drawer->page;
    const struct profile_info *info = &drawer->timeline->profile->info;
    uint64_t samples = info->counters[COUNTER_LOST_SAMPLES], threads = info->counters[COUNTER_LOST_THREADS];
    if (!info->complete)
        WAIT_CAVEAT(page, "The end of the recording is missing: waits that look unfinished may have ended.");
    if (samples)
        WAIT_CAVEAT(page, "%s lost sample%s, with %s of waits: totals are too low.",
                    quantity_count((double)samples).text, plural(samples),
                    quantity_duration((double)info->counters[COUNTER_LOST_WAIT_NS]).text);
    if (threads)
        WAIT_CAVEAT(page, "The waits of %s thread%s were not recorded, because a table was full.",
                    quantity_count((double)threads).text, plural(threads));
}

void write_site(struct json *json, const struct timeline *timeline, uint32_t site)
{
    const struct sites *sites = &timeline->sites;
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
        json_string(json, "file", profile_string(timeline->profile, placed->file));
        json_integer(json, "line", placed->line);
    }
}

void write_thread(struct json *json, const struct profile *profile, const struct profile_thread *thread)
{
    json_integer(json, "pid", thread->pid);
    json_string(json, "process", profile_string(profile, thread->process_name));
    if (thread->tid) {
        json_integer(json, "tid", thread->tid);
        json_string(json, "thread", profile_string(profile, thread->thread_name));
    }
}
