#include "base/decimal.h"

#include <float.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

void decimal_append_integer(struct buffer *buffer, uint64_t value)
{
    char digits[20];
    size_t start = sizeof(digits);
    do
        digits[--start] = (char)('0' + value % 10);
    while (value /= 10);
    buffer_append(buffer, digits + start, sizeof(digits) - start);
}

/* How many places after the point `value` needs. It is not whole. */
static int count_decimal_places(double value)
{
    /* Any decimal of up to DBL_DIG digits survives a double, so a shorter form shows here as trailing zeros. */
    char scientific[32];
    int digits = DBL_DIG - 1;
    do
        snprintf(scientific, sizeof(scientific), "%.*e", ++digits - 1, value);
    while (digits < DBL_DECIMAL_DIG && strtod(scientific, NULL) != value);

    const char *exponent = strchr(scientific, 'e');
    for (const char *last = exponent - 1; *last == '0'; last--)
        digits--;
    return digits - 1 - (int)strtol(exponent + 1, NULL, 10);
}

void decimal_append(struct buffer *buffer, double value)
{
    if (value >= 0 && value < 0x1p63 && value == (double)(int64_t)value)
        decimal_append_integer(buffer, (uint64_t)value);
    else
        buffer_printf(buffer, "%.*f", isfinite(value) && value != floor(value) ? count_decimal_places(value) : 0,
                      value);
}
