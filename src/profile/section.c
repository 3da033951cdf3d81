#include "profile/section.h"

enum coding {
    CODING_NONE, /* no such column, or one of bytes */
    CODING_PLAIN,
    CODING_DELTA,  /* for values near the one before */
    CODING_RISING, /* for references to a table whose rows are added as they are first used */
};

static const enum coding codings[SECTION_COUNT][SECTION_MAX_COLUMNS] = {
    [SECTION_END] = {CODING_PLAIN},
    [SECTION_STRINGS] = {CODING_PLAIN, CODING_NONE},
    [SECTION_BINARIES] = {CODING_RISING, CODING_RISING, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN},
    [SECTION_SYMBOLS] = {CODING_RISING, CODING_RISING, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN},
    [SECTION_LOCATIONS] = {CODING_PLAIN, CODING_PLAIN, CODING_DELTA, CODING_PLAIN, CODING_PLAIN},
    [SECTION_STACKS] = {CODING_PLAIN, CODING_RISING},
    [SECTION_THREADS] = {CODING_DELTA, CODING_DELTA, CODING_RISING, CODING_RISING, CODING_RISING},
    [SECTION_LABELS] = {CODING_RISING, CODING_PLAIN, CODING_RISING, CODING_PLAIN, CODING_PLAIN},
    [SECTION_METRICS] = {CODING_PLAIN, CODING_PLAIN},
    [SECTION_INFO] = {CODING_PLAIN, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN,
                      CODING_PLAIN, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN},
    [SECTION_COUNTERS] = {CODING_PLAIN, CODING_PLAIN},
    [SECTION_SAMPLES] = {CODING_RISING, CODING_DELTA, CODING_RISING, CODING_PLAIN, CODING_PLAIN, CODING_DELTA,
                         CODING_PLAIN, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN},
    [SECTION_PROBLEMS] = {CODING_PLAIN, CODING_PLAIN},
    [SECTION_SUBJECTS] = {CODING_PLAIN, CODING_DELTA, CODING_DELTA, CODING_RISING, CODING_PLAIN},
    [SECTION_WAITS] = {CODING_RISING, CODING_DELTA, CODING_DELTA, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN,
                       CODING_PLAIN, CODING_DELTA, CODING_RISING, CODING_RISING, CODING_RISING, CODING_PLAIN,
                       CODING_PLAIN},
    [SECTION_TALLIES] = {CODING_PLAIN, CODING_DELTA, CODING_RISING, CODING_PLAIN, CODING_PLAIN, CODING_DELTA,
                         CODING_PLAIN},
    [SECTION_BLOCKS] = {CODING_RISING, CODING_DELTA, CODING_RISING, CODING_PLAIN, CODING_DELTA, CODING_DELTA,
                        CODING_PLAIN, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN},
    [SECTION_FATES] = {CODING_DELTA, CODING_DELTA, CODING_PLAIN},
    [SECTION_FOOTPRINTS] = {CODING_DELTA, CODING_DELTA, CODING_DELTA},
    [SECTION_TRACE] = {CODING_PLAIN, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN},
    [SECTION_EVENT_TYPES] = {CODING_PLAIN, CODING_PLAIN, CODING_NONE},
    [SECTION_EVENTS] = {CODING_DELTA, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN, CODING_NONE},
    [SECTION_GAPS] = {CODING_DELTA, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN},
    [SECTION_TASKS] = {CODING_DELTA, CODING_DELTA, CODING_RISING},
    [SECTION_KERNEL_SYMBOLS] = {CODING_DELTA, CODING_RISING},
    [SECTION_BRANCHES] = {CODING_RISING, CODING_RISING, CODING_PLAIN, CODING_PLAIN, CODING_PLAIN},
    [SECTION_ACCESSES] = {CODING_PLAIN, CODING_DELTA, CODING_DELTA, CODING_PLAIN, CODING_PLAIN},
    [SECTION_MARKS] = {CODING_PLAIN, CODING_PLAIN},
};

static uint64_t encode(enum coding coding, uint64_t *state, uint64_t value)
{
    uint64_t difference = value - *state;
    if (coding == CODING_DELTA) {
        *state = value;
        return difference << 1 ^ -(difference >> 63);
    }
    if (coding == CODING_RISING && value > *state) {
        *state = value;
        return difference * 2 - 1;
    }
    return coding == CODING_RISING ? value * 2 : value;
}

static uint64_t decode(enum coding coding, uint64_t *state, uint64_t code)
{
    if (coding == CODING_DELTA)
        return *state += code >> 1 ^ -(code & 1);
    if (coding == CODING_RISING)
        return code & 1 ? *state += code / 2 + 1 : code / 2;
    return code;
}

static size_t uleb_bytes(uint64_t value)
{
    return (size_t)(70 - __builtin_clzll(value | 1)) / 7;
}

static void append_uleb(struct buffer *buffer, uint64_t value)
{
    uint8_t *byte = buffer_extend(buffer, uleb_bytes(value));
    if (!byte)
        return;
    for (; value >= 0x80; value >>= 7)
        *byte++ = (uint8_t)(value | 0x80);
    *byte = (uint8_t)value;
}

void section_writer_deinit(struct section_writer *writer)
{
    for (size_t i = 0; i < SECTION_MAX_COLUMNS; i++)
        buffer_deinit(&writer->columns[i].bytes);
}

void section_begin(struct section_writer *writer, enum section_tag tag)
{
    writer->tag = tag;
    writer->row_count = 0;
    for (size_t i = 0; i < SECTION_MAX_COLUMNS; i++) {
        buffer_clear(&writer->columns[i].bytes);
        writer->columns[i].state = 0;
        writer->columns[i].needed = i == 0; /* so that every row takes a byte */
    }
}

void section_add_row(struct section_writer *writer, const struct section_row *row)
{
    const enum coding *coding = codings[writer->tag];
    for (size_t i = 0; i < SECTION_MAX_COLUMNS && coding[i] != CODING_NONE; i++) {
        struct column_writer *column = &writer->columns[i];
        append_uleb(&column->bytes, encode(coding[i], &column->state, row->values[i]));
        column->needed |= row->values[i] != 0;
    }
    writer->row_count++;
}

void section_add_bytes(struct section_writer *writer, unsigned column, struct text bytes)
{
    buffer_append(&writer->columns[column].bytes, bytes.bytes, bytes.length);
    writer->columns[column].needed = true;
}

size_t section_bytes(const struct section_writer *writer)
{
    size_t size = uleb_bytes(writer->row_count);
    for (size_t i = 0; i < SECTION_MAX_COLUMNS; i++) {
        size_t length = writer->columns[i].bytes.length;
        if (writer->columns[i].needed)
            size += uleb_bytes(i) + uleb_bytes(length) + length;
    }
    return size;
}

void section_end(struct section_writer *writer, struct buffer *payload)
{
    append_uleb(payload, writer->tag);
    append_uleb(payload, section_bytes(writer));
    append_uleb(payload, writer->row_count);
    for (size_t i = 0; i < SECTION_MAX_COLUMNS; i++) {
        const struct buffer *bytes = &writer->columns[i].bytes;
        payload->failed |= bytes->failed;
        if (writer->columns[i].needed) {
            append_uleb(payload, i);
            append_uleb(payload, bytes->length);
            buffer_append(payload, bytes->bytes, bytes->length);
        }
    }
}

bool section_open(struct section_reader *reader, struct cursor *payload)
{
    *reader = (struct section_reader){.tag = cursor_uleb(payload)};
    struct cursor body = cursor_split(payload, cursor_uleb(payload));
    if (reader->tag == 0 || reader->tag >= SECTION_COUNT)
        return !payload->failed;

    reader->rows_left = cursor_uleb(&body);
    if (reader->rows_left > cursor_left(&body))
        return false;
    while (cursor_left(&body)) {
        uint64_t tag = cursor_uleb(&body);
        struct cursor bytes = cursor_split(&body, cursor_uleb(&body));
        if (tag >= SECTION_MAX_COLUMNS)
            continue;
        if (reader->columns[tag].present)
            return false;
        reader->columns[tag] = (struct column_reader){.bytes = bytes, .present = true};
    }
    return !body.failed;
}

struct cursor section_byte_column(const struct section_reader *reader)
{
    for (size_t i = 0; reader->rows_left && i < SECTION_MAX_COLUMNS; i++) {
        if (codings[reader->tag][i] == CODING_NONE)
            return reader->columns[i].bytes;
    }
    return (struct cursor){0};
}

bool section_next_row(struct section_reader *reader, struct section_row *row)
{
    if (!reader->rows_left)
        return false;
    reader->rows_left--;
    *row = (struct section_row){0};
    const enum coding *coding = codings[reader->tag];
    for (size_t i = 0; i < SECTION_MAX_COLUMNS && coding[i] != CODING_NONE; i++) {
        struct column_reader *column = &reader->columns[i];
        if (!column->present)
            continue;
        row->values[i] = decode(coding[i], &column->state, cursor_uleb(&column->bytes));
        reader->failed |= column->bytes.failed || (!reader->rows_left && cursor_left(&column->bytes));
    }
    return !reader->failed;
}
