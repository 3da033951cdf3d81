#include <stdarg.h>
#include <stdio.h>

#include "render/quantity.h"
#include "tui/screen.h"

enum {
    MIN_WIDTH = 20,
    MIN_HEIGHT = 6,
    ROWS_ABOVE = TABS_Y + 1,
    ROWS_BELOW = 1,
};

const struct screen *const screens[SCREEN_COUNT] = {
    [SCREEN_FLAME] = &flame_screen,     [SCREEN_TREE] = &tree_screen,         [SCREEN_FUNCTIONS] = &function_screen,
    [SCREEN_CALLERS] = &callers_screen, [SCREEN_SOURCE] = &source_screen,     [SCREEN_THREADS] = &threads_screen,
    [SCREEN_WAITS] = &waits_screen,     [SCREEN_SYSCALLS] = &syscalls_screen, [SCREEN_FILES] = &files_screen,
    [SCREEN_LEAKS] = &leaks_screen,     [SCREEN_INFO] = &info_screen,         [SCREEN_OUTPUT] = &output_screen,
    [SCREEN_HELP] = &help_screen,
};

struct error *explorer_create(const struct explorer_settings *settings, struct explorer **ret)
{
    TRY_ALLOC(*ret = malloc(sizeof(**ret)));
    **ret = (struct explorer){.settings = *settings, .selection = settings->selection, .screen = settings->screen};
    (*ret)->text.places[SCREEN_THREADS].is_other_form = settings->by_process;
    return NULL;
}

static void forget_screen(struct explorer *explorer)
{
    error_free(TAKE(explorer->problem));
    tree_pane_forget(&explorer->callers.callers);
    tree_pane_forget(&explorer->callers.callees);
    explorer->text.is_ready = false;
}

static void forget_tree(struct explorer *explorer)
{
    tree_pane_forget(&explorer->main);
    free(TAKE(explorer->flame.measures));
}

void explorer_forget(struct explorer *explorer)
{
    forget_screen(explorer);
    forget_tree(explorer);
    function_table_deinit(&explorer->functions.table);
    explorer->functions.is_ready = false;
    explorer->functions.rows.count = 0;
    search_forget(&explorer->search);
    view_destroy_pointer(&explorer->view);
    explorer->view = NULL;
}

void explorer_destroy(struct explorer *explorer)
{
    explorer_forget(explorer);
    buffer_deinit(&explorer->function);
    buffer_deinit(&explorer->message);
    search_deinit(&explorer->search);
    tree_pane_deinit(&explorer->main);
    vector_deinit(&explorer->flame.zoom_trail.names);
    vector_deinit(&explorer->flame.layout.boxes);
    vector_deinit(&explorer->functions.rows);
    buffer_deinit(&explorer->functions.chosen);
    tree_pane_deinit(&explorer->callers.callers);
    tree_pane_deinit(&explorer->callers.callees);
    buffer_deinit(&explorer->callers.earlier);
    page_deinit(&explorer->text.page);
    vector_deinit(&explorer->text.lines);
    vector_deinit(&explorer->text.task_ids);
    free(explorer);
}

void explorer_show(struct explorer *explorer, const struct profile *profile)
{
    explorer_forget(explorer);
    explorer->profile = profile;
}

enum screen_id explorer_screen(const struct explorer *explorer)
{
    return explorer->screen;
}

const struct selection *explorer_selection(const struct explorer *explorer)
{
    return &explorer->selection;
}

void explorer_say(struct explorer *explorer, enum style style, const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof(line), format, arguments);
    va_end(arguments);
    buffer_assign(&explorer->message, text_of(line));
    explorer->message_style = style;
}

struct error *explorer_need_samples(const struct explorer *explorer)
{
    const struct view *view = explorer->view;
    if (view->samples)
        return NULL;
    if (view->unselected_total != 0)
        return error_new("The selection leaves no samples.");
    if (view->profile->metrics.count > 1)
        return error_new("There are no samples of %s; m shows another metric.", view->metric);
    return error_new("There are no samples.");
}

struct error *explorer_need_tree(struct explorer *explorer)
{
    struct tree_pane *pane = &explorer->main;
    TRY(explorer_need_samples(explorer));
    if (pane->tree.nodes.count)
        return NULL;
    pane->is_upside_down = pane->is_brief = explorer->bottom_up;
    TRY(explorer->bottom_up ? call_tree_init_bottom_up(&pane->tree, explorer->view)
                            : call_tree_init(&pane->tree, explorer->view, ORDER_BY_TOTAL));
    tree_pane_restore(pane);
    return NULL;
}

bool explorer_has_work(const struct explorer *explorer)
{
    bool is_ready = explorer->screen <= SCREEN_TREE        ? explorer->main.tree.nodes.count
                    : explorer->screen == SCREEN_FUNCTIONS ? explorer->functions.is_ready
                    : explorer->screen == SCREEN_CALLERS   ? explorer->callers.callers.tree.nodes.count
                                                           : explorer->text.is_ready;
    return explorer->profile && !explorer->problem && !is_ready;
}

struct error *explorer_select(struct explorer *explorer)
{
    return explorer->profile && !explorer->view ? view_create(explorer->profile, &explorer->selection, &explorer->view)
                                                : NULL;
}

void explorer_advise(struct explorer *explorer)
{
    const struct view *view = explorer->view;
    if (strcmp(view->metric, METRIC_WALL) == 0 && view->waiting > view->total / 2)
        explorer_say(explorer, STYLE_WARNING, "%s of this is waiting. m shows CPU time, d drops idle threads, ? helps.",
                     quantity_share(view->waiting, view->total).text);
}

static bool shows_profile(enum screen_id screen)
{
    return screen != SCREEN_HELP && screen != SCREEN_OUTPUT;
}

static struct error *prepare(struct explorer *explorer, const struct canvas *canvas)
{
    struct error *error = explorer_select(explorer);
    if (shows_profile(explorer->screen))
        TRY(error);
    error_free(error);
    if (explorer->view)
        TRY(search_apply(&explorer->search, explorer->view));
    else if (shows_profile(explorer->screen))
        return error_new("%s", explorer->settings.live ? buffer_string(&explorer->settings.live->waiting) : "");
    return screens[explorer->screen]->prepare(explorer, canvas);
}

static void draw_notice(struct canvas *canvas, int x, int y, const char *notice)
{
    struct page *page = canvas_begin(canvas);
    page->columns -= (size_t)(2 * x);
    page_wrap(page, STYLE_PLAIN, 0, "%s", notice);
    for (const char *line = buffer_string(&page->text); *line;) {
        size_t length = strcspn(line, "\n");
        canvas_put(canvas, x, y++, STYLE_WARNING, (struct text){line, length});
        line += length + (line[length] == '\n');
    }
}

void explorer_draw(struct explorer *explorer, struct canvas *canvas)
{
    if (!explorer->problem)
        explorer->problem = prepare(explorer, canvas);
    explorer->is_cramped = canvas->width < MIN_WIDTH || canvas->height < MIN_HEIGHT;
    if (explorer->is_cramped) {
        draw_notice(canvas, 0, 0, "Too small; q quits.");
        return;
    }
    struct area body = {ROWS_ABOVE, canvas->height - ROWS_ABOVE - ROWS_BELOW};
    if (explorer->problem)
        draw_notice(canvas, 2, body.top + 1, explorer->problem->message);
    else
        screens[explorer->screen]->draw(explorer, canvas, body);
    draw_chrome(explorer, canvas);
}

bool explorer_offers(const struct explorer *explorer, enum screen_id screen)
{
    const struct live_display *live = explorer->settings.live;
    if (screen == SCREEN_SYSCALLS || screen == SCREEN_FILES)
        return live || (explorer->profile && explorer->profile->info.has_syscalls);
    if (screen == SCREEN_LEAKS)
        return explorer->profile && explorer->profile->info.has_blocks;
    return screen != SCREEN_OUTPUT || (live && live->has_output);
}

void explorer_open(struct explorer *explorer, enum screen_id screen)
{
    const struct screen *left = screens[explorer->screen];
    const struct view_frame *frame = left->selected && !explorer->problem ? left->selected(explorer) : NULL;
    if (frame && frame_is_function(frame) && !text_equal(frame->name, buffer_text(&explorer->function))) {
        buffer_assign(&explorer->function, frame->name);
        tree_pane_deinit(&explorer->callers.callers);
        tree_pane_deinit(&explorer->callers.callees);
        explorer->callers.in_callees = false;
        explorer->text.places[SCREEN_SOURCE] = (struct text_place){0};
    }
    if (screen != SCREEN_CALLERS || explorer->screen != SCREEN_CALLERS)
        buffer_clear(&explorer->callers.earlier);
    if (explorer->screen != SCREEN_HELP)
        explorer->previous_screen = explorer->screen;
    if (explorer->screen <= SCREEN_FUNCTIONS)
        explorer->origin = explorer->screen;
    explorer->screen = screen;
    forget_screen(explorer);
}

void explorer_turn_over(struct explorer *explorer)
{
    explorer->bottom_up = !explorer->bottom_up;
    forget_screen(explorer);
    forget_tree(explorer);
    tree_pane_deinit(&explorer->main);
    explorer->flame.zoom_trail.names.count = 0;
}
