#include "service/profile_type.h"

#include "service/refusal.h"

enum {
    MAX_QUOTED_BYTES = 200
};

struct error *profile_type_parse(struct text id, struct profile_type *ret)
{
    struct text parts[6];
    size_t count = 0;
    const char *colon = id.length ? id.bytes : NULL;
    for (struct text rest = id; colon && count < ARRAY_SIZE(parts); count++) {
        colon = memchr(rest.bytes, ':', rest.length);
        parts[count] = (struct text){rest.bytes, colon ? (size_t)(colon - rest.bytes) : rest.length};
        rest = text_after(rest, parts[count].length + (colon != NULL));
    }
    if (colon || count < ARRAY_SIZE(parts) - 1 || !parts[0].length || !parts[1].length)
        return REFUSE(REFUSAL_INVALID, "'%.*s' is no profile type; one reads like " PROFILE_TYPE_CPU,
                      (int)MIN(id.length, MAX_QUOTED_BYTES), id.length ? id.bytes : "");
    *ret = (struct profile_type){parts[0], parts[1], parts[2], parts[3], parts[4]};
    return NULL;
}

struct text profile_type_metric(const struct profile_type *type)
{
    static const struct {
        const char *sample_type, *metric;
    } names[] = {
        {"offcpu", METRIC_WAIT},        {"off_cpu", METRIC_WAIT},
        {"alloc_space", METRIC_ALLOC},  {"alloc_objects", METRIC_ALLOCATIONS},
        {"malloc_bytes", METRIC_ALLOC}, {"malloc_objects", METRIC_ALLOCATIONS},
        {"inuse_space", METRIC_LIVE},
    };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (text_equal(type->sample_type, text_of(names[i].sample_type)))
            return text_of(names[i].metric);
    }
    return type->sample_type;
}

enum metric_unit profile_type_unit(const struct profile_type *type, double *factor_ret)
{
    static const struct {
        const char *name, *symbol;
        enum metric_unit unit;
        double factor;
    } units[] = {
        {"nanoseconds", "ns", UNIT_NANOSECONDS, 1},
        {"microseconds", "us", UNIT_NANOSECONDS, 1e3},
        {"milliseconds", "ms", UNIT_NANOSECONDS, 1e6},
        {"seconds", "s", UNIT_NANOSECONDS, 1e9},
        {"bytes", "By", UNIT_BYTES, 1},
        {"kilobytes", "KiBy", UNIT_BYTES, KIB},
        {"megabytes", "MiBy", UNIT_BYTES, MIB},
    };
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (text_equal(type->sample_unit, text_of(units[i].name)) ||
            text_equal(type->sample_unit, text_of(units[i].symbol))) {
            *factor_ret = units[i].factor;
            return units[i].unit;
        }
    }
    *factor_ret = 1;
    return UNIT_COUNT;
}

bool profile_type_is_level(const struct profile_type *type)
{
    static const char *const levels[] = {METRIC_LIVE, METRIC_PEAK, "goroutine", "goroutines", "threadcreate"};
    for (size_t i = 0; i < ARRAY_SIZE(levels); i++) {
        if (text_equal(type->sample_type, text_of(levels[i])))
            return true;
    }
    return text_starts_with(type->sample_type, "inuse_");
}
