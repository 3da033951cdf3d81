#include "runtime/node/names.h"

#include <stdio.h>

static bool take_prefix(struct text *text, const char *prefix)
{
    bool has = text_starts_with(*text, prefix);
    *text = text_after(*text, has ? strlen(prefix) : 0);
    return has;
}

static bool take_suffix(struct text *text, const char *suffix)
{
    bool has = text_ends_with(*text, suffix);
    text->length -= has ? strlen(suffix) : 0;
    return has;
}

/* Takes `mark` and a number off the end. */
static bool take_last_number(struct text *text, char mark, uint32_t *ret)
{
    enum {
        MAX_DIGITS = 9
    };
    size_t digits = 0;
    *ret = 0;
    for (uint32_t place = 1; digits < MIN(text->length, (size_t)MAX_DIGITS); digits++, place *= 10) {
        unsigned digit = (unsigned)(text->bytes[text->length - 1 - digits] - '0');
        if (digit > 9)
            break;
        *ret += digit * place;
    }
    if (!digits || digits == text->length || text->bytes[text->length - 1 - digits] != mark)
        return false;
    text->length -= digits + 1;
    return true;
}

/* Both a function and a file may have spaces in them, so this goes by how files begin. */
static size_t find_space_before_file(struct text text)
{
    static const char *const beginnings[] = {"/", "file:", "node:", "http:", "https:", "data:", "webpack"};
    size_t last = text.length;
    for (size_t at = 0; at < text.length; at++) {
        for (size_t i = 0; text.bytes[at] == ' ' && i < ARRAY_SIZE(beginnings); i++)
            if (text_starts_with(text_after(text, at + 1), beginnings[i]))
                return at;
        last = text.bytes[at] == ' ' ? at : last;
    }
    return last;
}

static struct text print(char scratch[NAMED_TEXT_LIMIT_BYTES], const char *before, struct text text, const char *after)
{
    snprintf(scratch, NAMED_TEXT_LIMIT_BYTES, "%s%.*s%s", before, (int)text.length, text.bytes, after);
    return text_of(scratch);
}

static struct named_call split_function(struct text text, char scratch[NAMED_TEXT_LIMIT_BYTES])
{
    /* The tiers: interpreted, baseline, Maglev and TurboFan. A quote marks code that is specialised for a context. */
    if (text.length && strchr("~^+*", text.bytes[0])) {
        text = text_after(text, 1);
        take_prefix(&text, "'");
    }
    struct named_call call = {.function = text};
    uint32_t number;
    if (take_suffix(&text, "-liftoff") || take_suffix(&text, "-turbofan")) {
        take_last_number(&text, '-', &number);
        return (struct named_call){.function = text};
    }
    if (!take_last_number(&text, ':', &number))
        return call.function.length ? call : (struct named_call){.function = text_of("(anonymous)")};
    if (!take_last_number(&text, ':', &call.line))
        call.line = number; /* there was no column */

    size_t space = find_space_before_file(text);
    call.function.length = space;
    call.file = text_after(text, MIN(space + 1, text.length));
    take_prefix(&call.file, "file://");
    if (!space) {
        snprintf(scratch, NAMED_TEXT_LIMIT_BYTES, "(anonymous:%u)", call.line);
        call.function = text_of(scratch);
    }
    return call;
}

struct named_call node_split_name(struct text name, char scratch[NAMED_TEXT_LIMIT_BYTES])
{
    static const char *const tags[] = {"JS:", "Eval:", "Script:", "Function:", "LazyCompile:", "InterpretedFunction:"};
    for (size_t i = 0; i < ARRAY_SIZE(tags); i++)
        if (take_prefix(&name, tags[i]))
            return split_function(name, scratch);

    if (take_prefix(&name, "RegExp.> src: '")) {
        const char *flags = memrchr(name.bytes, ':', name.length);
        struct text source = {name.bytes, flags ? (size_t)(flags - name.bytes) : 0};
        name = take_suffix(&source, "' flags") ? source : name;
    } else if (!take_prefix(&name, "RegExp:")) {
        return (struct named_call){.function = name};
    }
    return (struct named_call){.function = print(scratch, "RegExp /", name, "/")};
}
