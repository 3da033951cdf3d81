#include "service/query/scope.h"

#include <stdio.h>

#include "base/clock.h"
#include "base/escape.h"
#include "service/moment.h"
#include "service/selector.h"

#define EARLIEST_PLAUSIBLE_NS (100000000 * SECOND_NS) /* 1973; a smaller number was meant as a duration */

struct error *scope_set_selector(struct scope *scope, const char *words)
{
    struct text whole = text_trim_end(text_trim_start(text_of(words)));
    struct text word = text_trim_end((struct text){whole.bytes, MIN(strcspn(whole.bytes, "{"), whole.length)});
    struct text braces = text_trim_start(text_after(whole, word.length));
    bool is_service = word.length && !memchr(word.bytes, ':', word.length);

    CLEANUP(selector_destroy_pointer) struct selector *checked = NULL;
    TRY(selector_parse(text_of(words), &checked));
    braces = braces.length ? braces : text_of("{}");
    if (is_service) {
        braces = text_trim_start(text_after(braces, 1));
        buffer_printf(&scope->selector, "{" LABEL_SERVICE "=\"");
        escape_json(&scope->selector, word);
        buffer_printf(&scope->selector, "\"%s", text_starts_with(braces, "}") ? "" : ", ");
    } else {
        buffer_append(&scope->type, word.bytes, word.length);
    }
    buffer_append(&scope->selector, braces.bytes, braces.length);
    TRY_ALLOC(!scope->selector.failed && !scope->type.failed);
    return NULL;
}

void scope_deinit(struct scope *scope)
{
    buffer_deinit(&scope->selector);
    buffer_deinit(&scope->type);
}

static bool parse_as(const char *string, const char *format, time_t now, time_t *ret)
{
    struct tm fields;
    localtime_r(&now, &fields);
    fields.tm_hour = fields.tm_min = fields.tm_sec = 0;
    const char *rest = strptime(string, format, &fields);
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    bool has_zone = rest && *rest;
    rest = has_zone ? strptime(rest, "%z", &fields) : rest;
    if (!rest || *rest)
        return false;
    int day = fields.tm_mday;
    long offset = fields.tm_gmtoff;
    fields.tm_isdst = -1;
    *ret = has_zone ? timegm(&fields) - offset : mktime(&fields);
    return *ret >= 0 && *ret < INT64_MAX / (time_t)SECOND_NS && fields.tm_mday == day;
}

struct error *scope_parse_time(const char *string, uint64_t now_unix_ns, uint64_t *unix_ns_ret)
{
    static const char *const formats[] = {"%F %T", "%FT%T", "%F %R", "%FT%R", "%F", "%T", "%R"};
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        time_t seconds;
        if (parse_as(string, formats[i], (time_t)(now_unix_ns / SECOND_NS), &seconds)) {
            *unix_ns_ret = (uint64_t)seconds * SECOND_NS;
            return NULL;
        }
    }
    size_t digits = strspn(string, "0123456789");
    CLEANUP(buffer_deinit) struct buffer spelt = {0};
    buffer_printf(&spelt, "%s%s", digits && string[digits] ? "now-" : "", string);
    TRY_ALLOC(!spelt.failed);
    CLEANUP(error_free_pointer) struct error *error = moment_parse(buffer_string(&spelt), now_unix_ns, unix_ns_ret);
    if (error || !*string || (!string[digits] && *unix_ns_ret < EARLIEST_PLAUSIBLE_NS))
        return error_new("'%s' is no time; write 90m or 2d for so long ago, now, 14:00, '2030-01-31 14:00', or a Unix "
                         "time",
                         string);
    return NULL;
}

struct stamp stamp_of(uint64_t unix_ns)
{
    struct stamp stamp = {""};
    struct tm fields;
    if (localtime_r(&(time_t){(time_t)(unix_ns / SECOND_NS)}, &fields))
        strftime(stamp.text, sizeof(stamp.text), "%F %T", &fields);
    return stamp;
}
