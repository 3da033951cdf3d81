#include "format/pprof/value_types.h"

#include <strings.h>

/* With the abbreviations of pprof, and those of UCUM, which OpenTelemetry uses. */
static const struct unit {
    const char *names[5];
    enum metric_unit unit;
    double multiplier, divisor;
} units[] = {
    {{"", "count", "1", "sample"}, UNIT_COUNT, 1, 1},
    {{"object", "event", "call", "cycle"}, UNIT_COUNT, 1, 1},
    {{MILLIONTHS}, UNIT_COUNT, 1, 1e6},
    {{"nanosecond", "ns"}, UNIT_NANOSECONDS, 1, 1},
    {{"microsecond", "us", "μs"}, UNIT_NANOSECONDS, 1e3, 1},
    {{"millisecond", "ms"}, UNIT_NANOSECONDS, 1e6, 1},
    {{"second", "sec", "s"}, UNIT_NANOSECONDS, 1e9, 1},
    {{"minute", "min"}, UNIT_NANOSECONDS, 60e9, 1},
    {{"hour", "hr", "h"}, UNIT_NANOSECONDS, 3600e9, 1},
    {{"byte", "b", "by"}, UNIT_BYTES, 1, 1},
    {{"kilobyte", "kbyte", "kb", "kiby"}, UNIT_BYTES, 0x1p10, 1},
    {{"megabyte", "mbyte", "mb", "miby"}, UNIT_BYTES, 0x1p20, 1},
    {{"gigabyte", "gbyte", "gb", "giby"}, UNIT_BYTES, 0x1p30, 1},
    {{"terabyte", "tbyte", "tb", "tiby"}, UNIT_BYTES, 0x1p40, 1},
};

/* The first of each is the one that is written. */
static const struct meaning {
    const char *metric;
    enum metric_unit unit;
    const char *names[5];
} meanings[] = {
    {METRIC_CPU, UNIT_NANOSECONDS, {"cpu", "cpu-time", "cpu_time"}},
    {METRIC_WALL, UNIT_NANOSECONDS, {"wall", "wall-time", "wall_time"}},
    {METRIC_WAIT, UNIT_NANOSECONDS, {"wait", "off_cpu", "offcpu"}},
    {METRIC_ALLOC, UNIT_BYTES, {"alloc_space", "alloc-space", "allocated_space"}},
    {METRIC_ALLOCATIONS, UNIT_COUNT, {"alloc_objects", "allocated_objects"}},
    {METRIC_LIVE, UNIT_BYTES, {"inuse_space"}},
    {METRIC_SAMPLES, UNIT_COUNT, {"samples", "sample"}},
};

static bool is_spelling(struct text text, const char *name)
{
    size_t length = strlen(name);
    bool is_plural = length > 1 && text.length == length + 1 && (text.bytes[length] | 0x20) == 's';
    return (text.length == length || is_plural) && strncasecmp(text.bytes, name, length) == 0;
}

static const struct unit *find_unit(struct text text)
{
    for (const struct unit *unit = units; unit < units + ARRAY_SIZE(units); unit++) {
        for (const char *const *name = unit->names; *name; name++) {
            if (is_spelling(text, *name))
                return unit;
        }
    }
    return text_starts_with(text, "{") ? units : NULL; /* UCUM says in braces what is counted */
}

struct value_type value_type_of(struct text name, struct text unit_name)
{
    const struct unit *known = find_unit(unit_name), *unit = known ? known : units;
    struct value_type type = {.name = name,
                              .unit = unit->unit,
                              .multiplier = unit->multiplier,
                              .divisor = unit->divisor,
                              .unit_is_known = known || text_equal(name, unit_name)};
    if (!name.length)
        type.name = text_of("value");
    for (const struct meaning *meaning = meanings; meaning < meanings + ARRAY_SIZE(meanings); meaning++) {
        for (const char *const *other = meaning->names; *other; other++) {
            if (known && meaning->unit == type.unit && text_equal(name, text_of(*other)))
                type.name = text_of(meaning->metric);
        }
    }
    return type;
}

struct text value_type_name(struct text metric, enum metric_unit unit)
{
    for (const struct meaning *meaning = meanings; meaning < meanings + ARRAY_SIZE(meanings); meaning++) {
        if (meaning->unit == unit && text_equal(metric, text_of(meaning->metric)))
            return text_of(meaning->names[0]);
    }
    return metric;
}
