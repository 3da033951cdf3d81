#include "format/jfr/chunk.h"

#include "base/clock.h"
#include "base/hash.h"

void jfr_chunk_note_damage(struct jfr_chunk *chunk, size_t offset, const char *damage)
{
    if (!chunk->damage || offset < chunk->damage_offset) {
        chunk->damage = damage;
        chunk->damage_offset = offset;
    }
}

static bool event_at(const struct jfr_chunk *chunk, size_t offset, struct jfr_event *ret)
{
    struct cursor rest = cursor_of(chunk->bytes.bytes + offset, chunk->bytes.length - offset), sized = rest;
    uint64_t size = jfr_get_number(&sized);
    struct cursor fields = cursor_split(&rest, size);
    jfr_get_number(&fields);
    *ret = (struct jfr_event){.offset = offset, .end = offset + size, .type_id = jfr_get_number(&fields)};
    ret->fields = fields;
    return !fields.failed;
}

/* Only the header can tell where an event begins, once the thread of sizes is lost. */
static size_t next_known_offset(const struct jfr_chunk *chunk, size_t after)
{
    const uint64_t known[] = {chunk->header.checkpoint_offset, chunk->header.metadata_offset};
    size_t next = chunk->bytes.length;
    for (size_t i = 0; i < ARRAY_SIZE(known); i++)
        next = known[i] > after ? MIN(next, known[i]) : next;
    return next;
}

bool jfr_next_event(struct jfr_chunk *chunk, struct jfr_event *event)
{
    for (size_t offset = MAX(event->end, JFR_HEADER_BYTES); offset < chunk->bytes.length;) {
        size_t known = next_known_offset(chunk, offset);
        if (event_at(chunk, offset, event) && event->end <= known)
            return true;
        if (!chunk->is_cut || known < chunk->bytes.length)
            jfr_chunk_note_damage(chunk, offset, "an event has an impossible size");
        offset = known;
    }
    return false;
}

/* A chunk that was never finished goes on for as long as there are events, and another may follow it. */
static void find_open_end(struct jfr_chunk *chunk)
{
    struct jfr_event event = {.end = JFR_HEADER_BYTES};
    for (size_t end = event.end; !jfr_begins_chunk(text_after(chunk->bytes, end)); end = event.end) {
        if (!event_at(chunk, end, &event))
            return;
    }
    chunk->bytes.length = event.end;
}

static struct error *read_header(struct jfr_chunk *chunk, struct text rest)
{
    struct cursor cursor = cursor_of(rest.bytes, rest.length);
    struct jfr_header header = jfr_get_header(&cursor);
    if (!jfr_begins_chunk(rest))
        return error_new("expected the header of a chunk");
    if (cursor.failed)
        return error_new("the file ends within the header of a chunk");
    if (header.major_version < 1 || header.major_version > JFR_MAJOR_VERSION)
        return error_new("this is version %u.%u of JFR, and dwell reads versions 1 and 2", header.major_version,
                         header.minor_version);
    if (!header.ticks_per_second || (!header.is_open && header.chunk_bytes < JFR_HEADER_BYTES))
        return error_new("the header of a chunk has an impossible %s", header.ticks_per_second ? "size" : "clock rate");
    chunk->header = header;
    chunk->is_cut = header.is_open || header.chunk_bytes > rest.length;
    chunk->bytes = (struct text){rest.bytes, chunk->is_cut ? rest.length : header.chunk_bytes};
    if (header.is_open)
        find_open_end(chunk);
    return NULL;
}

/* The JDK writes the metadata again whenever it gains a type, so the last has them all. */
static struct error *read_types(struct jfr_chunk *chunk)
{
    struct jfr_event last = {0};
    for (struct jfr_event event = {0}; jfr_next_event(chunk, &event);) {
        if (event.type_id == JFR_METADATA && (chunk->is_cut || last.offset != chunk->header.metadata_offset))
            last = event;
    }
    TRY(jfr_types_read(&chunk->types, &last.fields));
    if (last.fields.failed) {
        jfr_types_deinit(&chunk->types);
        chunk->types = (struct jfr_types){0};
    }
    if (last.fields.failed && (last.offset || !chunk->is_cut))
        jfr_chunk_note_damage(chunk, last.offset, last.offset ? "the metadata is malformed" : "there is no metadata");
    return NULL;
}

static struct jfr_constant *find_in_pool(const struct jfr_chunk *chunk, const struct jfr_type *type, uint64_t key)
{
    uint32_t row;
    for (struct index_probe probe = index_probe(&chunk->index, type ? hash_pair(type->id, key) : 0);
         type && index_next(&chunk->index, &probe, &row);) {
        if (chunk->constants.items[row].type == type && chunk->constants.items[row].key == key)
            return &chunk->constants.items[row];
    }
    return NULL;
}

static struct error *read_pool(struct jfr_chunk *chunk, struct cursor *cursor)
{
    const struct jfr_type *type = jfr_type_with_id(&chunk->types, jfr_get_number(cursor));
    if (!type) {
        cursor_fail(cursor);
        return NULL;
    }
    for (uint64_t left = jfr_get_count(cursor); left > 0 && !cursor->failed; left--) {
        struct jfr_constant constant = {.key = jfr_get_number(cursor), .type = type};
        constant.bytes = *cursor;
        jfr_get_value(&chunk->types, type, cursor, NULL);
        constant.bytes.end = cursor->at;
        if (cursor->failed || type->kind == JFR_UNKNOWN || find_in_pool(chunk, type, constant.key))
            continue;
        TRY_ALLOC(VECTOR_PUSH(&chunk->constants, constant) &&
                  index_add(&chunk->index, hash_pair(type->id, constant.key), chunk->constants.count - 1));
    }
    return NULL;
}

/* Checkpoints are linked from the last to the first, but going through the events finds them in a cut chunk too. */
static struct error *read_checkpoints(struct jfr_chunk *chunk)
{
    for (struct jfr_event event = {0}; jfr_next_event(chunk, &event);) {
        if (event.type_id != JFR_CHECKPOINT)
            continue;
        for (int i = 0; i < 3; i++) /* its time, duration and link */
            jfr_get_number(&event.fields);
        cursor_u8(&event.fields); /* its purpose */
        for (uint64_t left = jfr_get_count(&event.fields); left > 0 && !event.fields.failed; left--)
            TRY(read_pool(chunk, &event.fields));
        if (event.fields.failed || cursor_left(&event.fields))
            jfr_chunk_note_damage(chunk, event.offset, "a pool of constants is malformed");
    }
    return NULL;
}

struct error *jfr_chunk_init(struct jfr_chunk *chunk, struct text rest)
{
    *chunk = (struct jfr_chunk){0};
    TRY(read_header(chunk, rest));
    TRY(read_types(chunk));
    return chunk->types.types.count ? read_checkpoints(chunk) : NULL;
}

void jfr_chunk_deinit(struct jfr_chunk *chunk)
{
    jfr_types_deinit(&chunk->types);
    vector_deinit(&chunk->constants);
    index_deinit(&chunk->index);
    buffer_deinit(&chunk->text);
}

static uint64_t ticks_after(const struct jfr_chunk *chunk, uint64_t from_ns, int64_t ticks)
{
    __int128_t sum = (__int128_t)ticks * SECOND_NS / chunk->header.ticks_per_second + from_ns;
    return sum < 0 ? 0 : (uint64_t)MIN(sum, INT64_MAX);
}

uint64_t jfr_time_ns(const struct jfr_chunk *chunk, uint64_t ticks)
{
    return ticks_after(chunk, chunk->header.start_unix_ns, (int64_t)(ticks - chunk->header.start_ticks));
}

uint64_t jfr_span_ns(const struct jfr_chunk *chunk, uint64_t ticks)
{
    return ticks_after(chunk, 0, (int64_t)ticks);
}

struct jfr_constant *jfr_find_constant(const struct jfr_chunk *chunk, enum jfr_kind kind, uint64_t key)
{
    return find_in_pool(chunk, chunk->types.by_kind[kind], key);
}

struct error *jfr_chunk_charge(struct jfr_chunk *chunk, size_t bytes)
{
    chunk->bytes_looked_up += bytes;
    if (chunk->bytes_looked_up / JFR_MAX_EXPANSION > chunk->bytes.length)
        return error_new("a chunk's constants expand to more than the limit of %d times its size", JFR_MAX_EXPANSION);
    return NULL;
}

struct error *jfr_open_constant(struct jfr_chunk *chunk, const struct jfr_constant *constant, struct jfr_record *ret)
{
    if (!constant) {
        *ret = (struct jfr_record){0};
        return NULL;
    }
    struct cursor bytes = constant->bytes;
    jfr_get_value(&chunk->types, constant->type, &bytes, ret);
    return jfr_chunk_charge(chunk, cursor_left(&constant->bytes));
}

static struct error *import_string(struct jfr_chunk *chunk, struct profile *profile, struct cursor bytes, uint32_t *ret)
{
    buffer_clear(&chunk->text);
    uint64_t key = jfr_get_string(&bytes, &chunk->text);
    const struct jfr_constant *shared = key ? jfr_find_constant(chunk, JFR_STRING, key) : NULL;
    if (shared) {
        bytes = shared->bytes;
        TRY(jfr_chunk_charge(chunk, cursor_left(&bytes)));
        jfr_get_string(&bytes, &chunk->text);
    }
    TRY_ALLOC(!chunk->text.failed);
    return profile_intern_string(profile, buffer_text(&chunk->text), ret);
}

static bool is_text(const struct jfr_types *types, const struct jfr_type *type)
{
    const struct jfr_field *only = type->field_count == 1 ? &types->fields.items[type->first_field] : NULL;
    return type->kind == JFR_STRING ||
           (only && !only->is_array && !only->is_constant && only->type && only->type->kind == JFR_STRING);
}

struct error *jfr_import_text(struct jfr_chunk *chunk, struct profile *profile, const struct jfr_record *record,
                              enum jfr_field_name name, uint32_t *ret)
{
    *ret = 0;
    const struct jfr_field *field = jfr_type_field(&chunk->types, record->type, name);
    if (!field || field->is_array || !field->type || !is_text(&chunk->types, field->type))
        return NULL;
    if (!field->is_constant)
        return import_string(chunk, profile, jfr_record_part(record, name), ret);
    struct jfr_constant *constant = find_in_pool(chunk, field->type, record->values[name]);
    if (!constant)
        return NULL;
    if (!constant->has_text)
        TRY(import_string(chunk, profile, constant->bytes, &constant->text));
    constant->has_text = true;
    *ret = constant->text;
    return NULL;
}
