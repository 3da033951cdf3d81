#include "format/trace/dat_printk.h"

#include <inttypes.h>

#include "format/trace/made_up.h"
#include "format/trace/scan.h"

enum {
    MAX_TEXT_BYTES = 1024, /* the kernel's own limit for the arguments */
    MAX_WIDTH = 128,

    /* A record of 24 bytes can stand for the longest text. */
    FREE_GROWTH_MIB = 64,
    MAX_GROWTH_RATIO = 4,
};

struct error *dat_printk_init(struct dat_printk *printk, const struct dat_file *file)
{
    *printk = (struct dat_printk){
        .long_bytes = file->long_bytes, .all = file->printk_formats, .allowance_bytes = FREE_GROWTH_MIB * MIB};
    for (struct text rest = printk->all; rest.length;) {
        struct text line = scan_until(&rest, '\n');
        uint64_t address;
        if (scan_integer(&line, &address) && scan_prefix(&line, " : \""))
            TRY_ALLOC(map_put(&printk->formats, address, (void *)line.bytes));
    }
    return NULL;
}

void dat_printk_deinit(struct dat_printk *printk)
{
    map_deinit(&printk->formats);
    buffer_deinit(&printk->record);
}

bool dat_printk_describe(const struct dat_printk *printk, const struct dat_format *format, uint16_t id,
                         struct buffer *description)
{
    struct text rest = format->description, name = scan_until(&rest, '\n');
    if (!text_equal(format->system, text_of("ftrace")) || !scan_prefix(&name, "name: ") ||
        !(text_equal(name, text_of("bprint")) || text_equal(name, text_of("bputs"))))
        return false;
    made_up_begin(description, name, id);
    made_up_field(description, "unsigned long", text_of("ip"), "", sizeof(struct made_up_common), printk->long_bytes);
    made_up_field(description, "char", text_of("buf"), "[]", sizeof(struct made_up_common) + printk->long_bytes, 0);
    buffer_printf(description, "\nprint fmt: \"%%ps: %%s\", (void *)REC->ip, REC->buf\n");
    return true;
}

/* The kernel's vbin_printf() aligns each number to its size, but to 4 bytes at most. */
struct arguments {
    struct cursor cursor;
    const uint8_t *start;
};

static uint64_t take_number(struct arguments *arguments, size_t size, bool is_signed)
{
    size_t used = (size_t)(arguments->cursor.at - arguments->start);
    cursor_bytes(&arguments->cursor, -used & (MIN(size, sizeof(uint32_t)) - 1));
    uint64_t value = 0, sign = is_signed ? UINT64_C(1) << (8 * size - 1) : 0;
    cursor_copy(&arguments->cursor, &value, size);
    return (value ^ sign) - sign;
}

struct conversion {
    bool is_left, has_zeroes, has_base;
    int width, precision;
    size_t size;
    char letter;
};

static int scan_width(struct text *format, struct arguments *arguments)
{
    uint64_t width;
    if (scan_prefix(format, "*"))
        width = take_number(arguments, sizeof(int), false);
    else
        scan_number(format, 10, &width);
    return (int)MIN(width, (uint64_t)MAX_WIDTH);
}

static struct conversion scan_conversion(struct text *format, struct arguments *arguments, size_t long_bytes)
{
    struct conversion conversion = {.size = sizeof(int), .precision = MAX_TEXT_BYTES};
    for (; format->length && format->bytes[0] && strchr("-0#+ ", format->bytes[0]); *format = text_after(*format, 1)) {
        conversion.is_left |= format->bytes[0] == '-';
        conversion.has_zeroes |= format->bytes[0] == '0';
        conversion.has_base |= format->bytes[0] == '#';
    }
    conversion.width = scan_width(format, arguments);
    if (scan_prefix(format, "."))
        conversion.precision = scan_width(format, arguments);
    if (scan_prefix(format, "ll") || scan_prefix(format, "L"))
        conversion.size = sizeof(uint64_t);
    else if (scan_prefix(format, "l") || scan_prefix(format, "z") || scan_prefix(format, "t"))
        conversion.size = long_bytes;
    else if (scan_prefix(format, "h"))
        conversion.size = scan_prefix(format, "h") ? sizeof(uint8_t) : sizeof(uint16_t);
    if (format->length) {
        conversion.letter = format->bytes[0];
        *format = text_after(*format, 1);
    }
    return conversion;
}

/* False for a conversion whose argument is not stored alike in all kernels. */
static bool append_value(struct buffer *text, struct conversion conversion, struct text *format,
                         struct arguments *arguments, size_t long_bytes)
{
    char letter = conversion.letter;
    if (letter == '%') {
        buffer_append(text, "%", 1);
    } else if (letter == 'c') {
        buffer_printf(text, "%c", (char)take_number(arguments, 1, false));
    } else if (letter == 's') {
        struct text string = cursor_string(&arguments->cursor);
        buffer_append(text, string.bytes, MIN(string.length, (size_t)conversion.precision));
    } else if (letter == 'd' || letter == 'i') {
        buffer_printf(text, "%" PRId64, (int64_t)take_number(arguments, conversion.size, true));
    } else if (letter == 'u' || letter == 'o' || letter == 'x' || letter == 'X') {
        uint64_t value = take_number(arguments, conversion.size, false);
        buffer_append(text, "0x", conversion.has_base && letter == 'x' ? 2 : 0);
        if (letter == 'u' || letter == 'o')
            buffer_printf(text, letter == 'u' ? "%" PRIu64 : "%" PRIo64, value);
        else
            buffer_printf(text, letter == 'x' ? "%" PRIx64 : "%" PRIX64, value);
    } else if (letter == 'p') {
        struct text suffix = scan_name(format);
        if (suffix.length && !strchr("sSfFxK", suffix.bytes[0]))
            return false;
        buffer_printf(text, "0x%" PRIx64, take_number(arguments, long_bytes, false));
    } else {
        return false;
    }
    return !arguments->cursor.failed;
}

/* Widens what has been appended since `start`. */
static void pad(struct buffer *text, size_t start, struct conversion conversion)
{
    size_t length = text->length - start, missing = (size_t)conversion.width - MIN((size_t)conversion.width, length);
    if (!missing || !buffer_extend(text, missing))
        return;
    char *value = text->bytes + start;
    bool has_zeroes = conversion.has_zeroes && !conversion.is_left;
    size_t kept = conversion.is_left ? length : 0;
    if (has_zeroes && length > 1)
        kept = value[1] == 'x' ? 2 : value[0] == '-' ? 1 : 0;
    memmove(value + kept + missing, value + kept, length - kept);
    memset(value + kept, has_zeroes ? '0' : ' ', missing);
}

/* From a conversion that cannot be made on, the format is shown as it is. */
static void append_text(struct buffer *text, struct text format, struct arguments *arguments, size_t long_bytes)
{
    while (format.length && text->length < MAX_TEXT_BYTES && !text->failed) {
        struct text rest = text_after(format, 1);
        size_t start = text->length;
        if (format.bytes[0] == '%' && arguments) {
            struct conversion conversion = scan_conversion(&rest, arguments, long_bytes);
            if (!append_value(text, conversion, &rest, arguments, long_bytes)) {
                text->length = start;
                arguments = NULL;
                continue;
            }
            pad(text, start, conversion);
        } else if (format.bytes[0] == '\\' && rest.length && strchr("nt\"", rest.bytes[0])) {
            buffer_append(text, rest.bytes[0] == 'n' ? "\n" : rest.bytes[0] == 't' ? "\t" : "\"", 1);
            rest = text_after(rest, 1);
        } else {
            buffer_append(text, format.bytes, 1);
        }
        format = rest;
    }
}

struct error *dat_printk_expand(struct dat_printk *printk, bool has_arguments, struct text *record)
{
    struct buffer *made = &printk->record;
    struct arguments arguments = {.cursor = cursor_of(record->bytes, record->length)};
    size_t head_bytes = sizeof(struct made_up_common) + printk->long_bytes;
    buffer_clear(made);
    TRY_ALLOC(buffer_extend(made, head_bytes));
    cursor_copy(&arguments.cursor, made->bytes, head_bytes);
    uint64_t address = 0;
    cursor_copy(&arguments.cursor, &address, printk->long_bytes);
    arguments.start = arguments.cursor.at;

    const char *start = map_get(&printk->formats, address);
    if (start) {
        struct text rest = text_after(printk->all, (size_t)(start - printk->all.bytes));
        rest.length = MIN(rest.length, (size_t)MAX_TEXT_BYTES);
        struct text format = scan_until(&rest, '\n');
        format.length -= text_ends_with(format, "\"");
        append_text(made, format, has_arguments ? &arguments : NULL, printk->long_bytes);
    } else {
        buffer_printf(made, "(the format at 0x%" PRIx64 " was not saved)", address);
    }
    made->length = MIN(made->length, (size_t)2 * MAX_TEXT_BYTES);
    buffer_append(made, "", 1);
    TRY_ALLOC(!made->failed);
    printk->allowance_bytes += record->length * MAX_GROWTH_RATIO;
    if (made->length > printk->allowance_bytes)
        return error_new("the texts of trace_printk() take more than the limit of %d MiB plus %d times their records",
                         FREE_GROWTH_MIB, MAX_GROWTH_RATIO);
    printk->allowance_bytes -= made->length;
    *record = buffer_text(made);
    return NULL;
}
