#include <ctype.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "render/diff.h"
#include "render/diff_table.h"

enum {
    MAX_NAME_BYTES = 200 /* a comment on a pull request may hold 65,536 characters */
};

/*
 * Backticks cannot hold every name, least of all in a table, so an awkward one is an element whose punctuation is
 * spelt as references.
 */
void markdown_append_code(struct buffer *markdown, struct text name)
{
    size_t length = MIN(name.length, MAX_NAME_BYTES);
    while (length && length < name.length && ((uint8_t)name.bytes[length] & 0xc0) == 0x80)
        length--;
    CLEANUP(buffer_deinit) struct buffer shown = {0};
    escape_terminal(&shown, (struct text){name.bytes, length});
    buffer_printf(&shown, "%s", length < name.length ? "..." : "");
    markdown->failed |= shown.failed;
    if (shown.length && !strpbrk(shown.bytes, "`|\\<")) {
        buffer_printf(markdown, "`%s`", shown.bytes);
        return;
    }
    buffer_printf(markdown, "<code>");
    for (const char *byte = buffer_string(&shown); *byte; byte++)
        buffer_printf(markdown, ispunct((uint8_t)*byte) ? "&#%d;" : "%c", *byte);
    buffer_printf(markdown, "</code>");
}

static void append_row(struct buffer *markdown, const struct diff *diff, const struct diff_row *row)
{
    const struct change *change = row->change;
    struct quantity cells[DIFF_COLUMN_COUNT];
    for (enum diff_column column = 0; column < DIFF_COLUMN_COUNT; column++)
        cells[column] = diff_table_cell(diff, change, column);
    const char *strong = change->significant ? "**" : "";
    buffer_printf(markdown, "| %s%s%s | ", strong, diff_finding(change), strong);
    markdown_append_code(markdown, row->frame->name);
    buffer_printf(markdown, "%s | %s | %s | %s%s%s (%s) | %s to %s |\n", row->remark, cells[COLUMN_BASE].text,
                  cells[COLUMN_NEW].text, strong, cells[COLUMN_GROWTH].text, strong, cells[COLUMN_RELATIVE].text,
                  cells[COLUMN_LOW].text, cells[COLUMN_HIGH].text);
}

/* A table that has nothing beyond noise is folded away. */
static struct error *append_table(struct buffer *markdown, const struct diff *diff, enum function_order order,
                                  size_t limit)
{
    CLEANUP(diff_table_deinit) struct diff_table table = {0};
    TRY(diff_table_init(&table, diff, order, limit));
    if (!table.rows.count)
        return NULL;
    bool folded = judge_can_tell(&diff->judge) && !table.rows.items[0].change->significant;
    buffer_printf(markdown, folded ? "\n<details><summary>%s: all within noise</summary>\n" : "\n#### %s\n",
                  table.title);
    buffer_printf(markdown, "\n| | Function | Base | New | Change | Interval |\n|---|---|--:|--:|--:|--:|\n");
    VECTOR_EACH(row, &table.rows)
        append_row(markdown, diff, row);
    if (*table.rest)
        buffer_printf(markdown, "\n%s\n", table.rest);
    buffer_printf(markdown, "%s", folded ? "\n</details>\n" : "");
    return NULL;
}

struct error *diff_write_markdown(struct buffer *markdown, const struct diff *diff, size_t limit)
{
    CLEANUP(diff_words_deinit) struct diff_words words = {0};
    TRY(diff_words_init(&words, diff, markdown_append_code));
    buffer_printf(markdown, "### Profile comparison\n\n");
    if (words.verdict.length)
        buffer_printf(markdown, "**%s**\n\n", buffer_string(&words.verdict));
    buffer_printf(markdown, "%s\n\n- Base: %s\n- New: %s\n", buffer_string(&words.headline),
                  buffer_string(&words.sides[SIDE_BASE]), buffer_string(&words.sides[SIDE_NEW]));
    for (struct text note, notes = buffer_text(&words.notes); diff_next_note(&notes, &note);)
        buffer_printf(markdown, "\n> %.*s\n", (int)note.length, note.bytes);
    TRY(append_table(markdown, diff, SORT_BY_SELF, limit));
    TRY(append_table(markdown, diff, SORT_BY_TOTAL, limit));
    buffer_printf(markdown, "\n%s\n", buffer_string(&words.method));
    return NULL;
}
