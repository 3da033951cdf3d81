#include "analysis/data_value.h"

#include "base/divisor.h"

static const struct data_value lost = {VALUE_LOST};

static uint64_t magnitude(int64_t number)
{
    return number < 0 ? -(uint64_t)number : (uint64_t)number;
}

/* Every result passes through here, so that no sum of two can overflow. */
static struct data_value bounded(struct data_value value)
{
    if (magnitude(value.offset) > DATA_MAX_BYTES || magnitude(value.scale) > DATA_MAX_BYTES ||
        value.stride > DATA_MAX_BYTES)
        return VALUE_UNKNOWN;
    if (value.kind == VALUE_NUMBER && !value.scale)
        value.origin = 0;
    return value;
}

bool data_value_equal(struct data_value a, struct data_value b)
{
    return a.kind == b.kind && a.origin == b.origin && a.type == b.type && a.scale == b.scale && a.offset == b.offset &&
           a.stride == b.stride && a.descends == b.descends;
}

struct data_value data_value_fold(struct data_value value)
{
    if (value.kind != VALUE_NUMBER)
        return value;
    return (struct data_value){.descends = value.descends || value.scale < 0,
                               .offset = value.offset,
                               .stride = divisor_in_common(value.stride, magnitude(value.scale))};
}

struct data_value data_value_add(struct data_value a, struct data_value b)
{
    a = bounded(a);
    b = bounded(b);
    if (a.kind == VALUE_LOST || b.kind == VALUE_LOST || (a.kind != VALUE_NUMBER && b.kind != VALUE_NUMBER))
        return lost;
    /* The one that may be a pointer stays the base. */
    if (a.kind == VALUE_NUMBER && (b.kind != VALUE_NUMBER || !a.origin || (b.scale == 1 && a.scale != 1))) {
        struct data_value base = b;
        b = a;
        a = base;
    }
    if (a.kind == VALUE_NUMBER && a.origin == b.origin)
        a.scale += b.scale;
    else
        b = data_value_fold(b);
    a.offset += b.offset;
    a.descends |= b.descends;
    a.stride = divisor_in_common(a.stride, b.stride);
    return bounded(a);
}

struct data_value data_value_scale(struct data_value value, int64_t factor)
{
    if (factor == 1)
        return value;
    if (value.kind != VALUE_NUMBER && factor == -1)
        return lost;
    if (value.kind != VALUE_NUMBER)
        value = VALUE_UNKNOWN;
    value.descends |= factor < 0 && value.stride;
    if (__builtin_mul_overflow(value.scale, factor, &value.scale) ||
        __builtin_mul_overflow(value.offset, factor, &value.offset) ||
        __builtin_mul_overflow(value.stride, magnitude(factor), &value.stride))
        return VALUE_UNKNOWN;
    return bounded(value);
}

/* The greatest number that is known to divide it. */
static int64_t factor_of(struct data_value value)
{
    return value.kind == VALUE_NUMBER
               ? (int64_t)divisor_in_common(data_value_fold(value).stride, magnitude(value.offset))
               : 1;
}

struct data_value data_value_multiply(struct data_value a, struct data_value b)
{
    if (data_value_is_constant(a) || data_value_is_constant(b))
        return data_value_is_constant(a) ? data_value_scale(b, a.offset) : data_value_scale(a, b.offset);
    return data_value_scale(data_value_scale(VALUE_UNKNOWN, factor_of(a)), factor_of(b));
}

/* Pointers into different objects may still point to parts of one type, such as a base class. */
static struct data_value join_types(struct data_value a, struct data_value b)
{
    if (!a.offset && a.type->size && a.stride % a.type->size == 0 && data_reach_starts(data_value_reach(b), a.type))
        return a;
    if (!b.offset && !b.stride && data_reach_starts(data_value_reach(a), b.type))
        return b;
    return VALUE_UNKNOWN;
}

struct data_value data_value_join(struct data_value a, struct data_value b)
{
    if (data_value_equal(a, b))
        return a;
    if (a.kind == VALUE_LOST || b.kind == VALUE_LOST)
        return lost;
    /* Nothing is reached through a null pointer. */
    if (a.kind != b.kind && data_value_is_constant(a) && !a.offset)
        return b;
    if (a.kind != b.kind && data_value_is_constant(b) && !b.offset)
        return a;
    if (a.kind == VALUE_NUMBER && b.kind == VALUE_NUMBER && (a.origin != b.origin || a.scale != b.scale)) {
        a = data_value_fold(a);
        b = data_value_fold(b);
    }
    if (a.kind != b.kind || a.origin != b.origin)
        return VALUE_UNKNOWN;
    if (a.kind == VALUE_OBJECT && !data_type_equal(a.type, b.type))
        return join_types(a, b);
    a.descends |= b.descends;
    a.stride = divisor_in_common(divisor_in_common(a.stride, b.stride), magnitude(a.offset - b.offset));
    return bounded(a);
}
