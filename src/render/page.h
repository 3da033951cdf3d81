/* Text for a terminal or a plain file. Whatever is added is escaped, so names from a profile may be passed as they are.
 */
#pragma once

#include "base/buffer.h"

enum style {
    STYLE_PLAIN,
    STYLE_STRONG,
    STYLE_FAINT,
    STYLE_HOT,
    STYLE_WARNING,
    STYLE_KERNEL,
    STYLE_CONTENDED, /* these three are for waits: see cause_colours.h */
    STYLE_TRANSFER,
    STYLE_IDLE,
    STYLE_COUNT
};

/* What stands between "\033[" and "m" before text of that style. After it comes the code of STYLE_PLAIN. */
const char *style_code(enum style style);

/* 1 or 2. */
size_t character_columns(uint32_t code_point);

/* A zeroed page is plain ASCII, and cuts no names. */
struct page {
    struct buffer text;
    size_t columns; /* 0 if there is no edge to keep within */
    bool colour, unicode;
    size_t column;         /* where the next character goes */
    struct buffer escaped; /* scratch */
};

/* Takes the width, colour and character set that suit `fd`, going by NO_COLOR, TERM, COLUMNS and the locale. */
void page_init(struct page *page, int fd);
void page_deinit(struct page *page);

/* The width to lay out for, also where there is no edge. */
size_t page_width(const struct page *page);

/* What is left of that width on the current line. */
size_t page_room(const struct page *page);

/* How many columns the text would take. */
size_t page_measure(struct page *page, struct text text);

PRINTF_LIKE(3, 4) void page_printf(struct page *page, enum style style, const char *format, ...);

/* Adds text in `columns` at most, leaving out its middle if need be. */
void page_fit(struct page *page, enum style style, struct text text, size_t columns);

/* Likewise, but leaves out its end. Returns whether it is whole. */
bool page_cut(struct page *page, enum style style, struct text text, size_t columns);

/* Adds text in what is left of the line. */
void page_fit_line(struct page *page, enum style style, struct text text);

/* Adds words, going on at column `indent` of a new line where the line is full. */
PRINTF_LIKE(4, 5) void page_wrap(struct page *page, enum style style, size_t indent, const char *format, ...);

/* Adds spaces up to a column. */
void page_pad(struct page *page, size_t column);

void page_end_line(struct page *page);

/* One of two spellings of a sign. */
static inline const char *page_sign(const struct page *page, const char *unicode, const char *ascii)
{
    return page->unicode ? unicode : ascii;
}
