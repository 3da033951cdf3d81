#include "runtime/jit/jitdump.h"

#include "base/clock.h"
#include "base/cursor.h"

enum {
    MAGIC = 0x4a695444,
    LATEST_VERSION = 2,
    FLAG_COUNTS_TICKS = 1,
    FILE_HEADER_BYTES = 40,
    FILE_SIZE_AT = 8,
    RECORD_HEADER_BYTES = 16,
    RECORD_SIZE_AT = 4,
    KEPT_BYTES = 2 * NAMED_TEXT_LIMIT_BYTES, /* of a record; the machine code is not needed */
    KEPT_LINES_BYTES = 1 << 20,
};

enum record_kind {
    RECORD_LOAD,
    RECORD_MOVE,
    RECORD_LINES
};

#define TICKS_ERROR_NS (50 * MICROSECOND_NS)
#define LATE_NS (20 * MILLISECOND_NS)

void jitdump_reader_deinit(struct jitdump_reader *reader)
{
    buffer_deinit(&reader->record);
    buffer_deinit(&reader->file);
    vector_deinit(&reader->lines);
}

static void take_header(struct jitdump_reader *reader, struct cursor header)
{
    cursor_u32(&header);
    uint32_t version = cursor_u32(&header);
    cursor_bytes(&header, 4 * sizeof(uint32_t) + sizeof(uint64_t));
    uint64_t flags = cursor_u64(&header);
    if (version > LATEST_VERSION || flags & ~(uint64_t)FLAG_COUNTS_TICKS)
        reader->problem = "is of an unknown version";
    reader->counts_ticks = flags & FLAG_COUNTS_TICKS;
    reader->has_header = true;
}

static struct code_load time_record(struct jitdump_reader *reader, uint64_t stamp, struct time_span written,
                                    const struct jitdump_clock *clock)
{
    uint64_t time_ns = stamp - (uint64_t)clock->offset_ns, error_ns = 0;
    if (reader->counts_ticks) {
        double ns = (double)clock->ticks_ns + (double)(int64_t)(stamp - clock->ticks) * clock->ns_per_tick;
        time_ns = ns > 0 && ns < (double)INT64_MAX && clock->ns_per_tick > 0 ? (uint64_t)ns : 0;
        error_ns = TICKS_ERROR_NS;
    }
    if (time_ns <= MAX(clock->possible.first_ns, error_ns) || time_ns > clock->possible.last_ns)
        return (struct code_load){.when = written};
    reader->latest_ns = MAX(reader->latest_ns, time_ns);
    reader->came_late |= time_ns + LATE_NS < written.first_ns;
    return (struct code_load){.when = {time_ns - error_ns, time_ns + error_ns}, .is_timed = true};
}

/* A function has one file, so the lines of what was inlined from others are not known. */
static struct error *take_lines(struct jitdump_reader *reader, struct cursor record)
{
    reader->lines_address = cursor_u64(&record);
    reader->lines.count = 0;
    buffer_clear(&reader->file);
    bool is_own_file = true;
    for (uint64_t left = cursor_u64(&record); left; left--) {
        uint64_t offset = cursor_u64(&record) - reader->lines_address;
        uint32_t line = cursor_u32(&record);
        cursor_u32(&record);
        struct text file = cursor_string(&record);
        size_t count = reader->lines.count;
        uint32_t previous = count ? reader->lines.items[count - 1].offset : 0;
        if (record.failed) {
            TRY_ALLOC(VECTOR_PUSH(&reader->lines, (struct code_line){previous, 0}));
            break;
        }
        if (!reader->file.length)
            buffer_append(&reader->file, file.bytes, file.length);
        if (!text_equal(file, text_of("\xff"))) /* which means the same file again */
            is_own_file = text_equal(file, buffer_text(&reader->file));
        if (offset <= UINT32_MAX && offset >= previous)
            TRY_ALLOC(VECTOR_PUSH(&reader->lines, (struct code_line){(uint32_t)offset, is_own_file ? line : 0}));
    }
    TRY_ALLOC(!reader->file.failed);
    return NULL;
}

static struct error *take_load(struct jitdump_reader *reader, struct cursor record, struct code_load load,
                               struct code_table *table)
{
    cursor_bytes(&record, 2 * sizeof(uint32_t) + sizeof(uint64_t));
    load.start = cursor_u64(&record);
    load.size = cursor_u64(&record);
    cursor_u64(&record);
    if (record.failed)
        return NULL;
    char scratch[NAMED_TEXT_LIMIT_BYTES];
    struct text name = {(const char *)record.at, strnlen((const char *)record.at, cursor_left(&record))};
    load.call = code_table_split(table, name, scratch);
    if (load.start == reader->lines_address && reader->lines.count && !table->split) {
        load.call.file = buffer_text(&reader->file);
        load.lines = reader->lines.items;
        load.line_count = reader->lines.count;
    }
    reader->lines_address = 0;
    return code_table_add(table, &load);
}

static struct error *take_move(struct cursor record, struct code_load gone, struct code_table *table)
{
    cursor_bytes(&record, 2 * sizeof(uint32_t) + sizeof(uint64_t));
    uint64_t from = cursor_u64(&record), to = cursor_u64(&record), size = cursor_u64(&record);
    if (record.failed)
        return NULL;
    const struct code_load *known = code_table_latest_at(table, from);
    struct code_load moved = known ? *known : gone;
    moved.start = to;
    moved.size = size;
    moved.when = gone.when;
    moved.is_timed = gone.is_timed;
    TRY(code_table_add(table, &moved));

    /* The two places may overlap. */
    gone.start = to < from ? MAX(from, to + size) : from;
    gone.size = to < from ? MIN(size, from - to) : MIN(size, to - from);
    return code_table_add(table, &gone);
}

static struct error *take_record(struct jitdump_reader *reader, struct time_span when,
                                 const struct jitdump_clock *clock, struct code_table *table)
{
    struct cursor record = cursor_of(reader->record.bytes, reader->record.length);
    if (!reader->has_header) {
        take_header(reader, record);
        return NULL;
    }
    uint32_t kind = cursor_u32(&record);
    cursor_u32(&record);
    uint64_t stamp = cursor_u64(&record);
    if (kind == RECORD_LINES)
        return take_lines(reader, record);
    if (kind != RECORD_LOAD && kind != RECORD_MOVE)
        return NULL;
    struct code_load load = time_record(reader, stamp, when, clock);
    return kind == RECORD_LOAD ? take_load(reader, record, load, table) : take_move(record, load, table);
}

static uint32_t word_at(const struct buffer *record, size_t offset)
{
    struct cursor cursor = cursor_of(record->bytes, record->length);
    cursor_bytes(&cursor, offset);
    return cursor_u32(&cursor);
}

static void measure_record(struct jitdump_reader *reader)
{
    reader->record_bytes = word_at(&reader->record, reader->has_header ? RECORD_SIZE_AT : FILE_SIZE_AT);
    if (!reader->has_header && word_at(&reader->record, 0) != MAGIC)
        reader->problem = "is not a jitdump of this architecture";
    else if (reader->record_bytes < (reader->has_header ? RECORD_HEADER_BYTES : FILE_HEADER_BYTES))
        reader->problem = "is damaged";
}

struct error *jitdump_read(struct jitdump_reader *reader, struct text bytes, struct time_span when,
                           const struct jitdump_clock *clock, struct code_table *table)
{
    while (bytes.length && !reader->problem) {
        struct buffer *record = &reader->record;
        uint64_t goal = reader->record_bytes ? reader->record_bytes : RECORD_HEADER_BYTES;
        size_t size = MIN(bytes.length, goal - reader->taken_bytes);
        size_t kept = word_at(record, 0) == RECORD_LINES ? KEPT_LINES_BYTES : KEPT_BYTES;
        buffer_append(record, bytes.bytes, MIN(size, kept - record->length));
        TRY_ALLOC(!record->failed);
        bytes = text_after(bytes, size);
        reader->taken_bytes += size;
        if (reader->taken_bytes == RECORD_HEADER_BYTES)
            measure_record(reader);
        if (reader->taken_bytes == reader->record_bytes && !reader->problem) {
            TRY(take_record(reader, when, clock, table));
            reader->taken_bytes = reader->record_bytes = 0;
            buffer_clear(record);
        }
    }
    return NULL;
}
