#include "render/cells.h"
#include "tui/screen.h"

/* Fewer are usual, and no reason for alarm. */
#define NOTABLE_TRUNCATION 0.001

enum {
    LEAST_TITLE_COLUMNS = 12,
};

static void draw_doubts(struct page *page, const struct view *view)
{
    const struct profile_info *info = &view->profile->info;
    const uint64_t *counters = info->counters;
    double walked = (double)(view->samples - view->stackless_samples);
    uint64_t lost = counters[view->selected_blocks ? COUNTER_LOST_BLOCKS : COUNTER_LOST_SAMPLES];
    if (lost)
        page_printf(page, STYLE_WARNING, "  %s lost", quantity_count((double)lost).text);
    else if (view->selected_blocks && counters[COUNTER_UNHOOKED_PROGRAMS])
        page_printf(page, STYLE_WARNING, "  programs missing");
    else if (counters[COUNTER_LOST_EVENTS] || counters[COUNTER_LOST_THREADS] || counters[COUNTER_LOST_TALLIES])
        page_printf(page, STYLE_WARNING, "  events lost");
    if ((double)view->truncated_samples > NOTABLE_TRUNCATION * walked)
        page_printf(page, STYLE_WARNING, "  %s truncated",
                    quantity_share((double)view->truncated_samples, walked).text);
    if (counters[COUNTER_THROTTLES])
        page_printf(page, STYLE_WARNING, "  throttled");
    if (!info->complete)
        page_printf(page, STYLE_WARNING, "  cut off");
    if (info->user_only)
        page_printf(page, STYLE_WARNING, "  kernel not sampled");
}

static void draw_facts(struct page *page, const struct view *view)
{
    page_printf(page, STYLE_PLAIN, "  %s%s ", quantity_of(view->total, view->unit).text,
                view->unit == UNIT_COUNT ? "" : " of");
    page_fit(page, STYLE_STRONG, text_of(view->metric), MAX_METRIC_COLUMNS);
    if (view->total != view->unselected_total)
        page_printf(page, STYLE_PLAIN, " (%s)", quantity_share(view->total, view->unselected_total).text);
    draw_doubts(page, view);
}

static void draw_choices(struct page *page, const struct explorer *explorer)
{
    const struct selection *selection = &explorer->selection;
    if (selection->thread || selection->process)
        page_printf(page, STYLE_KERNEL, "  %s %.20s", selection->thread ? "thread" : "process",
                    selection->thread ? selection->thread : selection->process);
    page_printf(page, STYLE_KERNEL, "%s%s%s%s%s%s",
                explorer->bottom_up && explorer->screen <= SCREEN_TREE ? "  bottom-up" : "",
                selection->user ? "  no kernel" : "", selection->no_inline ? "  no inlined" : "",
                selection->native ? "  native" : "", selection->threads ? "  by thread" : "",
                selection->no_idle ? "  no idle" : "");
}

/* The target's name gives way to the rest, and the rest to the state of a recording. */
static void draw_title(const struct explorer *explorer, struct canvas *canvas)
{
    const struct profile *profile = explorer->profile;
    const struct live_display *live = explorer->settings.live;
    struct text title = profile && profile->info.target ? profile->strings.items[profile->info.target]
                                                        : text_of(explorer->settings.source);
    struct page *page = canvas_begin(canvas);
    size_t state_columns = live ? page_measure(page, buffer_text(&live->state)) + 2 : 0;
    if (explorer->view)
        draw_facts(page, explorer->view);
    draw_choices(page, explorer);
    size_t room = MAX(page_room(page) - MIN(page_room(page), state_columns), LEAST_TITLE_COLUMNS);
    size_t columns = MIN(page_measure(page, title), room);
    canvas_put_line(canvas, (int)columns, 0, STYLE_PLAIN);
    page_cut(canvas_begin(canvas), STYLE_STRONG, title, columns);
    canvas_put_line(canvas, 0, 0, STYLE_PLAIN);
    if (live) {
        int x = canvas->width - (int)state_columns;
        page_printf(canvas_begin(canvas), STYLE_PLAIN, "  %s", buffer_string(&live->state));
        canvas_put_line(canvas, x, 0, STYLE_PLAIN);
        if (live->is_paused)
            canvas_paint(canvas, x + 2, canvas->width, 0, LOOK_SELECTED);
    }
}

static int put_words(struct canvas *canvas, int x, int y, unsigned look, const char *words, size_t length)
{
    page_printf(canvas_begin(canvas), STYLE_PLAIN, "%.*s", (int)length, words);
    return canvas_put_line(canvas, x, y, look);
}

static bool has_tab(const struct explorer *explorer, enum screen_id screen)
{
    return screen == explorer->screen || (screen < SCREEN_OUTPUT && explorer_offers(explorer, screen));
}

/* Only the first `named` tabs, and the chosen one, have a name beside their key. */
static size_t tab_name_length(const struct explorer *explorer, enum screen_id screen, size_t named)
{
    return screen == explorer->screen || screen < named ? strlen(screens[screen]->name) : 0;
}

static size_t tabs_width(const struct explorer *explorer, size_t named, size_t padding)
{
    size_t width = 0;
    for (enum screen_id screen = 0; screen < SCREEN_COUNT; screen++)
        width += has_tab(explorer, screen) ? padding + tab_name_length(explorer, screen, named) : 0;
    return width;
}

/* Where they do not fit, the tabs lose their padding, and then their names, from the right. */
static void draw_tabs(struct explorer *explorer, struct canvas *canvas)
{
    size_t named = SCREEN_COUNT, padding = 4, width = (size_t)canvas->width;
    while (padding > 2 && tabs_width(explorer, named, padding) > width)
        padding--;
    while (named && tabs_width(explorer, named, padding) > width + 1)
        named--;
    int x = 0;
    for (enum screen_id screen = 0; screen < SCREEN_COUNT; screen++) {
        explorer->tab_ends[screen] = 0;
        if (!has_tab(explorer, screen))
            continue;
        int start = x;
        x = put_words(canvas, x + (padding > 3), TABS_Y, LOOK_KEY, &screens[screen]->key, 1) + (padding > 2);
        x = put_words(canvas, x, TABS_Y, STYLE_PLAIN, screens[screen]->name, tab_name_length(explorer, screen, named)) +
            1;
        if (screen == explorer->screen)
            canvas_paint(canvas, start, x - (padding < 4), TABS_Y, LOOK_TAB);
        explorer->tab_ends[screen] = x;
    }
}

/* As many as end by `limit`. */
static int draw_hints(struct canvas *canvas, int x, int limit, const char *hints)
{
    for (const char *end; (end = strchr(hints, '\t')) && x + (end - hints) <= limit; hints = end + 1) {
        size_t key_length = strcspn(hints, " ");
        x = put_words(canvas, x, canvas->height - 1, LOOK_KEY, hints, key_length);
        x = put_words(canvas, x, canvas->height - 1, STYLE_FAINT, hints + key_length,
                      (size_t)(end - hints) - key_length) +
            2;
    }
    return x;
}

static int draw_search(const struct explorer *explorer, struct canvas *canvas)
{
    const struct search *search = &explorer->search;
    struct page *page = canvas_begin(canvas);
    page_printf(page, STYLE_STRONG, "/");
    page_fit(page, STYLE_STRONG, buffer_text(&search->text), (size_t)canvas->width / 2);
    int cursor = (int)page->column;
    if (search->mistake) {
        const char *cause = strstr(search->mistake->message, "expression: ");
        page_printf(page, STYLE_WARNING, "  %s", cause ? strchr(cause, ' ') + 1 : search->mistake->message);
    } else if (search->matches && search->frame_count) {
        const struct view *view = explorer->view;
        page_printf(page, STYLE_STRONG, "  %s", quantity_share(search->cost, view->total).text);
        page_printf(page, STYLE_PLAIN, " (%s) in %s function%s", quantity_of(search->cost, view->unit).text,
                    quantity_count((double)search->frame_count).text, plural(search->frame_count));
    } else if (search->matches) {
        page_printf(page, STYLE_WARNING, "  no function matches");
    }
    int end = canvas_put_line(canvas, 0, canvas->height - 1, STYLE_PLAIN);
    if (search->is_typing)
        canvas_paint(canvas, cursor, cursor + 1, canvas->height - 1, LOOK_SELECTED);
    return end + 2;
}

static void draw_last_line(const struct explorer *explorer, struct canvas *canvas)
{
    static const char always[] = "? help\tq quit\t";
    struct page *page = canvas_begin(canvas);
    page_pad(page, page_width(page));
    canvas_put_line(canvas, 0, canvas->height - 1, STYLE_PLAIN);
    if (explorer->message.length) {
        page_fit_line(canvas_begin(canvas), explorer->message_style, buffer_text(&explorer->message));
        canvas_put_line(canvas, 0, canvas->height - 1, STYLE_PLAIN);
    } else if (explorer->search.is_typing || explorer->search.text.length) {
        draw_hints(canvas, draw_search(explorer, canvas), canvas->width,
                   explorer->search.is_typing ? "Enter keep\tEsc drop\t" : "n next\tEsc clear\t");
    } else if (explorer->screen == SCREEN_HELP) {
        draw_hints(canvas, 0, canvas->width, help_screen.hints);
    } else {
        const struct live_display *live = explorer->settings.live;
        int right = canvas->width - (int)strlen(always), limit = right - 2;
        int x = draw_hints(canvas, 0, limit, screens[explorer->screen]->hints);
        x = draw_hints(canvas, x, limit, live && live->output.length ? "o output\t" : "");
        x = draw_hints(canvas, x, limit, live ? "p pause\tw save\t" : "");
        draw_hints(canvas, x, limit, "/ search\tm metric\t");
        draw_hints(canvas, right, canvas->width, always);
    }
}

void draw_chrome(struct explorer *explorer, struct canvas *canvas)
{
    draw_title(explorer, canvas);
    draw_tabs(explorer, canvas);
    draw_last_line(explorer, canvas);
}

void draw_frame_details(struct canvas *canvas, int y, const struct view *view, const struct view_frame *frame,
                        double total, const double *self)
{
    struct page *page = canvas_begin(canvas);
    const char *rule = page_sign(page, "─", "-");
    page_printf(page, STYLE_FAINT, "%s ", rule);
    page_printf(page, STYLE_STRONG, "%s", quantity_share(total, view->total).text);
    page_printf(page, STYLE_PLAIN, " %s  ", quantity_of(total, view->unit).text);
    if (self && *self != 0)
        page_printf(page, STYLE_PLAIN, "self %s  ", quantity_share(*self, view->total).text);
    page_fit_line(page, frame && frame_style(frame) != STYLE_PLAIN ? frame_style(frame) : STYLE_STRONG,
                  frame ? frame->name : text_of("all"));
    if (frame && frame->inlined)
        page_printf(page, STYLE_FAINT, " (inlined)");
    if (frame && *frame->binary) {
        page_printf(page, STYLE_FAINT, "  ");
        page_cut(page, STYLE_FAINT, text_of(path_base_name(frame->binary)), page_room(page));
    }
    for (const char *sign = " "; page_room(page); sign = rule)
        page_printf(page, STYLE_FAINT, "%s", sign);
    canvas_put_line(canvas, 0, y, STYLE_PLAIN);
}
