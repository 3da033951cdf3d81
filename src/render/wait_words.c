#include "render/wait_words.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#define MIN_ROW_SHARE 0.02

enum {
    ARROW_COLUMNS = 3,
    MAX_ROLE_COLUMNS = 32,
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
    if (first >= list.count)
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

void draw_role(const struct wait_drawer *drawer, uint32_t role, size_t threads)
{
    struct page *page = drawer->page;
    struct text name = role ? timeline_role_name(drawer->timeline, role) : text_of("a thread");
    page_fit(page, STYLE_STRONG, name, MIN(MAX_ROLE_COLUMNS, page_room(page)));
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
    page_fit_line(drawer->page, STYLE_STRONG, buffer_text(&name));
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

static bool only_locks(const struct sites *sites, uint32_t site)
{
    const struct view_frame *function = site_function(sites, site);
    return !site_frame(sites, site)->own && function->kind == FRAME_USER && strstr(function->name.bytes, "lock") &&
           !strstr(function->name.bytes, "clock") && next_shown(sites, site, true);
}

void draw_site(const struct wait_drawer *drawer, uint32_t site, size_t lines, bool without_locking)
{
    struct page *page = drawer->page;
    const struct sites *sites = &drawer->timeline->sites;
    CLEANUP(buffer_deinit) struct buffer place = {0};
    size_t indent = page->column, placed = 0;
    bool whole = lines > 1;
    if (!site)
        page_wrap(page, STYLE_FAINT, indent, "(no stack)");
    else if (without_locking && only_locks(sites, site))
        site = next_shown(sites, site, whole);
    for (size_t count = 0; site; site = next_shown(sites, site, whole), count++) {
        const struct site_frame *frame = site_frame(sites, site);
        buffer_clear(&place);
        if (frame->line && (whole || !placed++))
            buffer_printf(&place, " (%s:%" PRIu32 ")",
                          path_base_name(profile_string(drawer->timeline->profile, frame->file)), frame->line);
        size_t wanted = page_measure(page, site_function(sites, site)->name) + page_measure(page, buffer_text(&place));
        size_t reserved = next_shown(sites, site, whole) && lines == 1 ? ARROW_COLUMNS : 0;
        if (count && (ARROW_COLUMNS + wanted + reserved > page_room(page) || count == MAX_SITE_FRAMES)) {
            if (lines > 1 && count < MAX_SITE_FRAMES) {
                lines--;
                page_end_line(page);
                page_pad(page, indent);
            } else if (count > 1 || page_room(page) < 24) {
                page_printf(page, STYLE_FAINT, "%s", page_room(page) >= 3 ? page_sign(page, " …", " ..") : "");
                break;
            }
        }
        if (count)
            page_printf(page, STYLE_FAINT, "%s", page_sign(page, " ← ", " < "));
        size_t room = page_room(page) - MIN(reserved, page_room(page));
        draw_frame(drawer, site, buffer_text(&place), reserved && !count && !frame->own ? room / 2 : room);
    }
    page->text.failed |= place.failed;
    page_end_line(page);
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
