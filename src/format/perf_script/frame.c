#include "format/perf_script/frame.h"

#include <ctype.h>

#define INLINED_MARK " (inlined)"

bool frame_parse(struct text line, struct frame_text *ret)
{
    struct word address = word_at(line, 0);
    ret->code = text_trim_start(text_after(line, address.end));
    return word_hexadecimal(address.text, &ret->address);
}

bool frame_is_address_field(struct word word)
{
    uint64_t value;
    return word.width >= FRAME_ADDRESS_WIDTH && word_hexadecimal(word.text, &value) &&
           (word.text.bytes[0] != '0' || word.text.length == 1);
}

static bool is_page_size(struct text word)
{
    uint64_t size;
    return text_equal(word, text_of("N/A")) || (word.length > 1 && byte_is_one_of(word.bytes[word.length - 1], "KMG") &&
                                                word_decimal((struct text){word.bytes, word.length - 1}, &size));
}

/* "FROM/TO/P/-/-/0", in which P says whether it was predicted. */
static bool is_branch(struct text word)
{
    return memmem(word.bytes, word.length, "/-/-/", strlen("/-/-/")) ||
           (text_starts_with(word, "0x") && memchr(word.bytes, '/', word.length));
}

static bool begins_other_field(struct word word)
{
    static const char *const labels[] = {"ABI:", "ilen:", "insn:", "IPC:", "|OP", "=>"};
    for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
        if (text_starts_with(word.text, labels[i]))
            return true;
    }
    return frame_is_address_field(word) || is_page_size(word.text) || is_branch(word.text);
}

static struct text cut_other_fields(struct text text)
{
    struct word word = word_at(text, 0);
    while (word.text.length && !begins_other_field(word))
        word = word_at(text, word.end);
    return text_trim_start((struct text){text.bytes, word.end - word.width});
}

bool frame_is_trailer(struct text line)
{
    struct word first = word_at(line, 0);
    struct word second = word_at(line, first.end);
    if (frame_is_address_field(first))
        return !second.text.length || begins_other_field(second);
    bool is_source_code = text_starts_with(line, "|");
    return is_source_code || begins_other_field(first) || text_starts_with(text_after(line, first.start), "BPF ");
}

/* A data address looks like a frame, but comes first. A physical address comes later, but has no name after it. */
bool frame_find(struct text tail, struct frame_text *ret)
{
    struct word first = word_at(tail, 0), address = {0};
    bool has_name = false;
    for (struct word word = first, next; word.text.length && !text_equal(word.text, text_of("=>")); word = next) {
        next = word_at(tail, word.end);
        if (word.width <= FRAME_ADDRESS_WIDTH || !frame_is_address_field(word))
            continue;
        bool is_named = next.text.length && !begins_other_field(next);
        if (is_named || !has_name)
            address = word;
        has_name |= is_named;
    }
    bool is_padded = address.text.length;
    if (!is_padded)
        address = first;
    ret->code = cut_other_fields(text_after(tail, address.end));
    if (!word_hexadecimal(address.text, &ret->address))
        return false;

    /* A tracepoint's payload may have any number in it, but does not go on as a frame does. */
    bool is_plain = is_padded && (frame_is_address_field(first) || !memchr(ret->code.bytes, ' ', ret->code.length));
    return is_plain || frame_parse_code(ret->code).binary.length;
}

static struct text cut_offset(struct text text)
{
    size_t end = text.length;
    while (end && isxdigit((uint8_t)text.bytes[end - 1]))
        end--;
    bool has_offset = end < text.length && text_ends_with((struct text){text.bytes, end}, "+0x");
    return (struct text){text.bytes, has_offset ? end - strlen("+0x") : text.length};
}

void frame_split_at_offset(struct text code, struct text *before_ret, struct text *after_ret)
{
    const char *plus = memchr(code.bytes, '+', code.length);
    *before_ret = code;
    *after_ret = text_after(code, code.length);
    if (!plus)
        return;
    size_t start = (size_t)(plus - code.bytes);
    struct word offset = word_at(code, start);
    uint64_t value;
    if (text_starts_with(offset.text, "+0x") && word_hexadecimal(text_after(offset.text, strlen("+0x")), &value) &&
        (offset.end == code.length || text_starts_with(text_after(code, offset.end), " ("))) {
        before_ret->length = start;
        *after_ret = text_after(code, offset.end);
    }
}

/* Where the binary's parenthesis opens, or the length. Symbols have parentheses too, and so has "/a (deleted)". */
static size_t find_binary(struct text code)
{
    if (!text_ends_with(code, ")"))
        return code.length;
    size_t open = find_opening_parenthesis(code);
    if (open < code.length && (!open || code.bytes[open - 1] == ' '))
        return open;
    const char *path = memmem(code.bytes, code.length, " (/", strlen(" (/"));
    return path ? (size_t)(path + 1 - code.bytes) : code.length;
}

struct frame_code frame_parse_code(struct text code)
{
    struct frame_code parsed = {.inlined = text_ends_with(code, INLINED_MARK)};
    code.length -= parsed.inlined ? strlen(INLINED_MARK) : 0;
    size_t open = find_binary(code);
    if (open < code.length)
        parsed.binary = cut_offset((struct text){code.bytes + open + 1, code.length - open - 2});
    parsed.symbol = cut_offset(text_trim_end((struct text){code.bytes, open}));
    if (text_equal(parsed.symbol, text_of("[unknown]")))
        parsed.symbol.length = 0;
    return parsed;
}

/* Without a line, perf prints "??:0", "libc.so.6[1a2b]" or "parse+28". */
bool frame_parse_source(struct text line, struct frame_source *ret)
{
    if (!text_starts_with(line, "  ") || word_at(line, 0).start != 2)
        return false;
    struct text text = cut_other_fields(line);
    /* A sample of the thread "kworker/u16:12" begins in the same way. */
    struct frame_text frame;
    if (frame_find(text_after(line, (size_t)(text.bytes - line.bytes) + text.length), &frame) && frame.code.length)
        return false;
    *ret = (struct frame_source){.inlined = text_ends_with(text, INLINED_MARK)};
    text.length -= ret->inlined ? strlen(INLINED_MARK) : 0;

    size_t end = text.length;
    while (end && isdigit((uint8_t)text.bytes[end - 1]))
        end--;
    uint64_t number;
    if (!end || !word_decimal(text_after(text, end), &number))
        return text_ends_with(text, "]");
    if (text.bytes[end - 1] == ':' && number && number <= UINT32_MAX) {
        ret->file = (struct text){text.bytes, end - 1};
        ret->line = (uint32_t)number;
    }
    return text.bytes[end - 1] == ':' || text.bytes[end - 1] == '+';
}
