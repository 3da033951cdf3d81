/*
 * A description reads:
 *
 *     name: sched_wakeup
 *     ID: 316
 *     format:
 *         field:char comm[16];  offset:8;  size:16;  signed:0;
 *     print fmt: "comm=%s", REC->comm
 */
#include "profile/trace_type.h"

#include <ctype.h>

#include "profile/trace_constants.h"

static struct text trim(struct text text)
{
    while (text.length && text.bytes[text.length - 1] == '\r')
        text.length--;
    return text_trim_end(text_trim_start(text));
}

/* Takes what comes before the next `separator`, or everything. */
static struct text take_until(struct text *text, char separator)
{
    const char *end = memchr(text->bytes, separator, text->length);
    struct text part = {text->bytes, end ? (size_t)(end - text->bytes) : text->length};
    *text = text_after(*text, part.length + (end != NULL));
    return trim(part);
}

static bool take_prefix(struct text *text, const char *prefix)
{
    if (!text_starts_with(*text, prefix))
        return false;
    *text = text_trim_start(text_after(*text, strlen(prefix)));
    return true;
}

static bool parse_number(struct text text, uint16_t *ret)
{
    unsigned value = 0;
    for (size_t i = 0; i < text.length; i++) {
        value = value * 10 + (unsigned)(text.bytes[i] - '0');
        if (!isdigit((unsigned char)text.bytes[i]) || value > UINT16_MAX)
            return false;
    }
    *ret = (uint16_t)value;
    return text.length > 0;
}

/* Takes "key:number;". */
static bool take_number(struct text *line, const char *key, uint16_t *ret)
{
    struct text part = take_until(line, ';');
    return take_prefix(&part, key) && parse_number(part, ret);
}

static bool is_register_size(size_t size)
{
    return size == 1 || size == 2 || size == 4 || size == 8;
}

/* What the name of an element's type says of its size. That of a long is left to the first field that is one. */
static uint8_t size_of_element(struct text c_type, uint8_t long_size)
{
    static const struct {
        const char *suffix;
        uint8_t size;
    } sizes[] = {{"long long", 8}, {"64", 8}, {"32", 4}, {"int", 4}, {"16", 2}, {"short", 2}};
    if (text_ends_with(c_type, "_t"))
        c_type.length -= strlen("_t");
    for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
        if (text_ends_with(c_type, sizes[i].suffix))
            return sizes[i].size;
    }
    return text_ends_with(c_type, "long") ? long_size : 1;
}

/* Cuts "[16]" or "[]" off the end, and says whether it was there. The length stays 0 unless it is a plain number. */
static bool cut_brackets(struct text *text, uint16_t *length_ret)
{
    const char *open = text_ends_with(*text, "]") ? memchr(text->bytes, '[', text->length) : NULL;
    if (!open)
        return false;
    size_t before = (size_t)(open - text->bytes);
    parse_number((struct text){open + 1, text->length - before - 2}, length_ret);
    *text = text_trim_end((struct text){text->bytes, before});
    return true;
}

/* Works out a field's kind and place from its declaration in C, and gives its name. */
static struct text declare(struct trace_field *field, struct text declaration, uint8_t *long_size)
{
    if (take_prefix(&declaration, "__data_loc "))
        field->place = TRACE_FIELD_DATA_LOC;
    else if (take_prefix(&declaration, "__rel_loc "))
        field->place = TRACE_FIELD_REL_LOC;
    uint16_t length = 0;
    bool is_array = cut_brackets(&declaration, &length);
    size_t start = declaration.length;
    while (start && (isalnum((unsigned char)declaration.bytes[start - 1]) || declaration.bytes[start - 1] == '_'))
        start--;
    struct text c_type = trim((struct text){declaration.bytes, start});
    is_array |= cut_brackets(&c_type, &length) || field->place != TRACE_FIELD_INLINE || !is_register_size(field->size);

    take_prefix(&c_type, "const ");
    if (!is_array) {
        field->kind = memchr(c_type.bytes, '*', c_type.length) ? TRACE_FIELD_POINTER : TRACE_FIELD_NUMBER;
        if (field->kind == TRACE_FIELD_POINTER || text_equal(c_type, text_of("unsigned long")))
            *long_size = (uint8_t)field->size;
    } else {
        field->kind = text_equal(c_type, text_of("char")) ? TRACE_FIELD_STRING : TRACE_FIELD_ARRAY;
    }
    bool is_counted = length && field->size % length == 0 && is_register_size(field->size / length);
    field->element_size = is_counted ? (uint8_t)(field->size / length) : size_of_element(c_type, *long_size);
    return text_after(declaration, start);
}

static struct error *add_field(struct trace_type *type, struct text line, uint8_t *long_size)
{
    struct text declaration = take_until(&line, ';');
    struct trace_field field = {0};
    if (!take_number(&line, "offset:", &field.offset) || !take_number(&line, "size:", &field.size))
        return error_new("a field has no offset or no size");
    uint16_t is_signed;
    field.is_signed = take_number(&line, "signed:", &is_signed) && is_signed;
    struct text name = declare(&field, declaration, long_size);
    if (!name.length)
        return error_new("a field has no name");
    if (text_starts_with(name, "common_") && !type->fields.count)
        return NULL;
    if (type->fields.count >= TRACE_MAX_FIELDS)
        return error_new("more than the limit of %d fields", TRACE_MAX_FIELDS);
    TRY_ALLOC(VECTOR_RESERVE(&type->fields, 1) && (field.name = strndup(name.bytes, name.length)));
    type->fields.items[type->fields.count++] = field;
    return NULL;
}

/* Older kernels print the place of a dropped packet as a plain pointer. */
static bool points_to_code(const struct trace_type *type)
{
    for (const char *at = type->description; (at = strstr(at, "%p")); at++) {
        if (at[2] && strchr("sSfFB", at[2]))
            return true;
    }
    return strcmp(type->name, "kfree_skb") == 0;
}

static struct error *parse(struct trace_type *type)
{
    bool has_id = false;
    uint8_t long_size = 1;
    struct text rest = text_of(type->description);
    while (rest.length && !take_prefix(&rest, "print fmt:")) {
        struct text line = take_until(&rest, '\n');
        if (!type->name && take_prefix(&line, "name:") && line.length)
            TRY_ALLOC(type->name = strndup(line.bytes, line.length));
        else if (take_prefix(&line, "ID:"))
            has_id = parse_number(line, &type->id);
        else if (take_prefix(&line, "field:") || take_prefix(&line, "field special:"))
            TRY(add_field(type, line, &long_size));
    }
    if (!type->name || !has_id)
        return error_new("it has no %s", type->name ? "ID" : "name");
    type->points_to_code = points_to_code(type);
    return trace_constants_read(type, rest);
}

struct error *trace_type_init(struct trace_type *type, struct text system, struct text description)
{
    *type = (struct trace_type){0};
    if (description.length > TRACE_MAX_DESCRIPTION_BYTES)
        return error_new("an event's description is longer than the limit of %d bytes", TRACE_MAX_DESCRIPTION_BYTES);
    TRY_ALLOC(type->system = strndup(system.length ? system.bytes : "", system.length));
    TRY_ALLOC(type->description = strndup(description.length ? description.bytes : "", description.length));
    struct error *error = parse(type);
    return error_wrap(error, "the description of %s", type->name ? type->name : "an event");
}

void trace_type_deinit(struct trace_type *type)
{
    VECTOR_EACH(field, &type->fields) {
        free(field->name);
        vector_deinit(&field->constants);
    }
    vector_deinit(&type->fields);
    free(type->system);
    free(type->name);
    free(type->description);
    *type = (struct trace_type){0};
}

const struct trace_field *trace_type_field(const struct trace_type *type, const char *name)
{
    VECTOR_EACH(field, &type->fields) {
        if (strcmp(field->name, name) == 0)
            return field;
    }
    return NULL;
}
