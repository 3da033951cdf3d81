#include "format/perf_data/header.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/hash.h"
#include "format/perf_data/features.h"

enum {
    SECTION_BYTES = 2 * sizeof(uint64_t),
    FEATURES_AT = 72,
};

void data_header_deinit(struct data_header *header)
{
    VECTOR_EACH(event, &header->events)
        free(event->name);
    MAP_EACH(entry, &header->builds)
        free(entry->value);
    vector_deinit(&header->events);
    map_deinit(&header->event_rows);
    map_deinit(&header->builds);
    buffer_deinit(&header->command_line);
}

struct data_event *data_header_event(const struct data_header *header, uint64_t id)
{
    uintptr_t row = (uintptr_t)map_get(&header->event_rows, id);
    return row ? &header->events.items[row - 1] : NULL;
}

struct stated_build *data_header_build(const struct data_header *header, const char *path)
{
    return map_get(&header->builds, hash_bytes(path, strlen(path)));
}

void data_build_id_format(const uint8_t *bytes, size_t size, char ret[DATA_BUILD_ID_TEXT_BYTES])
{
    *ret = '\0';
    for (size_t i = 0; i < MIN(size, DATA_BUILD_ID_BYTES); i++)
        snprintf(ret + 2 * i, 3, "%02x", bytes[i]);
}

static struct error *add_event(struct data_header *header, struct cursor attributes, struct cursor ids)
{
    if (attributes.failed || ids.failed || cursor_left(&attributes) < PERF_ATTR_SIZE_VER0)
        return error_new("the description of event %zu is damaged or cut short", header->events.count + 1);
    if (header->events.count == DATA_EVENT_LIMIT)
        return error_new("more than the limit of %d events", DATA_EVENT_LIMIT);
    struct data_event event = {0};
    cursor_copy(&attributes, &event.attributes, MIN(cursor_left(&attributes), sizeof(event.attributes)));
    header->has_switch_records |= event.attributes.context_switch;
    TRY_ALLOC(VECTOR_PUSH(&header->events, event));
    while (cursor_left(&ids) >= sizeof(uint64_t))
        TRY_ALLOC(map_put(&header->event_rows, cursor_u64(&ids), (void *)header->events.count));
    return NULL;
}

/* Reads an offset and a size, and gives what they describe. */
static struct cursor read_section(struct cursor *table, struct cursor file)
{
    cursor_bytes(&file, cursor_u64(table));
    uint64_t size = cursor_u64(table);
    return table->failed ? *table : cursor_split(&file, size);
}

static struct error *read_events(struct data_header *header, struct cursor file, struct cursor table,
                                 uint64_t entry_bytes)
{
    if (table.failed || entry_bytes < PERF_ATTR_SIZE_VER0 + SECTION_BYTES || cursor_left(&table) < entry_bytes)
        return error_new("offset 16: the table of events is damaged or cut short");
    for (size_t id_bytes = 0; cursor_left(&table) >= entry_bytes;) {
        size_t offset = (size_t)(table.at - file.at);
        struct cursor attributes = cursor_split(&table, entry_bytes - SECTION_BYTES), ids = read_section(&table, file);
        if ((id_bytes += cursor_left(&ids)) > cursor_left(&file)) /* so the lists overlap */
            cursor_fail(&ids);
        TRY(error_wrap(add_event(header, attributes, ids), "offset %zu", offset));
    }
    return NULL;
}

static bool has_feature(const uint64_t *features, unsigned feature)
{
    return features[feature / 64] >> feature % 64 & 1;
}

struct error *data_header_read(struct data_header *header, struct cursor file, struct data_extent *ret)
{
    struct cursor fields = file;
    cursor_u64(&fields);
    uint64_t header_bytes = cursor_u64(&fields), entry_bytes = cursor_u64(&fields);
    struct cursor events = read_section(&fields, file);
    *ret = (struct data_extent){.records = file, .offset = cursor_u64(&fields)};
    uint64_t size = cursor_u64(&fields), features[DATA_FEATURE_BITS / 64] = {0};
    cursor_bytes(&fields, SECTION_BYTES); /* the names of events, until perf 3.11 */
    if (header_bytes > FEATURES_AT)
        cursor_copy(&fields, features, sizeof(features));
    if (fields.failed)
        return error_new("offset %zu: the header is cut short", cursor_left(&file));
    if (has_feature(features, FEATURE_DIRECTORY))
        return data_feature_read(header, FEATURE_DIRECTORY, fields);
    TRY(read_events(header, file, events, entry_bytes));
    if (!cursor_bytes(&ret->records, ret->offset))
        return error_new("its records should begin at offset %" PRIu64 ", which is past its end", ret->offset);

    /* perf fills in the size, and writes the features, only as it ends. */
    if (!size || size > cursor_left(&ret->records)) {
        ret->damage = size ? "the file is cut short" : "perf was killed, or is still recording";
        return NULL;
    }
    struct cursor table = ret->records;
    ret->records = cursor_split(&table, size);
    for (unsigned feature = 0; feature < DATA_FEATURE_BITS; feature++) {
        struct cursor section = has_feature(features, feature) ? read_section(&table, file) : (struct cursor){0};
        if (section.failed)
            ret->damage = "the sections after the records are damaged or cut short";
        else if (cursor_left(&section))
            TRY(data_feature_read(header, feature, section));
    }
    return NULL;
}

static struct error *take_attributes(struct data_header *header, struct cursor body)
{
    struct cursor fields = body;
    cursor_u32(&fields);
    uint32_t size = cursor_u32(&fields);
    struct cursor attributes = cursor_split(&body, size ? size : PERF_ATTR_SIZE_VER0);
    return add_event(header, attributes, body);
}

/* Until perf 3.11, a pipe named its events by their `config`. */
static struct error *take_event_type(struct data_header *header, struct cursor body)
{
    uint64_t config = cursor_u64(&body);
    VECTOR_EACH(event, &header->events) {
        if (event->attributes.config == config && !event->name)
            return data_event_rename(event, body);
    }
    return NULL;
}

struct error *data_header_take(struct data_header *header, const struct data_record *record)
{
    struct cursor body = data_record_body(record);
    switch (record->type) {
    case DATA_ATTRIBUTES:
        return error_wrap(take_attributes(header, body), "offset %" PRIu64, record->offset);
    case DATA_EVENT_TYPE:
        return take_event_type(header, body);
    case DATA_TRACING_DATA:
        return data_feature_read(header, FEATURE_TRACING_DATA, record->payload);
    case DATA_BUILD_ID:
        return data_feature_read(header, FEATURE_BUILD_IDS, record->bytes);
    case DATA_FEATURE: {
        uint64_t feature = cursor_u64(&body);
        return data_feature_read(header, feature, body);
    }
    case DATA_EVENT_UPDATE: {
        bool is_name = cursor_u64(&body) == DATA_UPDATE_NAME;
        struct data_event *event = data_header_event(header, cursor_u64(&body));
        return is_name && event ? data_event_rename(event, body) : NULL;
    }
    default:
        return NULL;
    }
}
