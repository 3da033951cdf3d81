#include "tui/canvas.h"

#include "base/utf8.h"

#define BLANK ((struct cell){' ', STYLE_PLAIN})

/* What is known of the terminal. */
struct pen {
    struct buffer *output;
    int x, y; /* -1 if unknown */
    unsigned look;
};

void canvas_deinit(struct canvas *canvas)
{
    vector_deinit(&canvas->cells);
    page_deinit(&canvas->line);
}

struct error *canvas_reset(struct canvas *canvas, int width, int height)
{
    size_t count = (size_t)width * (size_t)height;
    canvas->cells.count = 0;
    canvas->width = canvas->height = 0;
    TRY_ALLOC(VECTOR_RESERVE(&canvas->cells, count));
    while (canvas->cells.count < count)
        canvas->cells.items[canvas->cells.count++] = BLANK;
    canvas->width = width;
    canvas->height = height;
    return NULL;
}

struct page *canvas_begin(struct canvas *canvas)
{
    struct page *page = &canvas->line;
    buffer_clear(&page->text);
    *page = (struct page){page->text, (size_t)canvas->width, true, canvas->unicode, .escaped = page->escaped};
    return page;
}

static struct cell *row_of(const struct canvas *canvas, int y)
{
    return &canvas->cells.items[(size_t)y * (size_t)canvas->width];
}

/* What is left of a wide character that it covers in part becomes a space. */
static void set_cell(struct canvas *canvas, int x, int y, struct cell cell)
{
    if (x < 0 || x >= canvas->width)
        return;
    struct cell *row = row_of(canvas, y);
    if (!row[x].code_point && cell.code_point)
        row[x - 1].code_point = ' ';
    if (x + 1 < canvas->width && !row[x + 1].code_point)
        row[x + 1].code_point = ' ';
    row[x] = cell;
}

static int put_character(struct canvas *canvas, int x, int y, struct cell cell)
{
    int columns = (int)character_columns(cell.code_point);
    bool is_cut = columns > 1 && (x < 0 || x + 1 >= canvas->width);
    if (is_cut || cell.code_point < ' ' || (cell.code_point > '~' && !canvas->unicode))
        cell.code_point = is_cut ? ' ' : '?';
    set_cell(canvas, x, y, cell);
    if (columns > 1)
        set_cell(canvas, x + 1, y, cell.code_point <= '~' ? cell : (struct cell){0, cell.look});
    return x + columns;
}

struct text line_take_run(struct text *line, enum style *style_ret)
{
    *style_ret = STYLE_PLAIN;
    const char *end = text_starts_with(*line, "\033[") ? memchr(line->bytes, 'm', line->length) : NULL;
    if (end) {
        struct text code = {line->bytes + 2, (size_t)(end - line->bytes) - 2};
        for (enum style style = 0; style < STYLE_COUNT; style++) {
            if (text_equal(code, text_of(style_code(style))))
                *style_ret = style;
        }
        *line = text_after(*line, code.length + 3);
    }
    size_t length = !end && line->length;
    while (length < line->length && line->bytes[length] != '\033')
        length++;
    struct text run = {line->bytes, length};
    *line = text_after(*line, length);
    return run;
}

int canvas_put(struct canvas *canvas, int x, int y, unsigned plain_look, struct text line)
{
    while (line.length && x < canvas->width && y >= 0 && y < canvas->height) {
        enum style style;
        for (struct text run = line_take_run(&line, &style); run.length && x < canvas->width;) {
            struct cell cell = {'?', style == STYLE_PLAIN ? plain_look : style};
            size_t size = utf8_decode(run, &cell.code_point);
            run = text_after(run, MAX(size, 1));
            x = put_character(canvas, x, y, cell);
        }
    }
    return x;
}

void canvas_paint(struct canvas *canvas, int x, int end, int y, unsigned look)
{
    for (x = MAX(x, 0); x < MIN(end, canvas->width) && y >= 0 && y < canvas->height; x++)
        row_of(canvas, y)[x].look = look;
}

static void move_pen(struct pen *pen, int x, int y)
{
    if (pen->x != x || pen->y != y)
        buffer_printf(pen->output, "\033[%d;%dH", y + 1, x + 1);
    pen->x = x;
    pen->y = y;
}

static void set_look(struct pen *pen, unsigned look, enum palette palette)
{
    if (pen->look != look)
        look_append(pen->output, look, palette);
    pen->look = look;
}

/* Latin letters, punctuation, arrows and the signs for drawing. */
static bool has_agreed_width(uint32_t code_point)
{
    return (code_point < 0x300 && code_point != 0xad) || (code_point >= 0x2010 && code_point <= 0x2027) ||
           (code_point >= 0x2190 && code_point <= 0x2193) || (code_point >= 0x2500 && code_point <= 0x25bf);
}

/* A terminal may give a character another width. Clearing its cells, and placing the next anew, keeps that local. */
static void send_cell(struct pen *pen, const struct canvas *canvas, int x, int y)
{
    struct cell cell = row_of(canvas, y)[x];
    bool is_doubtful = !has_agreed_width(cell.code_point);
    move_pen(pen, x, y);
    set_look(pen, cell.look, canvas->palette);
    if (is_doubtful)
        buffer_printf(pen->output, "%*s\033[%dG", (int)character_columns(cell.code_point), "", x + 1);
    char bytes[UTF8_MAX_BYTES];
    buffer_append(pen->output, bytes, utf8_encode(cell.code_point, bytes));
    pen->x = is_doubtful ? -1 : x + 1;
}

static bool cells_equal(struct cell a, struct cell b)
{
    return a.code_point == b.code_point && a.look == b.look;
}

/* `before` is NULL for a blank row. */
static void send_row(struct pen *pen, const struct canvas *canvas, int y, const struct cell *before)
{
    const struct cell *row = row_of(canvas, y);
    int blank_from = canvas->width;
    while (blank_from && cells_equal(row[blank_from - 1], BLANK))
        blank_from--;
    for (int x = 0; x < canvas->width; x++) {
        if (!row[x].code_point || cells_equal(row[x], before ? before[x] : BLANK))
            continue;
        if (x >= blank_from) {
            move_pen(pen, x, y);
            set_look(pen, STYLE_PLAIN, canvas->palette);
            buffer_printf(pen->output, "\033[K");
            return;
        }
        /* Saying a few cells again is shorter than a move. */
        while (pen->y == y && pen->x >= 0 && pen->x < x && x - pen->x < 5 && row[pen->x].look == pen->look &&
               row[pen->x].code_point)
            send_cell(pen, canvas, pen->x, y);
        send_cell(pen, canvas, x, y);
    }
}

void canvas_append_changes(struct buffer *output, const struct canvas *canvas, const struct canvas *shown)
{
    struct pen pen = {output, -1, -1, STYLE_PLAIN};
    bool is_anew = canvas->width != shown->width || canvas->height != shown->height;
    if (is_anew)
        buffer_printf(output, "\033[m\033[H\033[J");
    for (int y = 0; y < canvas->height; y++)
        send_row(&pen, canvas, y, is_anew ? NULL : row_of(shown, y));
    set_look(&pen, STYLE_PLAIN, canvas->palette);
}
