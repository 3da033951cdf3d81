#include "render/page.h"

#include <stdarg.h>
#include <stdio.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/utf8.h"

enum {
    DEFAULT_COLUMNS = 120,
    MIN_COLUMNS = 40,
    MAX_COLUMNS = 1000,
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value ? value : "";
}

/* By the locale's name, since the locale itself need not be installed where the terminal is remote. */
static bool locale_is_utf8(void)
{
    const char *name = variable("LC_ALL");
    name = *name ? name : variable("LC_CTYPE");
    name = *name ? name : variable("LANG");
    return strcasestr(name, "utf-8") || strcasestr(name, "utf8");
}

void page_init(struct page *page, int fd)
{
    *page = (struct page){.unicode = locale_is_utf8()};
    struct winsize size = {0};
    if (isatty(fd)) {
        page->colour = !*variable("NO_COLOR") && strcmp(variable("TERM"), "dumb") != 0;
        page->columns = ioctl(fd, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col : 80;
    }
    long asked = strtol(variable("COLUMNS"), NULL, 10);
    if (asked > 0)
        page->columns = (size_t)asked;
    if (page->columns)
        page->columns = MIN(MAX(page->columns, MIN_COLUMNS), MAX_COLUMNS);
}

void page_deinit(struct page *page)
{
    buffer_deinit(&page->text);
    buffer_deinit(&page->escaped);
}

size_t page_width(const struct page *page)
{
    return page->columns ? page->columns : DEFAULT_COLUMNS;
}

size_t page_room(const struct page *page)
{
    return page_width(page) - MIN(page->column, page_width(page));
}

/* The main East Asian and emoji blocks. wcwidth() knows them only in a UTF-8 locale that is installed. */
size_t character_columns(uint32_t code_point)
{
    static const uint32_t blocks[][2] = {{0x1100, 0x115f}, {0x2e80, 0xa4cf}, {0xac00, 0xd7a3},   {0xf900, 0xfaff},
                                         {0xfe30, 0xfe6f}, {0xff00, 0xff60}, {0x1f300, 0x1faff}, {0x20000, 0x3fffd}};
    for (size_t i = 0; i < ARRAY_SIZE(blocks) && code_point >= blocks[i][0]; i++) {
        if (code_point <= blocks[i][1])
            return 2;
    }
    return 1;
}

/* Takes characters off the front of escaped text while they fit in `limit` columns, and returns how many they take. */
static size_t take_columns(struct text *text, size_t limit)
{
    size_t columns = 0;
    while (text->length) {
        uint32_t code_point = 0;
        size_t size = utf8_decode(*text, &code_point), width = character_columns(code_point);
        if (columns + width > limit)
            break;
        columns += width;
        *text = text_after(*text, MAX(size, 1));
    }
    return columns;
}

static size_t columns_of(struct text escaped)
{
    size_t ascii = 0;
    while (ascii < escaped.length && (uint8_t)escaped.bytes[ascii] < 0x80)
        ascii++;
    escaped = text_after(escaped, ascii);
    return ascii + take_columns(&escaped, SIZE_MAX);
}

static struct text escape(struct page *page, struct text text)
{
    buffer_clear(&page->escaped);
    escape_terminal(&page->escaped, text);
    page->text.failed |= page->escaped.failed;
    return buffer_text(&page->escaped);
}

size_t page_measure(struct page *page, struct text text)
{
    return columns_of(escape(page, text));
}

const char *style_code(enum style style)
{
    static const char *const codes[] = {[STYLE_PLAIN] = "0",        [STYLE_STRONG] = "1",    [STYLE_FAINT] = "2",
                                        [STYLE_HOT] = "31",         [STYLE_WARNING] = "33",  [STYLE_KERNEL] = "36",
                                        [STYLE_CONTENDED] = "1;35", [STYLE_TRANSFER] = "32", [STYLE_IDLE] = "94"};
    return codes[style];
}

static void append(struct page *page, enum style style, struct text escaped)
{
    bool styled = page->colour && style != STYLE_PLAIN && escaped.length;
    if (styled)
        buffer_printf(&page->text, "\033[%sm", style_code(style));
    buffer_append(&page->text, escaped.bytes, escaped.length);
    if (styled)
        buffer_printf(&page->text, "\033[0m");
    page->column += columns_of(escaped);
}

PRINTF_LIKE(2, 0) static struct text format_escaped(struct page *page, const char *format, va_list arguments)
{
    char *formatted;
    if (vasprintf(&formatted, format, arguments) < 0) {
        page->text.failed = true;
        return text_of("");
    }
    struct text escaped = escape(page, text_of(formatted));
    free(formatted);
    return escaped;
}

void page_printf(struct page *page, enum style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    append(page, style, format_escaped(page, format, arguments));
    va_end(arguments);
}

void page_fit(struct page *page, enum style style, struct text text, size_t columns)
{
    struct text whole = escape(page, text), ellipsis = text_of(page_sign(page, "…", "..."));
    size_t width = columns_of(whole);
    if (width <= columns || width <= columns_of(ellipsis)) {
        append(page, style, whole);
        return;
    }
    size_t room = columns - MIN(columns, columns_of(ellipsis));
    struct text tail = whole;
    take_columns(&tail, room / 2);
    append(page, style, (struct text){whole.bytes, whole.length - tail.length});
    append(page, style, ellipsis);
    if (take_columns(&tail, width - room) < width - room)
        take_columns(&tail, 2);
    append(page, style, tail);
}

bool page_cut(struct page *page, enum style style, struct text text, size_t columns)
{
    struct text whole = escape(page, text), tail = whole, mark = text_of(page_sign(page, "…", ">"));
    bool fits = columns_of(whole) <= columns;
    take_columns(&tail, fits ? columns : columns - MIN(columns, 1));
    append(page, style, (struct text){whole.bytes, whole.length - tail.length});
    if (!fits && columns)
        append(page, style, mark);
    return fits;
}

void page_fit_line(struct page *page, enum style style, struct text text)
{
    page_fit(page, style, text, page->columns ? page_room(page) : SIZE_MAX);
}

void page_wrap(struct page *page, enum style style, size_t indent, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct text rest = format_escaped(page, format, arguments);
    va_end(arguments);

    while (rest.length) {
        struct text beyond = rest;
        take_columns(&beyond, page_room(page));
        size_t length = rest.length - beyond.length;
        if (beyond.length) {
            /* A word that is longer than a line overruns it, since it may be a path to copy. */
            const char *space = memrchr(rest.bytes, ' ', length + 1);
            if (!space && page->column <= indent)
                space = strchrnul(rest.bytes, ' ');
            length = space ? (size_t)(space - rest.bytes) : 0;
        }
        append(page, style, (struct text){rest.bytes, length});
        rest = text_after(rest, length);
        if (rest.length) {
            rest = text_after(rest, rest.bytes[0] == ' ');
            page_end_line(page);
            page_pad(page, indent);
        }
    }
}

void page_pad(struct page *page, size_t column)
{
    for (; page->column < column; page->column++)
        buffer_append(&page->text, " ", 1);
}

void page_end_line(struct page *page)
{
    while (page->text.length && page->text.bytes[page->text.length - 1] == ' ')
        page->text.length--;
    buffer_append(&page->text, "\n", 1);
    page->column = 0;
}
