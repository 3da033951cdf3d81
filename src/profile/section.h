/* One section of a .dwell file: rows of integers, stored a column at a time. */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"
#include "profile/layout.h"

enum {
    SECTION_MAX_COLUMNS = WAIT_FLAGS + 1
};

/* The tags of columns index a row. Those that a section does not have are 0. */
struct section_row {
    uint64_t values[SECTION_MAX_COLUMNS];
};

/* A zeroed writer is ready for section_begin(), and keeps its memory from one section to the next. */
struct section_writer {
    enum section_tag tag;
    uint64_t row_count;
    struct column_writer {
        struct buffer bytes;
        uint64_t state;
        bool needed; /* false while all its values are 0 */
    } columns[SECTION_MAX_COLUMNS];
};

void section_writer_deinit(struct section_writer *writer);
void section_begin(struct section_writer *writer, enum section_tag tag);
void section_add_row(struct section_writer *writer, const struct section_row *row);

#define SECTION_ADD_ROW(writer, ...) section_add_row(writer, &(struct section_row){{__VA_ARGS__}})

/* Appends to a column that holds bytes in place of integers. */
void section_add_bytes(struct section_writer *writer, unsigned column, struct text bytes);

/* The size of the columns so far. */
size_t section_bytes(const struct section_writer *writer);

/* Appends the section to `payload`, which is marked as failed if memory ran out at any point. */
void section_end(struct section_writer *writer, struct buffer *payload);

struct section_reader {
    uint64_t tag;
    uint64_t rows_left; /* never more than the section has bytes; 0 if its tag is unknown */
    bool failed;
    struct column_reader {
        struct cursor bytes;
        uint64_t state;
        bool present;
    } columns[SECTION_MAX_COLUMNS];
};

/* Takes the next section from `payload`. False if it is malformed. */
MUST_CHECK bool section_open(struct section_reader *reader, struct cursor *payload);

/* The column that holds bytes in place of integers, which is the last; empty if the section has none. */
struct cursor section_byte_column(const struct section_reader *reader);

/* False after the last row, and with `failed` set if a column is too short or too long. */
MUST_CHECK bool section_next_row(struct section_reader *reader, struct section_row *row);
