#include "render/wait_words.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#define MIN_ROW_SHARE 0.02

enum {
    MAX_ROLE_COLUMNS = 32,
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

void draw_left_out(struct page *page, size_t count, size_t limit)
{
    if (count <= limit)
        return;
    page_printf(page, STYLE_FAINT, "and %s more; --limit 0 shows all", quantity_count((double)(count - limit)).text);
    page_end_line(page);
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

const char *thread_state_phrase(uint32_t state)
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
    return phrases[state];
}

void draw_state(struct page *page, uint32_t state)
{
    enum style style = state == STATE_RUNNING ? STYLE_HOT : state == STATE_UNSEEN ? STYLE_FAINT : cause_style(state);
    draw_phrase(page, style, "%s", thread_state_phrase(state));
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

void write_thread(struct json *json, const struct profile *profile, const struct profile_thread *thread)
{
    json_integer(json, "pid", thread->pid);
    json_string(json, "process", profile_string(profile, thread->process_name));
    if (thread->tid) {
        json_integer(json, "tid", thread->tid);
        json_string(json, "thread", profile_string(profile, thread->thread_name));
    }
}

void draw_site(const struct wait_drawer *drawer, uint32_t site, size_t lines, bool without_call)
{
    site_draw(drawer->page, &drawer->timeline->sites, site, lines, without_call, 0);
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
    site_draw(drawer->page, sites, site, stack_lines(drawer), without_call && !drawer->limit, telling);
}
