#include "service/moment.h"

#include "base/clock.h"
#include "base/text.h"
#include "service/refusal.h"

#define DIGITS "0123456789"
#define DAY_NS (86400 * SECOND_NS)

enum {
    DATE_DIGITS = 8,
    MILLISECOND_DIGITS = 13,
    MICROSECOND_DIGITS = 16,
    NANOSECOND_DIGITS = 19,
};

/* A unit is known by how it begins, so "3d" and "3days" are the same. The first that fits counts. */
static const struct {
    const char *start;
    uint64_t ns;
} units[] = {
    {"ms", MILLISECOND_NS}, {"s", SECOND_NS},        {"mon", 30 * DAY_NS}, {"M", 30 * DAY_NS},  {"m", 60 * SECOND_NS},
    {"d", DAY_NS},          {"h", 3600 * SECOND_NS}, {"w", 7 * DAY_NS},    {"y", 365 * DAY_NS},
};

/* False past the year 2262, where signed nanoseconds end. */
static bool add_multiple(uint64_t *sum_ns, const char *digits, uint64_t unit_ns)
{
    __uint128_t sum = *sum_ns + (__uint128_t)strtoull(digits, NULL, 10) * unit_ns;
    *sum_ns = (uint64_t)sum;
    return sum <= INT64_MAX;
}

static bool parse_date(const char *digits, uint64_t *ret)
{
    int number = (int)strtol(digits, NULL, 10), year = number / 10000, month = number / 100 % 100, day = number % 100;
    struct tm date = {.tm_year = year - 1900, .tm_mon = month - 1, .tm_mday = day};
    time_t seconds = timegm(&date);
    if (seconds < 0 || (uint64_t)seconds > INT64_MAX / SECOND_NS || date.tm_mon != month - 1 || date.tm_mday != day)
        return false;
    *ret = (uint64_t)seconds * SECOND_NS;
    return true;
}

static bool parse_absolute(const char *digits, uint64_t *ret)
{
    size_t count = strlen(digits);
    if (count == DATE_DIGITS && parse_date(digits, ret))
        return true;
    *ret = 0;
    return add_multiple(ret, digits,
                        count == NANOSECOND_DIGITS    ? 1
                        : count == MICROSECOND_DIGITS ? MICROSECOND_NS
                        : count == MILLISECOND_DIGITS ? MILLISECOND_NS
                                                      : SECOND_NS);
}

static bool parse_span(const char *at, uint64_t *ret)
{
    *ret = 0;
    do {
        const char *unit = at + strspn(at, DIGITS);
        size_t i = 0;
        while (i < ARRAY_SIZE(units) && !string_starts_with(unit, units[i].start))
            i++;
        if (unit == at || i == ARRAY_SIZE(units) || !add_multiple(ret, at, units[i].ns))
            return false;
        at = unit + 1 + strspn(unit + 1, "abcdefghijklmnopqrstuvwxyz");
    } while (*at);
    return true;
}

/* In a query, a '+' that nobody has encoded arrives as a space. */
static bool parse_relative(const char *offset, uint64_t now_unix_ns, uint64_t *ret)
{
    uint64_t span_ns = 0;
    if (*offset && (!strchr("+- ", *offset) || !parse_span(offset + 1, &span_ns)))
        return false;
    *ret = *offset == '-' ? now_unix_ns - MIN(span_ns, now_unix_ns) : now_unix_ns + span_ns;
    return *ret <= INT64_MAX;
}

bool moment_is_absolute(const char *string)
{
    return string && *string && !string[strspn(string, DIGITS)];
}

struct error *moment_parse(const char *string, uint64_t now_unix_ns, uint64_t *unix_ns_ret)
{
    string = string && *string ? string : "now";
    if (moment_is_absolute(string)
            ? parse_absolute(string, unix_ns_ret)
            : string_starts_with(string, "now") && parse_relative(string + strlen("now"), now_unix_ns, unix_ns_ret))
        return NULL;
    return REFUSE(REFUSAL_INVALID, "'%.60s' is no time: give one such as now-1h, 20260131 or 1769817600", string);
}
