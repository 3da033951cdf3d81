#include "service/config/operators.h"

#include <math.h>

static bool raise_to(int64_t base, int64_t exponent, int64_t *ret)
{
    for (*ret = 1; exponent > 0; exponent /= 2) {
        if ((exponent % 2 && __builtin_mul_overflow(*ret, base, ret)) ||
            (exponent > 1 && __builtin_mul_overflow(base, base, &base)))
            return false;
    }
    return exponent == 0;
}

static bool calculate_integer(char symbol, int64_t a, int64_t b, int64_t *ret)
{
    switch (symbol) {
    case '+':
        return !__builtin_add_overflow(a, b, ret);
    case '-':
        return !__builtin_sub_overflow(a, b, ret);
    case '*':
        return !__builtin_mul_overflow(a, b, ret);
    case '^':
        return raise_to(a, b, ret);
    default:
        if (b == 0 || (a == INT64_MIN && b == -1))
            return false;
        *ret = symbol == '/' ? a / b : a % b;
        return true;
    }
}

static double calculate_real(char symbol, double a, double b)
{
    switch (symbol) {
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    case '/':
        return a / b;
    case '%':
        return fmod(a, b);
    default:
        return pow(a, b);
    }
}

static struct error *calculate(char symbol, const struct value *a, const struct value *b, struct value *ret)
{
    if ((symbol == '/' || symbol == '%') && value_real(b) == 0)
        return error_new("division by zero");
    bool fits;
    if (a->kind == VALUE_INTEGER && b->kind == VALUE_INTEGER) {
        *ret = (struct value){.kind = VALUE_INTEGER};
        fits = calculate_integer(symbol, a->integer, b->integer, &ret->integer);
    } else {
        *ret = (struct value){.kind = VALUE_FLOAT, .real = calculate_real(symbol, value_real(a), value_real(b))};
        fits = isfinite(ret->real);
    }
    return fits ? NULL : error_new("the result of %c is out of range", symbol);
}

struct error *operate_unary(const char *symbol, const struct value *operand, struct value *ret)
{
    if (symbol[0] == '-' && value_is_number(operand))
        return calculate('-', &(struct value){.kind = VALUE_INTEGER}, operand, ret);
    if (symbol[0] != '!' || operand->kind != VALUE_BOOL)
        return error_new("%s cannot be applied to %s", symbol, value_kind_name(operand->kind));
    *ret = value_of_bool(!operand->truth);
    return NULL;
}

static int order_of(const struct value *a, const struct value *b)
{
    if (a->kind == VALUE_STRING)
        return strcmp(a->string, b->string);
    if (a->kind == VALUE_INTEGER && b->kind == VALUE_INTEGER)
        return COMPARE(a->integer, b->integer);
    return COMPARE(value_real(a), value_real(b));
}

struct error *operate_binary(struct pool *pool, const char *symbol, const struct value *left, const struct value *right,
                             struct value *ret)
{
    char first = symbol[0];
    bool are_numbers = value_is_number(left) && value_is_number(right);
    bool are_strings = left->kind == VALUE_STRING && right->kind == VALUE_STRING;
    if (first == '=' || first == '!') {
        *ret = value_of_bool(value_equal(left, right) == (first == '='));
    } else if (strchr("|&", first) && left->kind == VALUE_BOOL && right->kind == VALUE_BOOL) {
        *ret = value_of_bool(first == '|' ? left->truth || right->truth : left->truth && right->truth);
    } else if (strchr("<>", first) && (are_numbers || are_strings)) {
        int order = order_of(left, right);
        *ret = value_of_bool(order == 0 ? symbol[1] == '=' : (order < 0) == (first == '<'));
    } else if (strchr("+-*/%^", first) && are_numbers) {
        return calculate(first, left, right, ret);
    } else if (first == '+' && are_strings) {
        CLEANUP(buffer_deinit) struct buffer joined = {0};
        buffer_printf(&joined, "%s%s", left->string, right->string);
        return value_of_buffer(pool, &joined, ret);
    } else {
        return error_new("%s cannot be applied to %s and %s", symbol, value_kind_name(left->kind),
                         value_kind_name(right->kind));
    }
    return NULL;
}

struct error *operate_index(const struct value *list, const struct value *index, struct value *ret)
{
    if (list->kind == VALUE_OBJECT) {
        TRY(value_expect(index, VALUE_STRING));
        const struct value *field = value_find(list, index->string);
        *ret = field ? *field : (struct value){.kind = VALUE_NULL};
        return NULL;
    }
    TRY(value_expect(list, VALUE_ARRAY));
    TRY(value_expect(index, VALUE_INTEGER));
    VALUE_EACH(item, list) {
        if (item->kind == VALUE_PROCESSES)
            return error_new("discovered processes cannot be indexed, since each is judged as it starts");
    }
    if ((uint64_t)index->integer >= list->count)
        return error_new("index %lld is outside an array of %zu", (long long)index->integer, list->count);
    *ret = list->items[index->integer];
    return NULL;
}
