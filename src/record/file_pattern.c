#include "record/file_pattern.h"

#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/clock.h"

/* What stands between braces at `*at`, which then moves past them. No bytes if there are none. */
static struct text take_braced(const char **at)
{
    const char *start = *at, *end = *start == '{' ? strchr(start, '}') : NULL;
    if (!end)
        return (struct text){0};
    *at = end + 1;
    return (struct text){start + 1, (size_t)(end - start - 1)};
}

static void append_time(struct buffer *name, uint64_t unix_ns)
{
    time_t seconds = (time_t)(unix_ns / SECOND_NS);
    struct tm local = {0};
    char text[32];
    localtime_r(&seconds, &local);
    buffer_append(name, text, strftime(text, sizeof(text), "%Y%m%d-%H%M%S", &local));
}

static void append_variable(struct buffer *name, struct text variable)
{
    char key[256];
    snprintf(key, sizeof(key), "%.*s", (int)variable.length, variable.bytes);
    const char *value = getenv(key);
    if (value)
        buffer_printf(name, "%s", value);
    else
        buffer_printf(name, "{%.*s}", (int)variable.length, variable.bytes);
}

struct findings {
    bool has_time, has_number;
    bool number_is_new; /* no smaller one gives the same name */
};

/* Expands what follows a %. */
static void expand_one(struct buffer *name, const char **at, struct file_pattern_values values, struct findings *found)
{
    struct text variable = take_braced(at);
    if (variable.bytes) {
        append_variable(name, variable);
        return;
    }
    char letter = *(*at)++;
    if (letter == 't') {
        append_time(name, values.unix_ns);
        found->has_time = true;
    } else if (letter == 'p') {
        buffer_printf(name, "%u", values.pid);
    } else if (letter == 'n') {
        struct text digits = take_braced(at);
        uint64_t modulus = digits.bytes ? strtoull(digits.bytes, NULL, 10) : 0;
        buffer_printf(name, "%" PRIu64, modulus ? values.number % modulus : values.number);
        found->has_number = true;
        found->number_is_new |= !modulus || values.number < modulus;
    } else {
        buffer_append(name, &letter, 1);
    }
}

static struct findings expand(struct buffer *name, const char *pattern, struct file_pattern_values values)
{
    struct findings found = {0};
    for (const char *at = pattern; *at;) {
        if (*at++ == '%' && *at)
            expand_one(name, &at, values, &found);
        else
            buffer_append(name, at - 1, 1);
    }
    return found;
}

void file_pattern_expand(struct buffer *name, const char *pattern, struct file_pattern_values values)
{
    expand(name, pattern, values);
}

bool file_pattern_tells_apart(const char *pattern, uint64_t period_ns)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    struct findings found = expand(&name, pattern, (struct file_pattern_values){0});
    return found.has_number || (found.has_time && period_ns >= SECOND_NS);
}

bool file_pattern_has_wrapped(const char *pattern, uint64_t number)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    struct findings found = expand(&name, pattern, (struct file_pattern_values){.number = number});
    return found.has_number && !found.number_is_new;
}

void file_pattern_add_number(struct buffer *numbered, const char *pattern)
{
    const char *base_name = path_base_name(pattern);
    const char *extensions = strchrnul(base_name + (*base_name == '.'), '.');
    buffer_printf(numbered, "%.*s-%%n%s", (int)(extensions - pattern), pattern, extensions);
}
