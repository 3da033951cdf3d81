#include "base/escape.h"

#include "base/utf8.h"

struct dialect {
    const char *substitutes[0x80]; /* for printable ASCII */
    const char *invalid_byte_prefix;
    bool long_escapes_only; /* \u001b in place of \x1b */
};

static const struct dialect terminal = {.invalid_byte_prefix = "\\x"};

static const struct dialect xml = {
    .substitutes = {['<'] = "&lt;", ['>'] = "&gt;", ['&'] = "&amp;", ['"'] = "&quot;", ['\''] = "&#39;"},
    .invalid_byte_prefix = "\\x",
};

static const struct dialect json = {
    .substitutes = {['"'] = "\\\"", ['\\'] = "\\\\"},
    .invalid_byte_prefix = "\\\\x",
    .long_escapes_only = true,
};

static bool is_unsafe(uint32_t code_point)
{
    switch (code_point) {
    case 0x00 ... 0x1f:
    case 0x7f ... 0x9f:
    case 0x061c:            /* the Arabic letter mark */
    case 0x200e ... 0x200f: /* the left-to-right and right-to-left marks */
    case 0x2028 ... 0x202e: /* line and paragraph separators; embeddings and overrides */
    case 0x2066 ... 0x2069: /* isolates */
    case 0xfeff:            /* a byte order mark, which a reader would drop from the start of a file */
    case 0xfffe ... 0xffff: /* not allowed in XML */
        return true;
    default:
        return false;
    }
}

/* Appends the first character of `text`, or its first byte if that begins none. Returns the size of what it took. */
static size_t escape_character(struct buffer *buffer, struct text text, const struct dialect *dialect)
{
    uint32_t code_point;
    size_t size = utf8_decode(text, &code_point);
    if (!size)
        buffer_printf(buffer, "%s%02x", dialect->invalid_byte_prefix, (uint8_t)text.bytes[0]);
    else if (is_unsafe(code_point))
        buffer_printf(buffer, size == 1 && !dialect->long_escapes_only ? "\\x%02x" : "\\u%04x", code_point);
    else if (size == 1 && dialect->substitutes[code_point])
        buffer_append(buffer, dialect->substitutes[code_point], strlen(dialect->substitutes[code_point]));
    else
        buffer_append(buffer, text.bytes, size);
    return MAX(size, 1);
}

static bool is_plain(uint8_t byte, const struct dialect *dialect)
{
    return byte >= ' ' && byte <= '~' && !dialect->substitutes[byte];
}

/* The length of a start of `text` that is printable ASCII, found eight bytes at a time. */
static size_t printable_words(struct text text)
{
    const uint64_t ones = UINT64_MAX / 0xff;
    size_t at = 0;
    for (uint64_t word; text.length - at >= sizeof(word); at += sizeof(word)) {
        memcpy(&word, text.bytes + at, sizeof(word));
        if (((word - ' ' * ones) | (word + ones) | word) & 0x80 * ones)
            break;
    }
    return at;
}

static void escape(struct buffer *buffer, struct text text, const struct dialect *dialect)
{
    for (size_t at = 0; at < text.length;) {
        size_t start = at;
        if (dialect == &terminal) /* which has no substitutes */
            at += printable_words(text_after(text, at));
        while (at < text.length && is_plain((uint8_t)text.bytes[at], dialect))
            at++;
        buffer_append(buffer, text.bytes + start, at - start);
        if (at < text.length)
            at += escape_character(buffer, (struct text){text.bytes + at, text.length - at}, dialect);
    }
}

void escape_terminal(struct buffer *buffer, struct text text)
{
    escape(buffer, text, &terminal);
}

void escape_xml(struct buffer *buffer, struct text text)
{
    escape(buffer, text, &xml);
}

void escape_json(struct buffer *buffer, struct text text)
{
    escape(buffer, text, &json);
}
