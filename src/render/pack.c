#include "render/pack.h"

enum {
    ALIGNMENT = 8
};

void pack_begin(struct pack *pack)
{
    *pack = (struct pack){.about.buffer = &pack->about_text, .columns.buffer = &pack->columns_text};
    json_open_object(&pack->about, NULL);
    json_open_object(&pack->columns, NULL);
}

void pack_deinit(struct pack *pack)
{
    buffer_deinit(&pack->bytes);
    buffer_deinit(&pack->about_text);
    buffer_deinit(&pack->columns_text);
}

static inline double load(const struct pack_field *field, size_t row)
{
    const void *value = (const char *)field->items + row * field->item_bytes + field->offset;
    switch (field->type) {
    case FIELD_U8:
        return *(const uint8_t *)value;
    case FIELD_U16:
        return *(const uint16_t *)value;
    case FIELD_U32:
        return *(const uint32_t *)value;
    case FIELD_U64:
        return (double)*(const uint64_t *)value;
    case FIELD_DOUBLE:
        break;
    }
    return *(const double *)value;
}

static size_t narrowest_bytes(const struct pack_field *field)
{
    double largest = 0;
    for (size_t row = 0; row < field->count; row++) {
        double value = load(field, row);
        if (!(value >= 0 && value <= UINT32_MAX) || value != (uint32_t)value)
            return sizeof(double);
        largest = MAX(largest, value);
    }
    return largest > UINT16_MAX ? 4 : largest > UINT8_MAX ? 2 : 1;
}

/* Lists a column, and returns the room for it; NULL on failure. */
static void *add_column(struct pack *pack, const char *name, size_t count, size_t value_bytes)
{
    static const char *const types[] = {[1] = "u8", [2] = "u16", [4] = "u32", [8] = "f64"};
    buffer_append(&pack->bytes, (const char[ALIGNMENT]){0}, -pack->bytes.length % ALIGNMENT);
    json_open_array(&pack->columns, name);
    json_string(&pack->columns, NULL, types[value_bytes]);
    json_integer(&pack->columns, NULL, pack->bytes.length);
    json_integer(&pack->columns, NULL, count);
    json_close_array(&pack->columns);
    return buffer_extend(&pack->bytes, count * value_bytes);
}

void pack_column(struct pack *pack, const char *name, struct pack_field field)
{
    size_t value_bytes = narrowest_bytes(&field);
    void *values = add_column(pack, name, field.count, value_bytes);
    for (size_t row = 0; values && row < field.count; row++) {
        double value = load(&field, row);
        if (value_bytes == 1)
            ((uint8_t *)values)[row] = (uint8_t)value;
        else if (value_bytes == 2)
            ((uint16_t *)values)[row] = (uint16_t)value;
        else if (value_bytes == 4)
            ((uint32_t *)values)[row] = (uint32_t)value;
        else
            ((double *)values)[row] = value;
    }
}

void pack_bytes(struct pack *pack, const char *name, const struct buffer *bytes)
{
    void *room = add_column(pack, name, bytes->length, 1);
    if (room)
        memcpy(room, buffer_string(bytes), bytes->length);
    pack->bytes.failed |= bytes->failed;
}

struct error *pack_finish(struct pack *pack)
{
    json_close_object(&pack->about);
    json_close_object(&pack->columns);
    size_t start = pack->bytes.length;
    buffer_printf(&pack->bytes, "{\"columns\": %s, \"about\": %s}", buffer_string(&pack->columns_text),
                  buffer_string(&pack->about_text));
    uint32_t json_bytes = (uint32_t)(pack->bytes.length - start);
    buffer_append(&pack->bytes, &json_bytes, sizeof(json_bytes));
    TRY_ALLOC(!pack->bytes.failed && !pack->about_text.failed && !pack->columns_text.failed);
    return NULL;
}
