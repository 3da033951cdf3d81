#include "service/store/dictionary.h"

#include <zstd.h>

#include "base/protobuf.h"
#include "service/refusal.h"

enum {
    INDEX_BYTES_PER_ROW = 20, /* on average, in a table that is between a third and two thirds full */
    COMPRESSION_LEVEL = 1,
};

struct dictionary {
    uint64_t generation;
    struct profile *words;
    size_t saved[WORD_KIND_COUNT];
    size_t last_chunk_bytes[WORD_KIND_COUNT]; /* on disk, of the chunk that will be written again */
    size_t string_bytes, disk_bytes;
    struct fingerprint_cache *cache;
    ZSTD_CCtx *zstd;
    struct buffer record, chunk, packed;

    const struct profile *source;
    const fingerprint *fingerprints;
    VECTOR(uint32_t) ids[WORD_KIND_COUNT]; /* for each of its rows, the id plus one; a binary has two, by `by_name` */
    VECTOR(uint32_t) path;
};

static struct error *load_kind(struct dictionary *dictionary, struct chunk_reader *reader, enum word_kind kind)
{
    TRY(chunk_reader_count(reader, kind, &dictionary->saved[kind]));
    for (size_t id = 0; id < dictionary->saved[kind]; id++) {
        uint32_t row;
        TRY(chunk_reader_copy(reader, kind, id, &row));
        if (row != id)
            return error_damaged("the dictionary has a word twice");
    }
    return NULL;
}

struct error *dictionary_load(struct database *database, uint64_t generation, struct dictionary **ret)
{
    CLEANUP(dictionary_destroy_pointer) struct dictionary *dictionary = calloc(1, sizeof(*dictionary));
    TRY_ALLOC(dictionary && (dictionary->zstd = ZSTD_createCCtx()));
    TRY_ALLOC(dictionary->cache = fingerprint_cache_create());
    dictionary->generation = generation;
    TRY(profile_create(&dictionary->words));
    CLEANUP(chunk_reader_destroy_pointer) struct chunk_reader *reader = NULL;
    TRY(chunk_reader_create(database, generation, dictionary->words, &reader));
    for (enum word_kind kind = 0; kind < WORD_KIND_COUNT; kind++) {
        TRY(load_kind(dictionary, reader, kind));
        uint64_t bytes[2];
        TRY(database_get(database,
                         SQL("SELECT sum(length(records)), sum(length(records) * (number = ?)) FROM chunks"
                             " WHERE generation = ? AND kind = ?",
                             dictionary->saved[kind] / chunk_records(kind), generation, kind),
                         bytes, ARRAY_SIZE(bytes)));
        dictionary->disk_bytes += bytes[0];
        dictionary->last_chunk_bytes[kind] = bytes[1];
    }
    VECTOR_EACH(string, &dictionary->words->strings)
        dictionary->string_bytes += string->length;
    *ret = TAKE(dictionary);
    return NULL;
}

void dictionary_destroy(struct dictionary *dictionary)
{
    profile_destroy_pointer(&dictionary->words);
    if (dictionary->cache)
        fingerprint_cache_destroy(dictionary->cache);
    ZSTD_freeCCtx(dictionary->zstd);
    buffer_deinit(&dictionary->record);
    buffer_deinit(&dictionary->chunk);
    buffer_deinit(&dictionary->packed);
    for (enum word_kind kind = 0; kind < WORD_KIND_COUNT; kind++)
        vector_deinit(&dictionary->ids[kind]);
    vector_deinit(&dictionary->path);
    free(dictionary);
}

#define TABLE_BYTES(table) ((table).count * (sizeof(*(table).items) + INDEX_BYTES_PER_ROW))

struct dictionary_size dictionary_size(const struct dictionary *dictionary)
{
    const struct profile *words = dictionary->words;
    return (struct dictionary_size){
        .generation = dictionary->generation,
        .stacks = words->stacks.count - 1,
        .memory_bytes = dictionary->string_bytes + TABLE_BYTES(words->strings) + TABLE_BYTES(words->binaries) +
                        TABLE_BYTES(words->locations) + TABLE_BYTES(words->stacks) +
                        words->symbols.count * sizeof(*words->symbols.items),
        .disk_bytes = dictionary->disk_bytes,
    };
}

struct error *dictionary_begin(struct dictionary *dictionary, const struct profile *profile, const fingerprint *stacks)
{
    dictionary->source = profile;
    dictionary->fingerprints = stacks;
    for (enum word_kind kind = 0; kind < WORD_KIND_COUNT; kind++) {
        size_t count = word_count(profile, kind) * (kind == WORD_BINARY ? 2 : 1) + 1;
        TRY_ALLOC(VECTOR_RESERVE(&dictionary->ids[kind], count));
        memset(dictionary->ids[kind].items, 0, count * sizeof(uint32_t));
    }
    dictionary->ids[WORD_STACK].items[0] = 1;
    return NULL;
}

static struct error *add_string(struct dictionary *dictionary, uint32_t row, uint32_t *ret)
{
    uint32_t *known = &dictionary->ids[WORD_STRING].items[row];
    if (!*known) {
        struct text text = dictionary->source->strings.items[row];
        size_t count = dictionary->words->strings.count;
        TRY(profile_intern_string(dictionary->words, text, ret));
        dictionary->string_bytes += *ret == count ? text.length : 0;
        *known = *ret + 1;
    }
    *ret = *known - 1;
    return NULL;
}

static struct error *add_binary(struct dictionary *dictionary, uint32_t row, bool by_name, uint32_t *ret)
{
    uint32_t *known = &dictionary->ids[WORD_BINARY].items[row * 2 + by_name];
    if (row && !*known) {
        struct profile_binary binary = kept_binary(&dictionary->source->binaries.items[row], by_name);
        TRY(add_string(dictionary, binary.path, &binary.path));
        TRY(add_string(dictionary, binary.build_id, &binary.build_id));
        TRY(profile_intern_binary(dictionary->words, binary, ret));
        *known = *ret + 1;
    }
    *ret = row ? *known - 1 : 0;
    return NULL;
}

static struct error *add_location(struct dictionary *dictionary, uint32_t row, uint32_t *ret)
{
    const struct profile_location *from = &dictionary->source->locations.items[row];
    struct profile_location location = kept_location(from);
    TRY(add_binary(dictionary, from->binary, from->symbol_count, &location.binary));

    struct profile_symbol symbols[PROFILE_MAX_SYMBOLS_PER_LOCATION];
    for (size_t i = 0; i < from->symbol_count; i++) {
        const struct profile_symbol *symbol = &dictionary->source->symbols.items[from->first_symbol + i];
        symbols[i] = (struct profile_symbol){.line = symbol->line};
        TRY(add_string(dictionary, symbol->name, &symbols[i].name));
        TRY(add_string(dictionary, symbol->file, &symbols[i].file));
    }
    return profile_intern_named_location(dictionary->words, location, symbols, ret);
}

void dictionary_prefetch(const struct dictionary *dictionary, uint32_t stack)
{
    fingerprint_cache_prefetch(dictionary->cache, dictionary->fingerprints[stack]);
}

struct error *dictionary_add_stack(struct dictionary *dictionary, uint32_t stack, uint32_t *ret)
{
    const struct profile_stack *stacks = dictionary->source->stacks.items;
    uint32_t *stack_ids = dictionary->ids[WORD_STACK].items, *location_ids = dictionary->ids[WORD_LOCATION].items;
    dictionary->path.count = 0;
    for (; !stack_ids[stack]; stack = stacks[stack].caller) {
        uint32_t id = fingerprint_cache_get(dictionary->cache, dictionary->fingerprints[stack]);
        if (id) {
            stack_ids[stack] = id + 1;
            break;
        }
        TRY_ALLOC(VECTOR_PUSH(&dictionary->path, stack));
    }
    *ret = stack_ids[stack] - 1;
    while (dictionary->path.count) {
        stack = dictionary->path.items[--dictionary->path.count];
        uint32_t location = stacks[stack].location;
        struct profile_stack call = {.caller = *ret, .location = location_ids[location] - 1};
        if (!location_ids[location]) {
            TRY(add_location(dictionary, location, &call.location));
            location_ids[location] = call.location + 1;
        }
        TRY(profile_intern_stack(dictionary->words, call, ret));
        stack_ids[stack] = *ret + 1;
        fingerprint_cache_put(dictionary->cache, dictionary->fingerprints[stack], *ret);
    }
    return NULL;
}

#define PUT_NUMBERS(buffer, ...) \
    put_numbers(buffer, (const uint64_t[]){__VA_ARGS__}, ARRAY_SIZE(((const uint64_t[]){__VA_ARGS__})))

static void put_numbers(struct buffer *buffer, const uint64_t *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        proto_put_varint(buffer, numbers[i]);
}

static void put_record(struct buffer *record, const struct profile *words, enum word_kind kind, size_t id)
{
    if (kind == WORD_STRING) {
        buffer_append(record, words->strings.items[id].bytes, words->strings.items[id].length);
    } else if (kind == WORD_BINARY) {
        const struct profile_binary *binary = &words->binaries.items[id];
        PUT_NUMBERS(record, binary->path, binary->build_id, binary->flags, binary->mapped_offset, binary->mapped_bytes);
    } else if (kind == WORD_LOCATION) {
        const struct profile_location *location = &words->locations.items[id];
        PUT_NUMBERS(record, location->kind, location->binary, location->address);
        for (size_t i = 0; i < location->symbol_count; i++) {
            const struct profile_symbol *symbol = &words->symbols.items[location->first_symbol + i];
            PUT_NUMBERS(record, symbol->name, symbol->file, symbol->line);
        }
    } else {
        PUT_NUMBERS(record, id - words->stacks.items[id].caller, words->stacks.items[id].location);
    }
}

/* Leaves the words from `first` until `end` in `packed`. */
static struct error *pack(struct dictionary *dictionary, enum word_kind kind, size_t first, size_t end)
{
    struct buffer *record = &dictionary->record, *chunk = &dictionary->chunk, *packed = &dictionary->packed;
    buffer_clear(chunk);
    buffer_clear(packed);
    for (size_t id = first; id < end; id++) {
        buffer_clear(record);
        put_record(record, dictionary->words, kind, id);
        proto_put_varint(chunk, record->length);
        buffer_append(chunk, buffer_string(record), record->length);
    }
    if (chunk->length > CHUNK_MAX_BYTES)
        return REFUSE(REFUSAL_TOO_LARGE, "its names are too long");
    size_t room = ZSTD_compressBound(chunk->length);
    TRY_ALLOC(!record->failed && !chunk->failed && buffer_extend(packed, room));
    size_t size =
        ZSTD_compressCCtx(dictionary->zstd, packed->bytes, room, chunk->bytes, chunk->length, COMPRESSION_LEVEL);
    TRY_ALLOC(!ZSTD_isError(size));
    packed->length = size;
    return NULL;
}

struct error *dictionary_save(struct dictionary *dictionary, struct database *database)
{
    for (enum word_kind kind = 0; kind < WORD_KIND_COUNT; kind++) {
        size_t count = word_count(dictionary->words, kind), records = chunk_records(kind);
        while (dictionary->saved[kind] < count) {
            size_t number = dictionary->saved[kind] / records, end = MIN(count, (number + 1) * records);
            TRY(pack(dictionary, kind, number * records, end));
            TRY(database_run(database,
                             SQL_BLOB("INSERT OR REPLACE INTO chunks VALUES (?, ?, ?, ?)",
                                      buffer_text(&dictionary->packed), dictionary->generation, kind, number)));
            dictionary->saved[kind] = end;
            dictionary->disk_bytes += dictionary->packed.length - dictionary->last_chunk_bytes[kind];
            dictionary->last_chunk_bytes[kind] = end % records ? dictionary->packed.length : 0;
        }
    }
    return NULL;
}
