#include "service/store/chunk.h"

#include <zstd.h>

#include "base/cursor.h"
#include "base/map.h"

struct record {
    uint32_t offset;       /* of its length */
    uint32_t row_plus_one; /* in the profile; 0 until it is copied */
};

struct chunk {
    uint8_t *bytes;
    size_t size, count;
    struct record records[];
};

/* A stack that waits for its caller to be copied. */
struct call {
    struct record *record;
    uint64_t location;
};

struct chunk_reader {
    struct database *database;
    uint64_t generation;
    struct profile *profile;
    ZSTD_DCtx *zstd;
    struct map chunks[WORD_KIND_COUNT];
    VECTOR(struct call) calls;
};

struct error *chunk_reader_create(struct database *database, uint64_t generation, struct profile *into,
                                  struct chunk_reader **ret)
{
    CLEANUP(chunk_reader_destroy_pointer) struct chunk_reader *reader = calloc(1, sizeof(*reader));
    TRY_ALLOC(reader);
    *reader = (struct chunk_reader){.database = database, .generation = generation, .profile = into};
    TRY_ALLOC(reader->zstd = ZSTD_createDCtx());
    *ret = TAKE(reader);
    return NULL;
}

void chunk_reader_destroy(struct chunk_reader *reader)
{
    for (enum word_kind kind = 0; kind < WORD_KIND_COUNT; kind++) {
        MAP_EACH(entry, &reader->chunks[kind]) {
            free(((struct chunk *)entry->value)->bytes);
            free(entry->value);
        }
        map_deinit(&reader->chunks[kind]);
    }
    vector_deinit(&reader->calls);
    ZSTD_freeDCtx(reader->zstd);
    free(reader);
}

static struct error *unpack(struct chunk_reader *reader, enum word_kind kind, struct text packed, struct chunk *chunk)
{
    unsigned long long size = ZSTD_getFrameContentSize(packed.bytes, packed.length);
    if (!size || size > CHUNK_MAX_BYTES)
        return error_damaged("a part of the dictionary has a bad heading");
    TRY_ALLOC(chunk->bytes = malloc(size));
    chunk->size = size;
    if (ZSTD_decompressDCtx(reader->zstd, chunk->bytes, size, packed.bytes, packed.length) != size)
        return error_damaged("a part of the dictionary cannot be decompressed");
    struct cursor rest = cursor_of(chunk->bytes, size);
    while (cursor_left(&rest) && chunk->count < chunk_records(kind)) {
        chunk->records[chunk->count++].offset = (uint32_t)(rest.at - chunk->bytes);
        cursor_bytes(&rest, cursor_uleb(&rest));
    }
    return rest.failed || cursor_left(&rest) ? error_damaged("a part of the dictionary is malformed") : NULL;
}

/* One that is not there is empty. */
static struct error *load_chunk(struct chunk_reader *reader, enum word_kind kind, uint64_t number, struct chunk **ret)
{
    AUTO_FREE struct chunk *chunk = calloc(1, sizeof(*chunk) + chunk_records(kind) * sizeof(struct record));
    TRY_ALLOC(chunk && map_put(&reader->chunks[kind], number, chunk));
    *ret = TAKE(chunk);
    CLEANUP(rows_deinit)
    struct rows rows = database_select(
        reader->database, SQL("SELECT records FROM chunks WHERE generation = ? AND kind = ? AND number = ?",
                              reader->generation, kind, number));
    if (rows_next(&rows))
        TRY(unpack(reader, kind, rows_blob(&rows, 0), *ret));
    return rows_finish(&rows);
}

static inline struct error *find_record(struct chunk_reader *reader, enum word_kind kind, uint64_t id,
                                        struct record **ret, struct cursor *bytes_ret)
{
    uint32_t records = chunk_records(kind), number = (uint32_t)id / records, within = (uint32_t)id % records;
    struct chunk *chunk = map_get(&reader->chunks[kind], number);
    if (!chunk)
        TRY(load_chunk(reader, kind, number, &chunk));
    if (id > UINT32_MAX || within >= chunk->count)
        return error_damaged("the dictionary lacks a stack or a name");
    *ret = &chunk->records[within];
    if (!(*ret)->row_plus_one) {
        struct cursor rest = cursor_of(chunk->bytes + (*ret)->offset, chunk->size - (*ret)->offset);
        *bytes_ret = cursor_split(&rest, cursor_uleb(&rest));
    }
    return NULL;
}

static struct error *check_end(const struct cursor *bytes)
{
    return bytes->failed || cursor_left(bytes) ? error_damaged("a record of the dictionary is malformed") : NULL;
}

static struct error *copy_binary(struct chunk_reader *reader, struct cursor bytes, uint32_t *ret)
{
    struct profile_binary binary = {0};
    TRY(chunk_reader_copy(reader, WORD_STRING, cursor_uleb(&bytes), &binary.path));
    TRY(chunk_reader_copy(reader, WORD_STRING, cursor_uleb(&bytes), &binary.build_id));
    binary.flags = (uint32_t)cursor_uleb(&bytes);
    binary.mapped_offset = cursor_uleb(&bytes);
    binary.mapped_bytes = cursor_uleb(&bytes);
    TRY(check_end(&bytes));
    return profile_intern_binary(reader->profile, binary, ret);
}

static struct error *copy_location(struct chunk_reader *reader, struct cursor bytes, uint32_t *ret)
{
    struct profile_location location = {.kind = (uint32_t)cursor_uleb(&bytes)};
    TRY(chunk_reader_copy(reader, WORD_BINARY, cursor_uleb(&bytes), &location.binary));
    location.address = location.function_start = cursor_uleb(&bytes);
    struct profile_symbol symbols[PROFILE_MAX_SYMBOLS_PER_LOCATION];
    while (cursor_left(&bytes) && location.symbol_count < ARRAY_SIZE(symbols)) {
        struct profile_symbol symbol = {0};
        TRY(chunk_reader_copy(reader, WORD_STRING, cursor_uleb(&bytes), &symbol.name));
        TRY(chunk_reader_copy(reader, WORD_STRING, cursor_uleb(&bytes), &symbol.file));
        symbol.line = (uint32_t)cursor_uleb(&bytes);
        symbols[location.symbol_count++] = symbol;
    }
    TRY(check_end(&bytes));
    return profile_intern_named_location(reader->profile, location, symbols, ret);
}

static struct error *copy_stack(struct chunk_reader *reader, uint64_t id, uint32_t *ret)
{
    *ret = 0;
    reader->calls.count = 0;
    while (id) {
        struct record *record;
        struct cursor bytes = {0};
        TRY(find_record(reader, WORD_STACK, id, &record, &bytes));
        if (record->row_plus_one) {
            *ret = record->row_plus_one - 1;
            break;
        }
        uint64_t back = cursor_uleb(&bytes), location = cursor_uleb(&bytes);
        bytes.failed |= !back || back > id;
        TRY(check_end(&bytes));
        TRY_ALLOC(VECTOR_PUSH(&reader->calls, (struct call){record, location}));
        id -= back;
    }
    while (reader->calls.count) {
        struct call call = reader->calls.items[--reader->calls.count];
        struct profile_stack stack = {.caller = *ret};
        TRY(chunk_reader_copy(reader, WORD_LOCATION, call.location, &stack.location));
        TRY(profile_intern_stack(reader->profile, stack, ret));
        call.record->row_plus_one = *ret + 1;
    }
    return NULL;
}

struct error *chunk_reader_copy(struct chunk_reader *reader, enum word_kind kind, uint64_t id, uint32_t *ret)
{
    if (kind == WORD_STACK)
        return copy_stack(reader, id, ret);
    struct record *record;
    struct cursor bytes = {0};
    TRY(find_record(reader, kind, id, &record, &bytes));
    if (record->row_plus_one) {
        *ret = record->row_plus_one - 1;
        return NULL;
    }
    if (kind == WORD_STRING)
        TRY(profile_intern_string(reader->profile, (struct text){(const char *)bytes.at, cursor_left(&bytes)}, ret));
    else
        TRY(kind == WORD_BINARY ? copy_binary(reader, bytes, ret) : copy_location(reader, bytes, ret));
    record->row_plus_one = *ret + 1;
    return NULL;
}

struct error *chunk_reader_count(struct chunk_reader *reader, enum word_kind kind, size_t *ret)
{
    uint64_t last;
    TRY(database_get(reader->database,
                     SQL("SELECT max(number) FROM chunks WHERE generation = ? AND kind = ?", reader->generation, kind),
                     &last, 1));
    struct chunk *chunk = map_get(&reader->chunks[kind], last);
    if (!chunk)
        TRY(load_chunk(reader, kind, last, &chunk));
    *ret = last * chunk_records(kind) + chunk->count;
    return NULL;
}
