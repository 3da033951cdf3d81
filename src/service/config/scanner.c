#include "service/config/scanner.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/utf8.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct error *error_place(struct error *error, struct position position)
{
    return error_wrap(error, "%s:%u:%u", position.file, position.line, position.column);
}

struct error *error_at(struct position position, const char *format, ...)
{
    char cause[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof(cause), format, arguments);
    va_end(arguments);
    return error_new("%s:%u:%u: %s", position.file, position.line, position.column, cause);
}

struct scanner scanner_of(struct pool *pool, const char *file, struct text text)
{
    if (text_starts_with(text, BYTE_ORDER_MARK))
        text = text_after(text, strlen(BYTE_ORDER_MARK));
    return (struct scanner){.pool = pool, .rest = text, .position = {file, 1, 1}};
}

static int peek(const struct scanner *scanner, size_t ahead)
{
    return ahead < scanner->rest.length ? (unsigned char)scanner->rest.bytes[ahead] : 0;
}

static void advance(struct scanner *scanner, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        bool is_newline = scanner->rest.bytes[i] == '\n';
        scanner->position.line += is_newline;
        scanner->position.column = is_newline ? 1 : scanner->position.column + 1;
    }
    scanner->rest = text_after(scanner->rest, length);
}

/* Skips blanks and comments. `*line_end` becomes the place where the first line ended, if one did. */
static struct error *skip_space(struct scanner *scanner, struct position *line_end)
{
    for (;;) {
        struct position start = scanner->position;
        struct text rest = scanner->rest;
        if (text_starts_with(rest, "//")) {
            const char *end = memchr(rest.bytes, '\n', rest.length);
            advance(scanner, end ? (size_t)(end - rest.bytes) : rest.length);
        } else if (text_starts_with(rest, "/*")) {
            const char *end = memmem(rest.bytes + 2, rest.length - 2, "*/", 2);
            if (!end)
                return error_at(start, "this comment has no end");
            advance(scanner, (size_t)(end - rest.bytes) + 2);
        } else if (isspace(peek(scanner, 0))) {
            advance(scanner, 1);
        } else {
            return NULL;
        }
        if (!line_end->line && scanner->position.line != start.line)
            *line_end = start;
    }
}

static struct error *scan_escape(struct scanner *scanner, struct buffer *value)
{
    static const char letters[] = "abfnrtv\\\"", meanings[] = "\a\b\f\n\r\t\v\\\"";
    int letter = peek(scanner, 1);
    const char *simple = letter ? strchr(letters, letter) : NULL;
    if (simple) {
        buffer_append(value, &meanings[simple - letters], 1);
        advance(scanner, 2);
        return NULL;
    }

    bool is_octal = isdigit(letter), is_byte = is_octal || letter == 'x';
    size_t start = is_octal ? 1 : 2, count = is_octal ? 3 : letter == 'x' ? 2 : letter == 'u' ? 4 : 8;
    char digits[9] = "";
    for (size_t i = 0; i < count; i++)
        digits[i] = (char)peek(scanner, start + i);
    if ((!is_byte && tolower(letter) != 'u') ||
        strspn(digits, is_octal ? "01234567" : "0123456789abcdefABCDEF") != count)
        return error_at(scanner->position, "unknown escape sequence; a backslash itself is written \\\\");
    uint32_t code = (uint32_t)strtoul(digits, NULL, is_octal ? 8 : 16);
    if (code > (is_byte ? 0xff : 0x10ffff) || (code >= 0xd800 && code < 0xe000))
        return error_at(scanner->position, "this escape sequence stands for no character");
    char bytes[UTF8_MAX_BYTES] = {(char)code};
    buffer_append(value, bytes, is_byte ? 1 : utf8_encode(code, bytes));
    advance(scanner, start + count);
    return NULL;
}

static struct error *scan_string(struct scanner *scanner, struct token *token)
{
    CLEANUP(buffer_deinit) struct buffer value = {0};
    int quote = peek(scanner, 0);
    for (advance(scanner, 1); peek(scanner, 0) != quote;) {
        int byte = peek(scanner, 0);
        if (!scanner->rest.length || (byte == '\n' && quote == '"'))
            return error_at(token->position, "this string has no end");
        if (byte == '\\' && quote == '"') {
            TRY(scan_escape(scanner, &value));
            continue;
        }
        uint32_t code_point;
        size_t size = utf8_decode(scanner->rest, &code_point);
        if (!size)
            return error_at(scanner->position, "the file is not in UTF-8");
        if (byte != '\r' || peek(scanner, 1) != '\n')
            buffer_append(&value, scanner->rest.bytes, size);
        advance(scanner, size);
    }
    advance(scanner, 1);
    TRY_ALLOC(!value.failed);
    if (strlen(buffer_string(&value)) != value.length)
        return error_at(token->position, "a string cannot hold a NUL");
    return error_place(pool_copy(scanner->pool, buffer_text(&value), &token->text), token->position);
}

static size_t after_digits(const struct scanner *scanner, size_t at)
{
    while (isdigit(peek(scanner, at)))
        at++;
    return at;
}

static size_t number_length(const struct scanner *scanner)
{
    size_t length = after_digits(scanner, 0);
    if (peek(scanner, length) == '.')
        length = after_digits(scanner, length + 1);
    if (tolower(peek(scanner, length)) != 'e')
        return length;
    size_t exponent = length + 1 + (peek(scanner, length + 1) == '+' || peek(scanner, length + 1) == '-');
    return isdigit(peek(scanner, exponent)) ? after_digits(scanner, exponent) : length;
}

static size_t symbol_length(const struct scanner *scanner)
{
    static const char *const pairs[] = {"||", "&&", "==", "!=", "<=", ">="};
    for (size_t i = 0; i < ARRAY_SIZE(pairs); i++) {
        if (text_starts_with(scanner->rest, pairs[i]))
            return 2;
    }
    return peek(scanner, 0) && strchr("{}[](),.=<>+-*/%^!", peek(scanner, 0));
}

static struct error *refuse_character(const struct scanner *scanner)
{
    int byte = peek(scanner, 0);
    if (byte == 0 || byte >= 0xfe)
        return error_at(scanner->position, "the file is not text in UTF-8");
    if (!isprint(byte))
        return error_at(scanner->position, "unexpected byte 0x%02x outside a string", (unsigned)byte);
    const char *hint = byte == '#'    ? "; comments begin with //"
                       : byte == '\'' ? "; strings take double quotes"
                       : byte == ':'  ? "; Alloy's syntax has = between a name and its value"
                                      : "";
    return error_at(scanner->position, "unexpected character %c%s", byte, hint);
}

struct error *scanner_next(struct scanner *scanner, struct token *ret)
{
    struct position line_end = {0};
    TRY(skip_space(scanner, &line_end));
    bool ends_statement = scanner->may_end_statement && line_end.line;
    scanner->may_end_statement = false;
    *ret = (struct token){.kind = TOKEN_END, .position = scanner->position, .text = ""};
    if (ends_statement)
        *ret = (struct token){.kind = TOKEN_NEWLINE, .position = line_end, .text = ""};
    if (ends_statement || !scanner->rest.length)
        return NULL;

    int byte = peek(scanner, 0);
    size_t length = 0;
    scanner->may_end_statement = true;
    if (byte == '"' || byte == '`') {
        ret->kind = TOKEN_STRING;
        return scan_string(scanner, ret);
    }
    if (isalpha(byte) || byte == '_') {
        ret->kind = TOKEN_NAME;
        while (isalnum(peek(scanner, length)) || peek(scanner, length) == '_')
            length++;
    } else if (isdigit(byte) || (byte == '.' && isdigit(peek(scanner, 1)))) {
        ret->kind = TOKEN_NUMBER;
        length = number_length(scanner);
    } else {
        ret->kind = TOKEN_SYMBOL;
        length = symbol_length(scanner);
        scanner->may_end_statement = byte == ')' || byte == ']' || byte == '}';
    }
    if (!length)
        return refuse_character(scanner);
    struct text text = {scanner->rest.bytes, length};
    advance(scanner, length);
    return error_place(pool_copy(scanner->pool, text, &ret->text), ret->position);
}
