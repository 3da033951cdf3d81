#include "service/regex_dialect.h"

#include <ctype.h>

#define REPEAT_LIMIT 1000

struct translator {
    struct text rest;
    struct regex_translation *translation;
    struct buffer *out;
    unsigned depth;
};

void regex_translation_deinit(struct regex_translation *translation)
{
    buffer_deinit(&translation->expression);
    vector_deinit(&translation->group_names);
}

static int peek(const struct translator *translator, size_t ahead)
{
    return ahead < translator->rest.length ? (unsigned char)translator->rest.bytes[ahead] : 0;
}

/* How many bytes from `start` on are among `set`. */
static size_t span(const struct translator *translator, size_t start, const char *set)
{
    size_t end = start;
    while (peek(translator, end) && strchr(set, peek(translator, end)))
        end++;
    return end - start;
}

static void replace(struct translator *translator, size_t length, const char *replacement)
{
    buffer_append(translator->out, replacement, strlen(replacement));
    translator->rest = text_after(translator->rest, length);
}

static void copy(struct translator *translator, size_t length)
{
    buffer_append(translator->out, translator->rest.bytes, length);
    translator->rest = text_after(translator->rest, length);
}

static void copy_literal(struct translator *translator)
{
    if (ispunct(peek(translator, 0)))
        buffer_append(translator->out, "\\", 1);
    copy(translator, 1);
}

/* Copies up to and with the first `end`. */
static bool copy_through(struct translator *translator, const char *end)
{
    const char *found = memmem(translator->rest.bytes, translator->rest.length, end, strlen(end));
    if (found)
        copy(translator, (size_t)(found - translator->rest.bytes) + strlen(end));
    return found != NULL;
}

static const char *translate_octal(struct translator *translator)
{
    size_t digits = MIN(span(translator, 1, "01234567"), 3);
    if (digits < 2 && peek(translator, 1) != '0')
        return "back-references are not supported";
    buffer_printf(translator->out, "\\o{%.*s}", (int)digits, translator->rest.bytes + 1);
    replace(translator, 1 + digits, "");
    return NULL;
}

static const char *translate_escape(struct translator *translator, bool in_class)
{
    int letter = peek(translator, 1);
    if (isdigit(letter))
        return translate_octal(translator);
    if (letter && strchr("pPx", letter) && peek(translator, 2) == '{')
        return copy_through(translator, "}") ? NULL : "missing }";

    /* PCRE2 counts the vertical tab as a space, and takes \v for a class. */
    if (letter == 's')
        replace(translator, 2, in_class ? "\\t\\n\\f\\r " : "[\\t\\n\\f\\r ]");
    else if (letter == 'S')
        replace(translator, 2, in_class ? "\\x0b\\S" : "[\\x0b\\S]");
    else if (letter == 'v')
        replace(translator, 2, "\\x0b");
    else if (letter == 'x' && isxdigit(peek(translator, 2)) && isxdigit(peek(translator, 3)))
        copy(translator, 4);
    else if (letter && letter < 0x80 &&
             (!isalnum(letter) || strchr(in_class ? "afnrtdDwWpP" : "afnrtdDwWpPAbBz", letter)))
        copy(translator, 2);
    else
        return "invalid escape sequence";
    return NULL;
}

static const char *translate_class(struct translator *translator)
{
    copy(translator, peek(translator, 1) == '^' ? 2 : 1);
    bool may_begin_range = false;
    for (bool first = true; translator->rest.length && (first || peek(translator, 0) != ']'); first = false) {
        int byte = peek(translator, 0), next = peek(translator, 1);
        if (byte == '-' && may_begin_range && next != ']') {
            copy(translator, 1);
            may_begin_range = false;
        } else if (byte == '[' && next == ':' && copy_through(translator, ":]")) {
            may_begin_range = false;
        } else if (byte == '\\') {
            may_begin_range = !strchr("dDsSwWpP", next);
            const char *refusal = translate_escape(translator, true);
            if (refusal)
                return refusal;
        } else {
            copy_literal(translator);
            may_begin_range = true;
        }
    }
    return peek(translator, 0) == ']' && copy_through(translator, "]") ? NULL : "missing ]";
}

/* Names are kept aside, since PCRE2 allows fewer of them. */
static const char *translate_group(struct translator *translator, bool *can_repeat_ret)
{
    *can_repeat_ret = false;
    size_t length = 1;
    struct text name = text_of("");
    if (text_starts_with(translator->rest, "(?P<") || text_starts_with(translator->rest, "(?<")) {
        size_t start = length = peek(translator, 2) == 'P' ? 4 : 3;
        while (isalnum(peek(translator, length)) || peek(translator, length) == '_')
            length++;
        name = (struct text){translator->rest.bytes + start, length - start};
        if (!name.length || peek(translator, length++) != '>')
            return "invalid group name, or look-behind, which is not supported";
    } else if (peek(translator, 1) == '?') {
        length = 2 + span(translator, 2, "imsU-");
        if (peek(translator, length) != ':' && peek(translator, length) != ')')
            return "look-around and other Perl extensions are not supported";
        translator->depth += peek(translator, length) == ':';
        copy(translator, length + 1);
        return NULL;
    }
    translator->depth++;
    translator->out->failed |= !VECTOR_PUSH(&translator->translation->group_names, name);
    replace(translator, length, "(");
    return NULL;
}

/* The length of the repetition operator that comes next, or 0. A brace that begins none is a literal. */
static size_t repetition_length(const struct translator *translator, bool *too_many_ret)
{
    *too_many_ret = false;
    if (peek(translator, 0) != '{')
        return span(translator, 0, "*+?") > 0;
    size_t at = 0;
    for (int bound = 0; bound == 0 ? isdigit(peek(translator, 1)) : bound == 1 && peek(translator, at) == ',';
         bound++) {
        if (peek(translator, at + 1) == '0' && isdigit(peek(translator, at + 2)))
            return 0;
        unsigned count = 0;
        for (at++; isdigit(peek(translator, at)); at++)
            count = MIN(count * 10 + (unsigned)(peek(translator, at) - '0'), REPEAT_LIMIT + 1);
        *too_many_ret |= count > REPEAT_LIMIT;
    }
    return peek(translator, at) == '}' ? at + 1 : 0;
}

static const char *translate_item(struct translator *translator, bool *can_repeat)
{
    bool too_many;
    size_t length = repetition_length(translator, &too_many);
    if (length) {
        if (too_many || !*can_repeat)
            return too_many ? "a repeat count is above 1000" : "a repetition operator has nothing to repeat";
        copy(translator, length + (peek(translator, length) == '?'));
        *can_repeat = false;
        return NULL;
    }

    int byte = peek(translator, 0);
    *can_repeat = byte != '|';
    if (text_starts_with(translator->rest, "\\Q")) {
        for (replace(translator, 2, ""); translator->rest.length && !text_starts_with(translator->rest, "\\E");)
            copy_literal(translator);
        replace(translator, MIN(translator->rest.length, 2), "");
    } else if (byte == '^' || byte == '$' || (byte == '\\' && span(translator, 1, "AbBz"))) {
        buffer_printf(translator->out, "(?:"); /* RE2 lets an assertion repeat */
        copy(translator, byte == '\\' ? 2 : 1);
        buffer_printf(translator->out, ")");
    } else if (byte == '\\') {
        return translate_escape(translator, false);
    } else if (byte == '[') {
        return translate_class(translator);
    } else if (byte == '(') {
        return translate_group(translator, can_repeat);
    } else if (byte == ')' && translator->depth-- == 0) {
        return "unexpected )";
    } else if (byte == '{') {
        copy_literal(translator);
    } else {
        copy(translator, 1);
    }
    return NULL;
}

const char *regex_translate(struct text source, struct regex_translation *translation)
{
    struct translator translator = {.rest = source, .translation = translation, .out = &translation->expression};
    for (bool can_repeat = false; translator.rest.length;) {
        const char *refusal = translate_item(&translator, &can_repeat);
        if (refusal)
            return refusal;
    }
    return translator.depth ? "missing )" : NULL;
}
