#include "format/trace/text_pattern.h"

#include "format/trace/scan.h"

enum {
    MAX_ATTEMPTS = 256, /* at ends of values, for one line */
    MAX_KEY_BYTES = 64,
    STATE_PREEMPTED = 0x100,
    STATE_BLOCKED = 0x02,
    STATE_IDLE = 0x80,
};

void field_pattern_compile(const char *source, struct field_pattern *ret)
{
    struct text rest = text_of(source);
    for (ret->count = 0; memchr(rest.bytes, '{', rest.length); ret->count++) {
        struct slot *slot = &ret->slots[ret->count];
        slot->before = scan_until(&rest, '{');
        slot->name = scan_until(&rest, ':');
        slot->kind = (enum slot_kind)scan_until(&rest, '}').bytes[0];
    }
    ret->after = rest;
}

static bool is_new_key(const struct field_pattern *pattern, struct text key)
{
    for (size_t i = 0; i < pattern->count; i++) {
        if (text_equal(pattern->slots[i].name, key))
            return false;
    }
    return key.length <= MAX_KEY_BYTES && !text_starts_with(key, "common_");
}

bool field_pattern_infer(struct text example, struct field_pattern *ret)
{
    *ret = (struct field_pattern){.after = text_of("")};
    for (size_t at = 0; at < example.length; at++) {
        struct text rest = text_after(example, at);
        if (at && example.bytes[at - 1] != ' ')
            continue;
        struct text key = scan_name(&rest);
        if (!key.length || byte_is_digit(key.bytes[0]) || !scan_prefix(&rest, "=")) {
            if (!at)
                return false;
            continue;
        }
        if (ret->count == PATTERN_MAX_SLOTS || !is_new_key(ret, key))
            return false;
        size_t separator = !at ? 0 : example.bytes[at - 2] == ',' ? strlen(", ") : strlen(" ");
        ret->slots[ret->count++] = (struct slot){
            .before = {key.bytes - separator, separator + key.length + 1}, .name = key, .kind = SLOT_STRING};
    }
    return ret->count;
}

/* "S", "D|K", "R+" or a number, to the bits of Linux 4.14 and later. */
static bool parse_state(struct text text, uint64_t *ret)
{
    static const char letters[] = "SDTtXZPI";
    if (scan_integer(&text, ret)) {
        /* The bit for preemption has moved from release to release, but has always come alone. */
        *ret = (uint8_t)*ret ? (uint8_t)*ret : *ret ? STATE_PREEMPTED : 0;
        return !text.length;
    }
    *ret = 0;
    for (size_t i = 0; i < text.length; i++) {
        char letter = text.bytes[i] == 'x' ? 'X' : text.bytes[i]; /* it is exiting, before 4.14 */
        const char *found = letter ? strchr(letters, letter) : NULL;
        if (found)
            *ret |= 1U << (found - letters);
        else if (letter == '+')
            *ret |= STATE_PREEMPTED;
        else if (letter == 'N' || (letter == 'W' && text.length == 1))
            *ret = STATE_IDLE; /* "D|N" before 4.14, and what trace-cmd's plugin makes of "I" */
        else if (letter != '|' && (letter < 'A' || letter > 'Z'))
            return false;
    }
    if (!*ret && text.length && text.bytes[0] != 'R')
        *ret = STATE_BLOCKED;
    return text.length;
}

static bool parse_pointer(struct text text, uint64_t *ret)
{
    text = text_trim_start(text);
    if (text_starts_with(text, "(")) /* "(nil)", "(null)", or "(____ptrval____)" early in the boot */
        return text_ends_with(text, ")");
    scan_prefix(&text, "0x");
    return scan_number(&text, 16, ret) && !text.length;
}

bool slot_parse(enum slot_kind kind, struct text text, uint64_t *number_ret)
{
    *number_ret = 0;
    switch (kind) {
    case SLOT_STRING:
    case SLOT_TASK_NAME:
    case SLOT_MESSAGE:
    case SLOT_SKIPPED:
        return true;
    case SLOT_FUNCTION:
    case SLOT_CONSTANT:
        return text.length;
    case SLOT_BARE_HEXADECIMAL:
    case SLOT_POINTER:
        return parse_pointer(text, number_ret);
    case SLOT_BOOLEAN:
        *number_ret = text_equal(text, text_of("true"));
        return *number_ret || text_equal(text, text_of("false"));
    case SLOT_TASK_STATE:
        return parse_state(text, number_ret);
    default:
        return scan_integer(&text, number_ret) && !text.length;
    }
}

struct match {
    const struct field_pattern *pattern;
    struct slot_value *values;
    unsigned attempts;
};

/* A name may hold the text that follows it, so where the shortest value leads nowhere, longer ones are tried. */
static bool match_from(struct match *match, size_t index, struct text rest) // NOLINT(misc-no-recursion): a slot each
{
    const struct slot *slot = &match->pattern->slots[index];
    struct slot_value *value = &match->values[index];
    value->text = rest;
    if (index + 1 == match->pattern->count)
        return slot_parse(slot->kind, rest, &value->number);
    struct text next = slot[1].before;
    for (size_t from = 0; match->attempts++ < MAX_ATTEMPTS;) {
        const char *found = memmem(rest.bytes + from, rest.length - from, next.bytes, next.length);
        if (!found)
            break;
        value->text.length = (size_t)(found - rest.bytes);
        if (slot_parse(slot->kind, value->text, &value->number) &&
            match_from(match, index + 1, text_after(rest, value->text.length + next.length)))
            return true;
        from = value->text.length + 1;
    }
    return false;
}

bool field_pattern_match(const struct field_pattern *pattern, struct text text, struct slot_value *values)
{
    struct text before = pattern->slots[0].before, after = pattern->after;
    if (text.length < before.length + after.length || !text_equal((struct text){text.bytes, before.length}, before) ||
        !text_equal(text_after(text, text.length - after.length), after))
        return false;
    text = (struct text){text.bytes + before.length, text.length - before.length - after.length};
    return match_from(&(struct match){.pattern = pattern, .values = values}, 0, text);
}
