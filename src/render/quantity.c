#include "render/quantity.h"

#include <math.h>
#include <stdarg.h>
#include <stdio.h>

PRINTF_LIKE(1, 2) static struct quantity quantity_printf(const char *format, ...)
{
    struct quantity quantity;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(quantity.text, sizeof(quantity.text), format, arguments);
    va_end(arguments);
    return quantity;
}

struct quantity quantity_count(double count)
{
    if (!(fabs(count) < 1e18) || (count != floor(count) && fabs(count) < 1000))
        return quantity_printf("%.4g", count);
    struct quantity digits = quantity_printf("%.0f", fabs(count)), grouped = {""};
    char *end = stpcpy(grouped.text, count < 0 ? "-" : "");
    for (size_t i = 0, length = strlen(digits.text); i < length; i++) {
        if (i && (length - i) % 3 == 0)
            *end++ = ',';
        *end++ = digits.text[i];
    }
    return grouped;
}

static struct quantity scaled(double value, double step, const char *const *units)
{
    const char *const *unit = units;
    for (; unit[1] && fabs(value) >= step - 0.5; unit++)
        value /= step;
    if (fabs(value) >= 99.95 || (unit == units && value == floor(value)))
        return quantity_printf("%s %s", quantity_count(round(value)).text, *unit);
    return quantity_printf("%.*f %s", fabs(value) >= 9.995 ? 1 : 2, value, *unit);
}

struct quantity quantity_duration(double nanoseconds)
{
    return scaled(nanoseconds, 1000, (const char *const[]){"ns", "us", "ms", "s", NULL});
}

struct quantity quantity_size(double bytes)
{
    return scaled(bytes, 1024, (const char *const[]){"B", "KiB", "MiB", "GiB", "TiB", NULL});
}

struct quantity quantity_of(double value, enum metric_unit unit)
{
    if (unit == UNIT_NANOSECONDS)
        return quantity_duration(value);
    return unit == UNIT_BYTES ? quantity_size(value) : quantity_count(value);
}

struct quantity quantity_share(double part, double whole)
{
    const double rounding_error = 1e-10;
    double percent = 100 * (part / whole);
    if (!(whole > 0 && fabs(percent) < 1e6))
        return quantity_printf("-");
    if (percent > 0 && percent < 0.05)
        return quantity_printf("<0.1%%");
    if (percent >= 99.95 && percent < 100 - rounding_error)
        return quantity_printf(">99.9%%");
    return quantity_printf("%.1f%%", percent);
}
