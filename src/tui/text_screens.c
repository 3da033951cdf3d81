/* The screens that page through what another command prints. */
#include <stdio.h>

#include "analysis/summary.h"
#include "render/annotation.h"
#include "render/breakdown.h"
#include "render/heap_tables.h"
#include "render/info.h"
#include "render/tallies.h"
#include "render/waits.h"
#include "tui/screen.h"

enum {
    LEAST_PAGE_COLUMNS = 40,
    SIDEWAYS_COLUMNS = 8,
    MAX_ROWS = 2000, /* of a table */
    TAB_COLUMNS = 8,
};

static struct text_place *place_of(struct explorer *explorer)
{
    return &explorer->text.places[explorer->screen];
}

static struct selection without_metric(const struct explorer *explorer)
{
    struct selection selection = explorer->selection;
    selection.metric = NULL;
    return selection;
}

static struct error *write_source(struct explorer *explorer, struct page *page)
{
    const struct view_frame *function;
    TRY(explorer_need_function(explorer, &function));
    if (function->kind == FRAME_WAIT || function->kind == FRAME_MARKER)
        return error_new("%s has no code. Choose a function first, or one of its callers.", function->name.bytes);
    struct annotation_request request = explorer->settings.annotation;
    request.function = function->name.bytes;
    request.selection = &explorer->selection;
    struct annotation_options options = {.all = place_of(explorer)->is_other_form};
    CLEANUP(annotation_destroy_pointer) struct annotation *annotation = NULL;
    TRY(annotation_create(explorer->view, &request, &annotation));
    for (size_t body = 0; body < annotation->bodies.count; body++) {
        if (annotation_shows_body(annotation, &options, body))
            TRY(annotation_disassemble(annotation, &annotation->bodies.items[body]));
    }
    return annotation_draw(page, annotation, &options);
}

/* Beside CPU time, it shows the waits if there are any. */
static struct error *write_threads(struct explorer *explorer, struct page *page)
{
    struct selection selection = explorer->profile->info.has_waits ? without_metric(explorer) : explorer->selection;
    selection.thread = explorer->settings.selection.thread;
    selection.process = explorer->settings.selection.process;
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    CLEANUP(task_table_deinit) struct task_table table = {0};
    if (explorer->profile->threads.count == 1)
        return error_new("There are no threads to show.");
    TRY(view_create(explorer->profile, &selection, &view));
    TRY(task_table_init(&table, view, !place_of(explorer)->is_other_form));
    breakdown_draw_tasks(page, view, &table, MAX_ROWS);
    explorer->text.task_ids.count = 0;
    for (size_t row = 0; row < MIN(table.tasks.count, MAX_ROWS); row++) {
        const struct profile_thread *task = &table.tasks.items[row].task;
        TRY_ALLOC(VECTOR_PUSH(&explorer->text.task_ids, table.by_thread ? task->tid : task->pid));
    }
    return NULL;
}

static struct error *write_waits(struct explorer *explorer, struct page *page)
{
    struct selection selection = without_metric(explorer);
    CLEANUP(wait_analysis_deinit) struct wait_analysis analysis = {0};
    TRY(wait_analysis_init(&analysis, explorer->profile, &selection, NULL));
    waits_draw(page, &analysis,
               &(struct waits_options){explorer->settings.source, place_of(explorer)->is_other_form ? MAX_ROWS : 0});
    return NULL;
}

static struct error *write_tallies(struct explorer *explorer, struct page *page)
{
    if (explorer->settings.live && !explorer->profile->info.has_syscalls)
        return error_new("%s", buffer_string(&explorer->settings.live->waiting));
    struct selection selection = without_metric(explorer);
    struct tally_query query = {explorer->screen == SCREEN_FILES ? TOPIC_FILES : TOPIC_SYSCALLS,
                                place_of(explorer)->is_other_form ? SPLIT_BY_PROCESS : SPLIT_NONE};
    CLEANUP(tally_table_deinit) struct tally_table table = {0};
    TRY(tally_table_init(&table, explorer->profile, &selection, query));
    tallies_draw(page, &table, query.split ? 0 : MAX_ROWS);
    return NULL;
}

static struct error *write_leaks(struct explorer *explorer, struct page *page)
{
    struct selection selection = without_metric(explorer);
    CLEANUP(sited_heap_deinit) struct sited_heap heap = {0};
    CLEANUP(leak_table_deinit) struct leak_table table = {0};
    TRY(sited_heap_init(&heap, explorer->profile, &selection));
    TRY(leak_table_init(&table, &heap));
    leaks_draw(page, &table, place_of(explorer)->is_other_form ? MAX_ROWS : 0);
    return NULL;
}

static struct error *write_info(struct explorer *explorer, struct page *page)
{
    CLEANUP(summary_deinit) struct summary summary = {0};
    CLEANUP(name_gaps_deinit) struct name_gaps gaps = {0};
    TRY(summary_init(&summary, explorer->profile));
    TRY(name_gaps_of_summary(&gaps, &summary));
    info_draw(page, &summary, &gaps, NULL);
    return NULL;
}

static bool moves_cursor(char byte)
{
    return byte == '\t' || byte == '\r' || byte == '\n';
}

/* A carriage return begins its line again, as a progress meter intends. Other controls are spelt out. */
static struct error *write_output(struct explorer *explorer, struct page *page)
{
    struct text rest = buffer_text(&explorer->settings.live->output);
    if (!rest.length)
        page_printf(page, STYLE_FAINT, "The command has written nothing.");
    for (size_t line_start = 0; rest.length;) {
        size_t length = 0;
        while (length < rest.length && !moves_cursor(rest.bytes[length]))
            length++;
        page_fit(page, STYLE_PLAIN, (struct text){rest.bytes, length}, SIZE_MAX);
        rest = text_after(rest, length);
        if (text_starts_with(rest, "\t")) {
            page_pad(page, (page->column / TAB_COLUMNS + 1) * TAB_COLUMNS);
        } else if (text_starts_with(rest, "\n")) {
            page_end_line(page);
            line_start = page->text.length;
        } else if (rest.length > 1 && rest.bytes[1] != '\n') {
            page->text.length = line_start;
            page->column = 0;
        }
        rest = text_after(rest, rest.length > 0);
    }
    return NULL;
}

static struct error *write_help(struct explorer *explorer, struct page *page)
{
    draw_help(page, explorer);
    return NULL;
}

static struct error *prepare(struct explorer *explorer, const struct canvas *canvas)
{
    static struct error *(*const writers[SCREEN_COUNT])(struct explorer *, struct page *) = {
        [SCREEN_SOURCE] = write_source,    [SCREEN_THREADS] = write_threads, [SCREEN_WAITS] = write_waits,
        [SCREEN_SYSCALLS] = write_tallies, [SCREEN_FILES] = write_tallies,   [SCREEN_LEAKS] = write_leaks,
        [SCREEN_INFO] = write_info,        [SCREEN_OUTPUT] = write_output,   [SCREEN_HELP] = write_help,
    };
    struct text_state *state = &explorer->text;
    size_t columns = (size_t)MAX(canvas->width, LEAST_PAGE_COLUMNS);
    if (state->is_ready && state->page.columns == columns && explorer->screen != SCREEN_OUTPUT)
        return NULL;
    state->lines.count = 0;
    page_deinit(&state->page);
    state->page = (struct page){.columns = columns, .colour = true, .unicode = canvas->unicode};
    TRY(writers[explorer->screen](explorer, &state->page));
    TRY_ALLOC(!state->page.text.failed);
    for (struct text rest = buffer_text(&state->page.text); rest.length;) {
        const char *end = memchr(rest.bytes, '\n', rest.length);
        struct text line = {rest.bytes, end ? (size_t)(end - rest.bytes) : rest.length};
        rest = text_after(rest, line.length + (end != NULL));
        bool repeats_title = explorer->screen == SCREEN_WAITS && line.bytes == state->page.text.bytes;
        TRY_ALLOC(repeats_title || VECTOR_PUSH(&state->lines, line));
    }
    state->is_ready = true;
    return NULL;
}

static bool line_matches(const struct explorer *explorer, size_t row)
{
    if (!explorer->search.pattern)
        return false;
    CLEANUP(buffer_deinit) struct buffer plain = {0};
    for (struct text line = explorer->text.lines.items[row]; line.length;) {
        struct text run = line_take_run(&line, &(enum style){0});
        buffer_append(&plain, run.bytes, run.length);
    }
    return pattern_matches(explorer->search.pattern, buffer_text(&plain));
}

/* Row 0 of the scroll is line `first`. */
static void draw_lines(struct explorer *explorer, struct canvas *canvas, size_t first)
{
    const struct text_place *place = place_of(explorer);
    for (size_t row = place->scroll.top; row < scroll_end(&place->scroll); row++) {
        int y = scroll_y(&place->scroll, row);
        int end = canvas_put(canvas, -place->left, y, STYLE_PLAIN, explorer->text.lines.items[first + row]);
        if (line_matches(explorer, first + row))
            canvas_paint(canvas, 0, end, y, LOOK_MATCH);
    }
}

static void draw(struct explorer *explorer, struct canvas *canvas, struct area area)
{
    struct scroll *scroll = &place_of(explorer)->scroll;
    size_t count = explorer->text.lines.count;
    bool follows_end = explorer->screen == SCREEN_OUTPUT && scroll_end(scroll) == scroll->count;
    bool overflows = count > (size_t)area.height;
    area.height -= overflows;
    if (follows_end)
        scroll->cursor = count;
    scroll_fit(scroll, count, area);
    draw_lines(explorer, canvas, 0);
    if (overflows) {
        struct page *page = canvas_begin(canvas);
        page_printf(page, STYLE_FAINT, "lines %zu-%zu of %zu", scroll->top + 1, scroll_end(scroll), count);
        canvas_put_line(canvas, canvas->width - (int)page->column, area.top + area.height, STYLE_PLAIN);
    }
}

static void find_line(struct explorer *explorer, size_t first, bool backwards)
{
    struct scroll *scroll = &place_of(explorer)->scroll;
    for (size_t step = 1; step <= scroll->count; step++) {
        size_t row = (scroll->cursor + (backwards ? scroll->count - step : step)) % scroll->count;
        if (first + row < explorer->text.lines.count && line_matches(explorer, first + row)) {
            scroll->top = scroll->cursor = row;
            return;
        }
    }
}

static void switch_form(struct explorer *explorer)
{
    *place_of(explorer) = (struct text_place){.is_other_form = !place_of(explorer)->is_other_form};
    explorer->text.is_ready = false;
}

static void press(struct explorer *explorer, struct key key)
{
    struct text_place *place = place_of(explorer);
    if (key.code == KEY_ENTER || key.code == 's')
        switch_form(explorer);
    else if (key.code == KEY_LEFT || key.code == KEY_RIGHT)
        place->left = MAX(place->left + (key.code == KEY_LEFT ? -SIDEWAYS_COLUMNS : SIDEWAYS_COLUMNS), 0);
    else if (key.code == 'n' || key.code == 'N')
        find_line(explorer, 0, key.code == 'N');
    else
        scroll_press_text(&place->scroll, key);
}

static void draw_threads(struct explorer *explorer, struct canvas *canvas, struct area area)
{
    struct scroll *scroll = &place_of(explorer)->scroll;
    canvas_put(canvas, 0, area.top, STYLE_PLAIN, explorer->text.lines.items[0]);
    scroll_fit(scroll, explorer->text.lines.count - 1, (struct area){area.top + 1, area.height - 1});
    draw_lines(explorer, canvas, 1);
    if (scroll->count)
        canvas_paint(canvas, 0, canvas->width, scroll_y(scroll, scroll->cursor), LOOK_SELECTED);
}

static void keep_to_task(struct explorer *explorer, uint32_t id, bool is_process)
{
    explorer_forget(explorer);
    snprintf(explorer->task_id, sizeof(explorer->task_id), "%u", id);
    explorer->selection.process = is_process ? explorer->task_id : explorer->settings.selection.process;
    explorer->selection.thread = is_process ? explorer->settings.selection.thread : explorer->task_id;
    explorer_open(explorer, explorer->settings.screen == SCREEN_FLAME ? SCREEN_FLAME : SCREEN_FUNCTIONS);
    explorer_say(explorer, STYLE_PLAIN, "Only %s %u; Esc shows all again.", is_process ? "process" : "thread", id);
}

static void press_in_threads(struct explorer *explorer, struct key key)
{
    struct text_place *place = place_of(explorer);
    if (key.code == 's')
        switch_form(explorer);
    else if (key.code == 'n' || key.code == 'N')
        find_line(explorer, 1, key.code == 'N');
    else if (scroll_is_chosen(&place->scroll, key) && place->scroll.cursor < explorer->text.task_ids.count)
        keep_to_task(explorer, explorer->text.task_ids.items[place->scroll.cursor], place->is_other_form);
    else
        scroll_press(&place->scroll, key);
}

const struct screen source_screen = {'5', "Source", "Enter all lines\tc callers\t", prepare, draw, press};
const struct screen threads_screen = {'6',     "Threads",    "Enter only this\ts processes\t",
                                      prepare, draw_threads, press_in_threads};
const struct screen waits_screen = {'7', "Waits", "Enter at length\t", prepare, draw, press};
const struct screen syscalls_screen = {'8', "Syscalls", "s by process\t", prepare, draw, press};
const struct screen files_screen = {'9', "Files", "s by process\t", prepare, draw, press};
const struct screen leaks_screen = {'L', "Leaks", "Enter at length\t", prepare, draw, press};
const struct screen info_screen = {'0', "Info", "", prepare, draw, press};
const struct screen output_screen = {'o', "Output", "", prepare, draw, press};
const struct screen help_screen = {'?', "Help", "Esc back\t", prepare, draw, press};
