#include "service/server/multipart.h"

#include <stdio.h>
#include <strings.h>

#include "service/refusal.h"

#define LINE_END "\r\n"

enum {
    MAX_BOUNDARY_BYTES = 70 /* RFC 2046 */
};

bool media_type_is(const char *header, const char *type)
{
    return header && strcspn(header, "; \t") == strlen(type) && strncasecmp(header, type, strlen(type)) == 0;
}

/* Takes what comes before `mark` off `*rest`, and the mark too. False if there is none. */
static bool split_at(struct text *rest, const char *mark, struct text *before_ret)
{
    const char *found = rest->length ? memmem(rest->bytes, rest->length, mark, strlen(mark)) : NULL;
    if (!found)
        return false;
    *before_ret = (struct text){rest->bytes, (size_t)(found - rest->bytes)};
    *rest = text_after(*rest, before_ret->length + strlen(mark));
    return true;
}

static bool is_word(struct text text, const char *word)
{
    text = text_trim_end(text_trim_start(text));
    return text.length == strlen(word) && strncasecmp(text.bytes, word, text.length) == 0;
}

/* A parameter of a header such as `form-data; name="profile"`, or nothing. */
static struct text parameter_of(struct text header, const char *wanted)
{
    struct text skipped, name, value;
    while (split_at(&header, ";", &skipped) && split_at(&header, "=", &name)) {
        struct text rest = header;
        if (text_starts_with(header, "\"")) {
            header = text_after(header, 1);
            if (!split_at(&header, "\"", &value))
                break;
        } else if (!split_at(&rest, ";", &value)) {
            value = header;
        }
        if (is_word(name, wanted))
            return text_trim_end(value);
    }
    return text_of("");
}

/* `part` begins with the rest of the boundary's line. Leaves its contents. */
static struct error *read_headers(struct text *part, struct text *name_ret)
{
    struct text line, field;
    *name_ret = text_of("");
    if (!split_at(part, LINE_END, &line) || text_trim_start(line).length)
        return error_new("a boundary is not on a line of its own");
    while (split_at(part, LINE_END, &line)) {
        if (!line.length)
            return NULL;
        if (split_at(&line, ":", &field) && is_word(field, "Content-Disposition"))
            *name_ret = parameter_of(line, "name");
    }
    return part->length ? error_new("the headers of a part do not end") : NULL;
}

static struct error *read_parts(struct text body, const char *delimiter, struct form_part *parts, size_t count)
{
    struct text part, name;
    if (text_starts_with(body, delimiter + strlen(LINE_END)))
        body = text_after(body, strlen(delimiter) - strlen(LINE_END));
    else if (!split_at(&body, delimiter, &part))
        return error_new("its boundary is nowhere in it");
    while (!text_starts_with(body, "--")) {
        if (!split_at(&body, delimiter, &part))
            return error_new("it is cut short");
        TRY(read_headers(&part, &name));
        for (size_t i = 0; i < count; i++) {
            if (!text_equal(name, text_of(parts[i].name)))
                continue;
            if (parts[i].contents.bytes)
                return error_new("it has two parts called '%s'", parts[i].name);
            parts[i].contents = part;
        }
    }
    return NULL;
}

struct error *multipart_read(const char *content_type, struct text body, struct form_part *parts, size_t count)
{
    struct text boundary = parameter_of(text_of(content_type), "boundary");
    if (!boundary.length || boundary.length > MAX_BOUNDARY_BYTES)
        return REFUSE(REFUSAL_UNREADABLE, "the Content-Type has no boundary of 1 to %d characters", MAX_BOUNDARY_BYTES);
    char delimiter[sizeof(LINE_END "--") + MAX_BOUNDARY_BYTES];
    snprintf(delimiter, sizeof(delimiter), LINE_END "--%.*s", (int)boundary.length, boundary.bytes);
    return refusal_from(REFUSAL_UNREADABLE, error_wrap(read_parts(body, delimiter, parts, count), "the form"));
}
