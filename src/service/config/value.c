#include "service/config/value.h"

#include <errno.h>
#include <math.h>

#include "base/decimal.h"

struct error *value_of_buffer(struct pool *pool, const struct buffer *buffer, struct value *ret)
{
    TRY_ALLOC(!buffer->failed);
    *ret = (struct value){.kind = VALUE_STRING};
    return pool_copy(pool, buffer_text(buffer), &ret->string);
}

struct error *value_create_list(struct pool *pool, enum value_kind kind, size_t count, struct value *ret,
                                struct value **items_ret)
{
    TRY(POOL_NEW(pool, count, items_ret));
    *ret = (struct value){.kind = kind, .count = count, .items = *items_ret};
    return NULL;
}

const char *value_kind_name(enum value_kind kind)
{
    static const char *const names[] = {
        [VALUE_NULL] = "null",           [VALUE_BOOL] = "true or false",  [VALUE_INTEGER] = "an integer",
        [VALUE_FLOAT] = "a fraction",    [VALUE_STRING] = "a string",     [VALUE_ARRAY] = "an array",
        [VALUE_OBJECT] = "an object",    [VALUE_FUNCTION] = "a function", [VALUE_PROCESSES] = "discovered processes",
        [VALUE_RECEIVER] = "a receiver",
    };
    return names[kind];
}

struct error *value_expect(const struct value *value, enum value_kind kind)
{
    if (value->kind == kind)
        return NULL;
    return error_new("expected %s, found %s", value_kind_name(kind), value_kind_name(value->kind));
}

struct error *value_to_string(struct pool *pool, const struct value *value, const char **ret)
{
    if (!value_is_number(value)) {
        TRY(value_expect(value, VALUE_STRING));
        *ret = value->string;
        return NULL;
    }
    CLEANUP(buffer_deinit) struct buffer digits = {0};
    if (value->kind == VALUE_INTEGER)
        buffer_printf(&digits, "%lld", (long long)value->integer);
    else
        decimal_append(&digits, value->real);
    TRY_ALLOC(!digits.failed);
    return pool_copy(pool, buffer_text(&digits), ret);
}

struct error *value_to_number(const struct value *value, struct value *ret)
{
    if (value_is_number(value)) {
        *ret = *value;
        return NULL;
    }
    if (value->kind != VALUE_STRING)
        return error_new("expected a number, found %s", value_kind_name(value->kind));
    const char *digits = value->string;
    char *end;
    errno = 0;
    if (strpbrk(digits, ".eE"))
        *ret = (struct value){.kind = VALUE_FLOAT, .real = strtod(digits, &end)};
    else
        *ret = (struct value){.kind = VALUE_INTEGER, .integer = strtoll(digits, &end, 10)};
    if (end == digits || *end || digits[strspn(digits, "0123456789.eE+-")])
        return error_new("expected a number, found \"%.40s\"", digits);
    return errno ? error_new("%.40s is out of range", digits) : NULL;
}

/* Skips the unit at `*text`. Returns its length in nanoseconds, or 0 if there is none. */
static double take_unit_ns(const char **text)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"ns", 1}, {"us", 1e3}, {"µs", 1e3}, {"μs", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 6e10}, {"h", 3.6e12}};
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (string_starts_with(*text, units[i].name)) {
            *text += strlen(units[i].name);
            return units[i].ns;
        }
    }
    return 0;
}

struct error *value_to_duration(const struct value *value, uint64_t *ns_ret)
{
    *ns_ret = 0;
    if (value->kind == VALUE_STRING ? strcmp(value->string, "0") == 0 : value_is_number(value) && !value_real(value))
        return NULL;
    if (value->kind != VALUE_STRING)
        return error_new("expected a duration such as \"15s\", found %s", value_kind_name(value->kind));

    double total_ns = 0;
    const char *at = value->string + (value->string[0] == '+');
    do {
        char *end;
        double count = strtod(at, &end);
        bool is_decimal = end > at && end == at + strspn(at, "0123456789.");
        at = end;
        double unit_ns = take_unit_ns(&at);
        total_ns += count * unit_ns;
        if (!is_decimal || !unit_ns || total_ns >= 0x1p63)
            return error_new("\"%.40s\" is not a duration such as \"500ms\", \"15s\" or \"1h30m\"", value->string);
    } while (*at);
    *ns_ret = (uint64_t)round(total_ns);
    return NULL;
}

const struct value *value_find(const struct value *object, const char *key)
{
    VALUE_EACH(field, object) {
        if (strcmp(field->key, key) == 0)
            return field;
    }
    return NULL;
}

bool value_equal(const struct value *a, const struct value *b)
{
    if (a->kind != b->kind || a->count != b->count)
        return value_is_number(a) && value_is_number(b) && value_real(a) == value_real(b);
    switch (a->kind) {
    case VALUE_NULL:
        return true;
    case VALUE_BOOL:
        return a->truth == b->truth;
    case VALUE_INTEGER:
        return a->integer == b->integer;
    case VALUE_FLOAT:
        return a->real == b->real;
    case VALUE_STRING:
        return strcmp(a->string, b->string) == 0;
    case VALUE_ARRAY:
    case VALUE_OBJECT:
        VALUE_EACH(item, a) {
            const struct value *other = a->kind == VALUE_ARRAY ? &b->items[item - a->items] : value_find(b, item->key);
            if (!other || !value_equal(item, other))
                return false;
        }
        return true;
    default:
        return false;
    }
}
