#include "format/jfr/types.h"

#include <endian.h>

/* The metadata is a table of strings, then a tree of elements whose names and attributes are rows of that table. */
struct parser {
    struct jfr_types *types;
    struct cursor *cursor;
    struct buffer strings;
    VECTOR(size_t) ends; /* of each string */
};

struct element {
    struct text tag, name;
    uint64_t id, type_id, dimension;
    bool is_constant;
    uint64_t children;
};

static void parser_deinit(struct parser *parser)
{
    buffer_deinit(&parser->strings);
    vector_deinit(&parser->ends);
}

void jfr_types_deinit(struct jfr_types *types)
{
    vector_deinit(&types->types);
    vector_deinit(&types->fields);
    map_deinit(&types->by_id);
}

static struct text get_listed_string(struct parser *parser)
{
    uint64_t row = jfr_get_number(parser->cursor);
    if (row >= parser->ends.count) {
        cursor_fail(parser->cursor);
        return text_of("");
    }
    size_t start = row ? parser->ends.items[row - 1] : 0;
    return (struct text){buffer_string(&parser->strings) + start, parser->ends.items[row] - start};
}

/* UINT64_MAX, which is no type's id, if it is not a number. */
static uint64_t number_of(struct text digits)
{
    const size_t max_digits = 19;
    uint64_t value = 0;
    for (size_t i = 0; i < digits.length; i++) {
        if (i == max_digits || digits.bytes[i] < '0' || digits.bytes[i] > '9')
            return UINT64_MAX;
        value = value * 10 + (uint64_t)(digits.bytes[i] - '0');
    }
    return value;
}

static struct element get_element(struct parser *parser)
{
    struct element element = {.tag = get_listed_string(parser)};
    for (uint64_t left = jfr_get_count(parser->cursor); left > 0; left--) {
        struct text key = get_listed_string(parser), value = get_listed_string(parser);
        if (text_equal(key, text_of("name")))
            element.name = value;
        else if (text_equal(key, text_of("id")))
            element.id = number_of(value);
        else if (text_equal(key, text_of("class")))
            element.type_id = number_of(value);
        else if (text_equal(key, text_of("dimension")))
            element.dimension = number_of(value);
        else if (text_equal(key, text_of("constantPool")))
            element.is_constant = text_equal(value, text_of("true"));
    }
    element.children = jfr_get_count(parser->cursor);
    return element;
}

static struct error *add_element(struct jfr_types *types, const struct element *element)
{
    if (text_equal(element->tag, text_of("class"))) {
        struct jfr_type type = {
            .id = element->id, .kind = jfr_kind_named(element->name), .first_field = types->fields.count};
        TRY_ALLOC(VECTOR_PUSH(&types->types, type));
    } else if (text_equal(element->tag, text_of("field")) && types->types.count) {
        struct jfr_field field = {.type_id = element->type_id,
                                  .name = jfr_field_named(element->name),
                                  .is_array = element->dimension > 0,
                                  .is_constant = element->is_constant};
        TRY_ALLOC(VECTOR_PUSH(&types->fields, field));
        types->types.items[types->types.count - 1].field_count++;
    }
    return NULL;
}

static struct error *link_types(struct jfr_types *types)
{
    VECTOR_EACH(type, &types->types) {
        TRY_ALLOC(map_put(&types->by_id, type->id, type));
        types->by_kind[type->kind] = type;
    }
    VECTOR_EACH(field, &types->fields)
        field->type = jfr_type_with_id(types, field->type_id);
    return NULL;
}

struct error *jfr_types_read(struct jfr_types *types, struct cursor *metadata)
{
    CLEANUP(parser_deinit) struct parser parser = {.types = types, .cursor = metadata};
    for (int i = 0; i < 3; i++) /* its time, duration and serial number */
        jfr_get_number(metadata);
    for (uint64_t left = jfr_get_count(metadata); left > 0 && !metadata->failed; left--) {
        jfr_get_string(metadata, &parser.strings);
        TRY_ALLOC(!parser.strings.failed && VECTOR_PUSH(&parser.ends, parser.strings.length));
    }
    /* Elements come depth first, so each field follows its class, and the tree's shape is of no interest. */
    for (uint64_t left = 1; left > 0 && !metadata->failed; left--) {
        struct element element = get_element(&parser);
        TRY(add_element(types, &element));
        left += element.children;
    }
    return link_types(types);
}

static void get_fields(const struct jfr_types *types, const struct jfr_type *type, struct cursor *cursor,
                       unsigned depth, uint64_t *values);

static uint64_t get_one(const struct jfr_types *types, const struct jfr_type *type, struct cursor *cursor,
                        unsigned depth)
{
    uint64_t place = cursor_left(cursor);
    switch (type->kind) {
    case JFR_BOOLEAN:
    case JFR_BYTE:
        return cursor_u8(cursor);
    case JFR_CHAR:
    case JFR_SHORT:
    case JFR_INT:
    case JFR_LONG:
        return jfr_get_number(cursor);
    case JFR_FLOAT:
        return be32toh(cursor_u32(cursor));
    case JFR_DOUBLE:
        return be64toh(cursor_u64(cursor));
    case JFR_STRING:
        jfr_get_string(cursor, NULL);
        return place;
    default:
        get_fields(types, type, cursor, depth + 1, NULL);
        return place;
    }
}

static uint64_t get_item(const struct jfr_types *types, const struct jfr_field *field, struct cursor *cursor,
                         unsigned depth)
{
    if (field->is_constant)
        return jfr_get_number(cursor);
    if (field->type)
        return get_one(types, field->type, cursor, depth);
    cursor_fail(cursor);
    return 0;
}

static void get_fields(const struct jfr_types *types, const struct jfr_type *type, struct cursor *cursor,
                       unsigned depth, uint64_t *values)
{
    /* Values without bytes could be had in any number for nothing. */
    if (depth > JFR_MAX_NESTING || !type->field_count)
        cursor_fail(cursor);
    for (size_t i = 0; i < type->field_count && !cursor->failed; i++) {
        const struct jfr_field *field = &types->fields.items[type->first_field + i];
        uint64_t value = field->is_array ? cursor_left(cursor) : get_item(types, field, cursor, depth);
        for (uint64_t left = field->is_array ? jfr_get_count(cursor) : 0; left > 0 && !cursor->failed; left--)
            get_item(types, field, cursor, depth);
        if (values)
            values[field->name] = value;
    }
}

void jfr_get_value(const struct jfr_types *types, const struct jfr_type *type, struct cursor *cursor,
                   struct jfr_record *record_ret)
{
    if (record_ret) {
        *record_ret = (struct jfr_record){.type = type, .bytes = *cursor};
        get_fields(types, type, cursor, 0, record_ret->values);
    } else {
        get_one(types, type, cursor, 0);
    }
}

const struct jfr_field *jfr_type_field(const struct jfr_types *types, const struct jfr_type *type,
                                       enum jfr_field_name name)
{
    for (size_t i = 0; type && i < type->field_count; i++) {
        if (types->fields.items[type->first_field + i].name == name)
            return &types->fields.items[type->first_field + i];
    }
    return NULL;
}

struct cursor jfr_record_part(const struct jfr_record *record, enum jfr_field_name name)
{
    struct cursor part = record->bytes;
    cursor_bytes(&part, cursor_left(&part) - MIN(record->values[name], cursor_left(&part)));
    return part;
}
