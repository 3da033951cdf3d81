#include "runtime/jit/perf_map.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static int hex_digit(char byte)
{
    if (byte >= '0' && byte <= '9')
        return byte - '0';
    byte |= 'a' - 'A';
    return byte >= 'a' && byte <= 'f' ? byte - 'a' + 10 : -1;
}

/* Takes a number, and the blanks that must follow it. */
static bool take_hex(struct text *line, uint64_t *ret)
{
    if (text_starts_with(*line, "0x") || text_starts_with(*line, "0X"))
        *line = text_after(*line, 2);
    size_t length = 0;
    for (*ret = 0; length < line->length && hex_digit(line->bytes[length]) >= 0; length++) {
        if (*ret >> 60)
            return false;
        *ret = *ret << 4 | (uint64_t)hex_digit(line->bytes[length]);
    }
    if (!length || length == line->length || !byte_is_blank(line->bytes[length]))
        return false;
    *line = text_trim_start(text_after(*line, length));
    return true;
}

static struct error *take_line(struct perf_map_reader *reader, struct time_span when, struct code_table *table)
{
    struct text line = {reader->line, reader->length};
    reader->length = 0;
    if (text_starts_with(line, BYTE_ORDER_MARK))
        line = text_after(line, strlen(BYTE_ORDER_MARK));
    line = text_trim_end(text_trim_start(line));
    if (!line.length)
        return NULL;

    struct code_load load = {.when = when};
    if (!take_hex(&line, &load.start) || !take_hex(&line, &load.size) || memchr(line.bytes, 0, line.length)) {
        reader->bad_count++;
        return NULL;
    }
    char scratch[NAMED_TEXT_LIMIT_BYTES];
    load.call = code_table_split(table, line, scratch);
    reader->good_count++;
    return code_table_add(table, &load);
}

struct error *perf_map_read(struct perf_map_reader *reader, struct text bytes, struct time_span when,
                            struct code_table *table)
{
    for (size_t i = 0; i < bytes.length; i++) {
        char byte = bytes.bytes[i];
        /* A file that is cut short under its writer has zeroes up to the next line. */
        bool is_hole = !byte && !reader->length;
        if (byte == '\n' || byte == '\r')
            TRY(take_line(reader, when, table));
        else if (!is_hole && reader->length < sizeof(reader->line))
            reader->line[reader->length++] = byte;
    }
    return NULL;
}
