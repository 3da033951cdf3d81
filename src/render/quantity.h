/* Numbers as people read them, in ASCII. Each is returned by value: printf("%s", quantity_count(n).text). */
#pragma once

#include "profile/profile.h"

struct quantity {
    char text[32];
};

/* "1,234", or "0.25" for an imported fraction. */
struct quantity quantity_count(double count);

/* Three digits and a unit: "12.3 ms", "1.50 s"; whole seconds from 100 up. */
struct quantity quantity_duration(double nanoseconds);

/* "512 B", "1.50 MiB". */
struct quantity quantity_size(double bytes);

struct quantity quantity_of(double value, enum metric_unit unit);

/* "12.3%". A part is never rounded to nothing or to the whole. "-" if the whole is not above zero. */
struct quantity quantity_share(double part, double whole);

/* "s" unless the count is 1. */
static inline const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
