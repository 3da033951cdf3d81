#include "service/selector.h"

#include "base/utf8.h"
#include "service/refusal.h"
#include "service/regex.h"

#define PROFILE_TYPE_PARTS 5

struct matcher {
    struct buffer name, value;
    struct regex *regex; /* of `value`; or NULL */
    bool negated;
};

struct selector {
    VECTOR(struct matcher) matchers;
    struct buffer type; /* as it stood before the braces */
};

struct scanner {
    struct text text;
    size_t at;
};

void selector_destroy(struct selector *selector)
{
    VECTOR_EACH(matcher, &selector->matchers) {
        buffer_deinit(&matcher->name);
        buffer_deinit(&matcher->value);
        if (matcher->regex)
            regex_destroy(matcher->regex);
    }
    vector_deinit(&selector->matchers);
    buffer_deinit(&selector->type);
    free(selector);
}

static struct error *fault_at(size_t offset, const char *cause)
{
    return REFUSE(REFUSAL_INVALID, "column %zu of the selector: %s", offset + 1, cause);
}

static bool at_end(const struct scanner *scanner)
{
    return scanner->at == scanner->text.length;
}

static bool next_is_among(const struct scanner *scanner, const char *bytes)
{
    return !at_end(scanner) && scanner->text.bytes[scanner->at] && strchr(bytes, scanner->text.bytes[scanner->at]);
}

static void skip_space(struct scanner *scanner)
{
    while (next_is_among(scanner, " \t\r\n"))
        scanner->at++;
}

static bool take_token(struct scanner *scanner, const char *token)
{
    skip_space(scanner);
    if (!text_starts_with(text_after(scanner->text, scanner->at), token))
        return false;
    scanner->at += strlen(token);
    return true;
}

/* Letters, digits and these other bytes. */
static struct text take_word(struct scanner *scanner, const char *others)
{
    size_t start = scanner->at;
    while (next_is_among(scanner, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789") ||
           next_is_among(scanner, others))
        scanner->at++;
    return (struct text){scanner->text.bytes + start, scanner->at - start};
}

static bool take_digits(struct scanner *scanner, unsigned count, unsigned base, uint32_t *ret)
{
    *ret = 0;
    for (unsigned i = 0; i < count; i++) {
        if (!next_is_among(scanner, base == 8 ? "01234567" : "0123456789abcdefABCDEF"))
            return false;
        char digit = scanner->text.bytes[scanner->at++];
        *ret = *ret * base + (uint32_t)(digit <= '9' ? digit - '0' : (digit | 0x20) - 'a' + 10);
    }
    return true;
}

/* What follows a backslash: the escapes of Go. */
static bool take_escape(struct scanner *scanner, char quote, struct buffer *into)
{
    static const char letters[] = "abfnrtv\\", meanings[] = "\a\b\f\n\r\t\v\\";
    if (at_end(scanner))
        return false;
    bool is_letter = next_is_among(scanner, letters), is_octal = next_is_among(scanner, "01234567");
    char kind = scanner->text.bytes[scanner->at];
    scanner->at += !is_octal;
    uint32_t value = (uint8_t)(is_letter ? meanings[strchr(letters, kind) - letters] : quote);
    if (kind == 'u' || kind == 'U') {
        char bytes[UTF8_MAX_BYTES];
        if (!take_digits(scanner, kind == 'u' ? 4 : 8, 16, &value) || value > 0x10ffff || value >> 11 == 0xd800 >> 11)
            return false;
        buffer_append(into, bytes, utf8_encode(value, bytes));
        return true;
    }
    bool is_known = is_letter || kind == quote;
    if (is_octal || kind == 'x')
        is_known = take_digits(scanner, is_octal ? 3 : 2, is_octal ? 8 : 16, &value) && value <= UINT8_MAX;
    buffer_append(into, &(uint8_t){(uint8_t)value}, 1);
    return is_known;
}

static bool next_is_quote(struct scanner *scanner)
{
    skip_space(scanner);
    return next_is_among(scanner, "\"'`");
}

static struct error *take_string(struct scanner *scanner, struct buffer *into)
{
    size_t start = scanner->at;
    char quote = scanner->text.bytes[scanner->at++];
    for (;;) {
        if (at_end(scanner) || (quote != '`' && next_is_among(scanner, "\n")))
            return fault_at(start, "this quote is never closed");
        size_t offset = scanner->at++;
        char byte = scanner->text.bytes[offset];
        if (byte == quote)
            break;
        if (byte != '\\' || quote == '`')
            buffer_append(into, &byte, 1);
        else if (!take_escape(scanner, quote, into))
            return fault_at(offset, "an unknown escape; write a backslash twice, or use `back quotes`");
    }
    TRY_ALLOC(!into->failed);
    return strlen(buffer_string(into)) < into->length ? fault_at(start, "no label holds a NUL") : NULL;
}

static struct error *take_name(struct scanner *scanner, struct buffer *name)
{
    bool is_quoted = next_is_quote(scanner);
    size_t start = scanner->at;
    if (is_quoted) {
        TRY(take_string(scanner, name));
    } else if (!next_is_among(scanner, "0123456789")) {
        /* Prometheus wants quotes around a name with dots, as OpenTelemetry's have. Without them it means the same. */
        struct text word = take_word(scanner, "_.");
        buffer_append(name, word.bytes, word.length);
    }
    TRY_ALLOC(!name->failed);
    return name->length ? NULL : fault_at(start, "expected the name of a label");
}

static struct error *take_matcher(struct scanner *scanner, struct matcher *matcher)
{
    TRY(take_name(scanner, &matcher->name));
    matcher->negated = take_token(scanner, "!");
    size_t operator_offset = scanner->at - matcher->negated;
    struct text rest = text_after(scanner->text, operator_offset);
    bool is_regex = text_starts_with(rest, "=~") || text_starts_with(rest, "!~");
    if (!is_regex && !text_starts_with(rest, "=") && !text_starts_with(rest, "!="))
        return fault_at(operator_offset, "expected =, !=, =~ or !~");
    scanner->at = operator_offset + (is_regex || matcher->negated ? 2 : 1);

    if (!next_is_quote(scanner))
        return fault_at(scanner->at, "expected a value in quotes");
    size_t start = scanner->at;
    TRY(take_string(scanner, &matcher->value));
    struct error *error = is_regex ? regex_create(buffer_text(&matcher->value), &matcher->regex) : NULL;
    return refusal_from(REFUSAL_INVALID, error_wrap(error, "column %zu of the selector", start + 1));
}

static struct error *add_matcher(struct selector *selector, struct matcher **ret)
{
    TRY_ALLOC(VECTOR_PUSH(&selector->matchers, (struct matcher){0}));
    *ret = &selector->matchers.items[selector->matchers.count - 1];
    return NULL;
}

static struct error *take_matchers(struct scanner *scanner, struct selector *selector)
{
    for (size_t count = 0; !take_token(scanner, "}"); count++) {
        if (count == SELECTOR_MAX_MATCHERS)
            return REFUSE(REFUSAL_INVALID, "a selector may have %d conditions at most", SELECTOR_MAX_MATCHERS);
        struct matcher *matcher;
        TRY(add_matcher(selector, &matcher));
        TRY(take_matcher(scanner, matcher));
        if (!take_token(scanner, ",") && !next_is_among(scanner, "}"))
            return fault_at(scanner->at, "expected ',' or '}'");
    }
    return NULL;
}

struct error *selector_require(struct selector *selector, const char *name, struct text value)
{
    struct matcher *matcher;
    TRY(add_matcher(selector, &matcher));
    buffer_append(&matcher->name, name, strlen(name));
    buffer_append(&matcher->value, value.bytes, value.length);
    TRY_ALLOC(!matcher->name.failed && !matcher->value.failed);
    return NULL;
}

struct error *selector_require_type(struct selector *selector, struct text type)
{
    size_t colons = 0, length = 0;
    while (length < type.length && (colons += type.bytes[length] == ':') < PROFILE_TYPE_PARTS)
        length++;
    return selector_require(selector, colons ? LABEL_PROFILE_TYPE : LABEL_KIND, (struct text){type.bytes, length});
}

struct error *selector_parse(struct text text, struct selector **ret)
{
    if (text.length > SELECTOR_MAX_BYTES)
        return REFUSE(REFUSAL_INVALID, "a selector may have %zu bytes at most", (size_t)SELECTOR_MAX_BYTES);
    CLEANUP(selector_destroy_pointer) struct selector *selector = calloc(1, sizeof(*selector));
    TRY_ALLOC(selector);
    struct scanner scanner = {.text = text.length ? text : text_of("")};
    skip_space(&scanner);
    struct text type = take_word(&scanner, "_:.-/");
    if (type.length) {
        buffer_append(&selector->type, type.bytes, type.length);
        TRY_ALLOC(!selector->type.failed);
        TRY(selector_require_type(selector, type));
    }
    bool has_braces = take_token(&scanner, "{");
    if (has_braces)
        TRY(take_matchers(&scanner, selector));
    skip_space(&scanner);
    if (!at_end(&scanner))
        return fault_at(scanner.at, has_braces ? "nothing may follow '}'" : "expected '{', as in {service_name=\"a\"}");
    *ret = TAKE(selector);
    return NULL;
}

struct text selector_type(const struct selector *selector)
{
    return buffer_text(&selector->type);
}

struct error *selector_matches(struct selector *selector, const struct label_set *labels, bool *ret)
{
    *ret = true;
    for (size_t i = 0; i < selector->matchers.count && *ret; i++) {
        struct matcher *matcher = &selector->matchers.items[i];
        struct text value = text_of(label_set_get(labels, buffer_string(&matcher->name)));
        bool matches = text_equal(value, buffer_text(&matcher->value));
        if (matcher->regex)
            TRY(refusal_from(REFUSAL_INVALID, regex_match(matcher->regex, value, &matches)));
        *ret = matches != matcher->negated;
    }
    return NULL;
}

struct error *selector_choose(void *selector, const struct label_set *labels, bool *ret)
{
    return selector_matches(selector, labels, ret);
}
