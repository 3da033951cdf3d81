#include "service/config/json_value.h"

#include <math.h>

#include "base/json_reader.h"

#define NESTING_LIMIT 64

static struct error *read_value(struct pool *pool, struct json_reader *json, unsigned depth, struct value *ret);

static struct error *read_list(struct pool *pool, struct json_reader *json, unsigned depth, enum value_kind kind,
                               struct value *ret)
{
    if (depth == NESTING_LIMIT)
        return error_new("nested deeper than the limit of %d", NESTING_LIMIT);
    CLEANUP(vector_deinit) VECTOR(struct value) found = {0};
    bool is_object = kind == VALUE_OBJECT;
    (is_object ? json_enter_object : json_enter_array)(json);
    for (struct text key; is_object ? json_next_key(json, &key) : json_next_element(json);) {
        const char *name = NULL;
        if (is_object)
            TRY(pool_copy(pool, key, &name));
        if (is_object && found.count == VALUE_FIELD_LIMIT)
            return error_new("an object has more than the limit of %d fields", VALUE_FIELD_LIMIT);
        struct value item;
        TRY(read_value(pool, json, depth + 1, &item));
        item.key = name;
        const struct value *earlier =
            is_object && found.count ? value_find(&(struct value){.items = found.items, .count = found.count}, name)
                                     : NULL;
        if (earlier)
            found.items[earlier - found.items] = item;
        else
            TRY_ALLOC(VECTOR_PUSH(&found, item));
    }
    struct value *items;
    TRY(value_create_list(pool, kind, found.count, ret, &items));
    VECTOR_EACH(item, &found)
        *items++ = *item;
    return NULL;
}

static struct value value_of_real(double real)
{
    if (real == trunc(real) && fabs(real) <= 0x1p53)
        return (struct value){.kind = VALUE_INTEGER, .integer = (int64_t)real};
    return (struct value){.kind = VALUE_FLOAT, .real = real};
}

static struct error *read_value(struct pool *pool, struct json_reader *json, unsigned depth, struct value *ret)
{
    *ret = (struct value){.kind = VALUE_NULL};
    switch (json_peek(json)) {
    case JSON_OBJECT:
        return read_list(pool, json, depth, VALUE_OBJECT, ret);
    case JSON_ARRAY:
        return read_list(pool, json, depth, VALUE_ARRAY, ret);
    case JSON_STRING:
        ret->kind = VALUE_STRING;
        return pool_copy(pool, json_read_string(json), &ret->string);
    case JSON_NUMBER:
        *ret = value_of_real(json_read_number(json));
        return NULL;
    case JSON_BOOLEAN:
        *ret = value_of_bool(json_read_boolean(json));
        return NULL;
    default:
        json_skip(json);
        return NULL;
    }
}

struct error *value_of_json(struct pool *pool, struct text text, struct value *ret)
{
    CLEANUP(json_reader_deinit) struct json_reader json = json_reader_of_text(text);
    TRY(read_value(pool, &json, 0, ret));
    return json_finish(&json);
}
