#include "format/perf_data/records.h"

#include "format/perf_data/layout.h"

#define WINDOW_BYTES (256 * KIB)
#define TRACING_DATA_LIMIT_BYTES (256 * MIB)

/* Copies of 64 KiB of an unused stack shrink about a thousandfold. */
#define EXPANSION_LIMIT 8192
#define EXPANSION_ALLOWANCE_BYTES (16 * MIB)

#define CUT_SHORT "a record is cut short"
#define BAD_SIZE "a record has an impossible size"

void data_records_deinit(struct data_records *records)
{
    ZSTD_freeDCtx(records->zstd);
    free(records->window);
}

/* The next `size` bytes of the file, or as many as there are. */
static struct error *peek(struct data_records *records, size_t size, struct cursor *ret)
{
    *ret = records->section;
    if (records->stream) {
        TRY(stream_fill(records->stream, size));
        struct text pending = stream_pending(records->stream);
        *ret = cursor_of(pending.bytes, pending.length);
    }
    *ret = cursor_split(ret, MIN(size, cursor_left(ret)));
    return NULL;
}

static void consume(struct data_records *records, size_t size)
{
    if (records->stream)
        stream_consume(records->stream, size);
    else
        cursor_bytes(&records->section, size);
    records->offset += size;
}

static size_t read_header(struct cursor bytes, struct data_record *record)
{
    record->type = cursor_u32(&bytes);
    record->misc = cursor_u16(&bytes);
    return cursor_u16(&bytes);
}

static struct error *skip_trace(struct data_records *records, struct data_record *record)
{
    struct cursor body = data_record_body(record), piece;
    uint64_t left = cursor_u64(&body);
    consume(records, records->used_bytes);
    records->used_bytes = 0;
    for (; left && !records->damage; left -= cursor_left(&piece)) {
        TRY(peek(records, MIN(left, WINDOW_BYTES), &piece));
        consume(records, cursor_left(&piece));
        records->damage = cursor_left(&piece) ? NULL : CUT_SHORT;
    }
    static const uint8_t nothing[sizeof(struct perf_event_header)];
    record->bytes = cursor_of(nothing, sizeof(nothing));
    return NULL;
}

static struct error *take_tracing_data(struct data_records *records, struct data_record *record)
{
    struct cursor body = data_record_body(record);
    size_t size = cursor_u32(&body), own_size = records->used_bytes;
    TRY(peek(records, own_size + MIN(size, TRACING_DATA_LIMIT_BYTES), &record->payload));
    records->used_bytes = cursor_left(&record->payload);
    record->bytes = cursor_split(&record->payload, own_size);
    if (cursor_left(&record->payload) < size)
        records->damage = size > TRACING_DATA_LIMIT_BYTES ? BAD_SIZE : CUT_SHORT;
    return NULL;
}

static bool is_compressed(const struct data_record *record)
{
    return record->type == DATA_COMPRESSED || record->type == DATA_COMPRESSED_2;
}

static struct error *next_in_file(struct data_records *records, struct data_record *ret)
{
    consume(records, records->used_bytes);
    *ret = (struct data_record){.offset = records->offset, .lasts = !records->stream};
    struct cursor bytes;
    TRY(peek(records, sizeof(struct perf_event_header), &bytes));
    size_t size = read_header(bytes, ret);
    records->used_bytes = 0;
    if (cursor_left(&bytes) < sizeof(struct perf_event_header)) {
        records->damage = cursor_left(&bytes) || cursor_left(&records->expanded) ? CUT_SHORT : NULL;
        return NULL;
    }
    if (size < sizeof(struct perf_event_header) || !ret->type || ret->type > UINT8_MAX) {
        records->damage = "what follows is not a record";
        return NULL;
    }
    TRY(peek(records, size, &bytes));
    if (cursor_left(&bytes) < size) {
        records->damage = CUT_SHORT;
        if (!is_compressed(ret)) /* whose whole blocks are as good as ever */
            return NULL;
    }
    ret->bytes = bytes;
    if (4 * size < cursor_left(&records->section)) /* samples with copies of the stack are all of one size */
        __builtin_prefetch(records->section.at + 4 * size);
    records->used_bytes = cursor_left(&bytes);
    if (ret->type == DATA_AUX_TRACE)
        return skip_trace(records, ret);
    return ret->type == DATA_TRACING_DATA ? take_tracing_data(records, ret) : NULL;
}

static struct error *begin_expanding(struct data_records *records, const struct data_record *record)
{
    if (!records->zstd) {
        TRY_ALLOC((records->zstd = ZSTD_createDCtx()) && (records->window = malloc(WINDOW_BYTES)));
        records->expanded = cursor_of(records->window, 0);
    }
    struct cursor body = data_record_body(record);
    uint64_t size = record->type == DATA_COMPRESSED_2 ? cursor_u64(&body) : cursor_left(&body);
    records->compressed = (ZSTD_inBuffer){body.at, MIN(size, cursor_left(&body))};
    records->compressed_bytes += records->compressed.size;
    records->may_have_output = true;
    return NULL;
}

static struct error *expand(struct data_records *records)
{
    ZSTD_outBuffer output = {records->window, WINDOW_BYTES, cursor_left(&records->expanded)};
    memmove(records->window, records->expanded.at, output.pos);
    size_t kept = output.pos;
    bool failed = ZSTD_isError(ZSTD_decompressStream(records->zstd, &output, &records->compressed));
    if (failed)
        records->damage = "the zstd data of a record is damaged";
    records->may_have_output =
        !failed && (output.pos == output.size || records->compressed.pos < records->compressed.size);
    records->expanded = cursor_of(records->window, output.pos);
    records->expanded_bytes += output.pos - kept;
    if (records->expanded_bytes > EXPANSION_ALLOWANCE_BYTES + EXPANSION_LIMIT * records->compressed_bytes)
        return error_new("its records expand to more than the limit of %d times their size", EXPANSION_LIMIT);
    return NULL;
}

/* False if the window holds no whole record. */
static bool next_in_window(struct data_records *records, struct data_record *ret)
{
    *ret = (struct data_record){.offset = records->offset};
    size_t size = read_header(records->expanded, ret), left = cursor_left(&records->expanded);
    if (left < sizeof(struct perf_event_header) || left < size)
        return false;
    if (size < sizeof(struct perf_event_header)) {
        records->damage = BAD_SIZE;
        records->may_have_output = false;
        return false;
    }
    ret->bytes = cursor_split(&records->expanded, size);
    return true;
}

struct error *data_records_next(struct data_records *records, struct data_record *ret)
{
    while (!next_in_window(records, ret)) {
        if (records->may_have_output) {
            TRY(expand(records));
            continue;
        }
        if (records->damage)
            return NULL;
        TRY(next_in_file(records, ret));
        if (!is_compressed(ret) || !cursor_left(&ret->bytes))
            return NULL;
        TRY(begin_expanding(records, ret));
    }
    return NULL;
}
