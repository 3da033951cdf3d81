#include "base/escape.h"
#include "render/cells.h"
#include "render/diff.h"
#include "render/diff_table.h"

enum {
    FINDING_COLUMNS = 6,
    MIN_NAME_COLUMNS = 20,
};

static const char *const headings[DIFF_COLUMN_COUNT] = {"Base", "New", "Change", "", "At least", "At most"};

/* Where the page is narrow, the costs give way to the name, and then the interval. */
static void choose_widths(const struct page *page, const struct diff *diff, const struct diff_table *table,
                          size_t *widths)
{
    size_t used = FINDING_COLUMNS + 2;
    for (enum diff_column column = 0; column < DIFF_COLUMN_COUNT; column++) {
        widths[column] = strlen(headings[column]);
        VECTOR_EACH(row, &table->rows)
            widths[column] = MAX(widths[column], strlen(diff_table_cell(diff, row->change, column).text));
        used += widths[column] + 2;
    }
    if (used + MIN_NAME_COLUMNS > page_width(page) + widths[COLUMN_BASE] + widths[COLUMN_NEW] + 4 ||
        !judge_can_tell(&diff->judge)) {
        used -= widths[COLUMN_LOW] + widths[COLUMN_HIGH] + 4;
        widths[COLUMN_LOW] = widths[COLUMN_HIGH] = 0;
    }
    if (used + MIN_NAME_COLUMNS > page_width(page))
        widths[COLUMN_BASE] = widths[COLUMN_NEW] = 0;
}

static void draw_row(struct page *page, const struct diff *diff, const struct diff_row *row, const size_t *widths)
{
    const struct change *change = row->change;
    bool judged = judge_can_tell(&diff->judge);
    enum style plain = change->significant || !judged ? STYLE_PLAIN : STYLE_FAINT;
    enum style marked = !change->significant ? plain : change_growth(change) > 0 ? STYLE_HOT : STYLE_IDLE;
    page_printf(page, marked, "%-*s  ", FINDING_COLUMNS, judged ? diff_finding(change) : "?");
    for (enum diff_column column = 0; column < DIFF_COLUMN_COUNT; column++) {
        if (widths[column])
            page_printf(page, column == COLUMN_GROWTH || column == COLUMN_RELATIVE ? marked : plain, "%*s  ",
                        (int)widths[column], diff_table_cell(diff, change, column).text);
    }
    size_t room = page_room(page) - MIN(page_room(page), strlen(row->remark));
    page_fit(page, plain, row->frame->name, page->columns ? room : SIZE_MAX);
    page_printf(page, STYLE_FAINT, "%s", row->remark);
    page_end_line(page);
}

static struct error *draw_table(struct page *page, const struct diff *diff, enum function_order order, size_t limit)
{
    CLEANUP(diff_table_deinit) struct diff_table table = {0};
    TRY(diff_table_init(&table, diff, order, limit));
    if (!table.rows.count)
        return NULL;
    size_t widths[DIFF_COLUMN_COUNT];
    choose_widths(page, diff, &table, widths);

    page_end_line(page);
    page_printf(page, STYLE_STRONG, "%s", table.title);
    page_end_line(page);
    page_pad(page, FINDING_COLUMNS + 2);
    for (enum diff_column column = 0; column < DIFF_COLUMN_COUNT; column++) {
        if (widths[column])
            page_printf(page, STYLE_FAINT, "%*s  ", (int)widths[column], headings[column]);
    }
    page_printf(page, STYLE_FAINT, "Function");
    page_end_line(page);
    VECTOR_EACH(row, &table.rows)
        draw_row(page, diff, row, widths);
    if (*table.rest) {
        page_wrap(page, STYLE_FAINT, 0, "%s", table.rest);
        page_end_line(page);
    }
    return NULL;
}

static void draw_paragraph(struct page *page, enum style style, const struct buffer *words)
{
    if (!words->length)
        return;
    page_end_line(page);
    page_wrap(page, style, 0, "%s", buffer_string(words));
    page_end_line(page);
}

struct error *diff_draw(struct page *page, const struct diff *diff, size_t limit)
{
    CLEANUP(diff_words_deinit) struct diff_words words = {0};
    TRY(diff_words_init(&words, diff, escape_terminal));
    for (enum side side = 0; side < SIDE_COUNT; side++) {
        page_printf(page, STYLE_FAINT, side == SIDE_BASE ? "Base  " : "New   ");
        page_fit_line(page, STYLE_PLAIN, buffer_text(&words.sides[side]));
        page_end_line(page);
    }
    draw_paragraph(page, STYLE_STRONG, &words.headline);
    for (struct text note, notes = buffer_text(&words.notes); diff_next_note(&notes, &note);)
        CAVEAT(page, "%.*s", (int)note.length, note.bytes);
    TRY(draw_table(page, diff, SORT_BY_SELF, limit));
    TRY(draw_table(page, diff, SORT_BY_TOTAL, limit));
    draw_paragraph(page, STYLE_PLAIN, &words.method);
    draw_paragraph(page, diff_verdict(diff) >= VERDICT_UNJUDGED ? STYLE_HOT : STYLE_STRONG, &words.verdict);
    return NULL;
}
