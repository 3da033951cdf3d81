#include "service/regex.h"

#include <ctype.h>
#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/utf8.h"
#include "service/regex_dialect.h"

enum {
    EXPRESSION_LIMIT_BYTES = 32 * KIB,
    QUOTED_BYTES = 200,
    STEP_LIMIT = 200000, /* a few milliseconds */
    HEAP_LIMIT_KIB = 2048,
    AUTOMATON_WORDS = 512, /* room for some 80 states at once, which bounds the work for each character */
};

struct regex {
    struct buffer source;
    struct regex_translation translation;
    pcre2_code *code;
    pcre2_match_context *limits;
    pcre2_match_data *match;
    struct buffer repaired;
    struct text subject; /* of the last match */
    size_t groups_set;   /* in it, the whole match included */
};

static struct error *refuse(struct text expression, const char *cause)
{
    return error_new("'%.*s' is not a regular expression: %s", (int)MIN(expression.length, QUOTED_BYTES),
                     expression.bytes, cause);
}

static struct error *compile(struct regex *regex)
{
    CLEANUP(buffer_deinit) struct buffer whole = {0};
    buffer_printf(&whole, "(*LF)(?:");
    buffer_append(&whole, buffer_string(&regex->translation.expression), regex->translation.expression.length);
    buffer_printf(&whole, ")\\z");
    TRY_ALLOC(!whole.failed && !regex->translation.expression.failed);
    buffer_deinit(&regex->translation.expression);

    int code;
    PCRE2_SIZE offset;
    uint32_t options = PCRE2_ANCHORED | PCRE2_DOTALL | PCRE2_DOLLAR_ENDONLY | PCRE2_ALT_CIRCUMFLEX | PCRE2_UTF;
    regex->code = pcre2_compile((PCRE2_SPTR)whole.bytes, whole.length, options, &code, &offset, NULL);
    if (regex->code)
        return NULL;
    PCRE2_UCHAR cause[160];
    pcre2_get_error_message(code, cause, sizeof(cause));
    return refuse(buffer_text(&regex->source), (char *)cause);
}

struct error *regex_create(struct text expression, struct regex **ret)
{
    if (expression.length > EXPRESSION_LIMIT_BYTES)
        return error_new("a regular expression is longer than the limit of %d bytes", EXPRESSION_LIMIT_BYTES);
    CLEANUP(regex_destroy_pointer) struct regex *regex = calloc(1, sizeof(*regex));
    TRY_ALLOC(regex);
    buffer_append(&regex->source, expression.bytes, expression.length);
    TRY_ALLOC(!regex->source.failed);
    const char *refusal = regex_translate(buffer_text(&regex->source), &regex->translation);
    if (refusal)
        return refuse(expression, refusal);
    TRY(compile(regex));

    regex->match = pcre2_match_data_create_from_pattern(regex->code, NULL);
    regex->limits = pcre2_match_context_create(NULL);
    TRY_ALLOC(regex->match && regex->limits);
    pcre2_set_match_limit(regex->limits, STEP_LIMIT);
    pcre2_set_heap_limit(regex->limits, HEAP_LIMIT_KIB);
    *ret = TAKE(regex);
    return NULL;
}

void regex_destroy(struct regex *regex)
{
    pcre2_match_data_free(regex->match);
    pcre2_match_context_free(regex->limits);
    pcre2_code_free(regex->code);
    regex_translation_deinit(&regex->translation);
    buffer_deinit(&regex->repaired);
    buffer_deinit(&regex->source);
    free(regex);
}

/* Go reads each byte that is not UTF-8 as U+FFFD. In PCRE2's own tolerant mode, not even a dot would match it. */
static struct error *repair_subject(struct regex *regex)
{
    buffer_clear(&regex->repaired);
    for (struct text rest = regex->subject; rest.length;) {
        uint32_t code_point;
        size_t size = utf8_decode(rest, &code_point);
        char bytes[UTF8_MAX_BYTES];
        buffer_append(&regex->repaired, bytes, utf8_encode(size ? code_point : UNICODE_REPLACEMENT, bytes));
        rest = text_after(rest, MAX(size, 1));
    }
    TRY_ALLOC(!regex->repaired.failed);
    regex->subject = buffer_text(&regex->repaired);
    return NULL;
}

static int backtrack(struct regex *regex)
{
    return pcre2_match(regex->code, (PCRE2_SPTR)regex->subject.bytes, regex->subject.length, 0, 0, regex->match,
                       regex->limits);
}

/* It takes linear time, as RE2 does, but says nothing about groups. */
static int run_automaton(struct regex *regex)
{
    int workspace[AUTOMATON_WORDS];
    int result = pcre2_dfa_match(regex->code, (PCRE2_SPTR)regex->subject.bytes, regex->subject.length, 0, 0,
                                 regex->match, regex->limits, workspace, ARRAY_SIZE(workspace));
    return result < 0 ? result : regex->translation.group_names.count ? PCRE2_ERROR_MATCHLIMIT : 1;
}

struct error *regex_match(struct regex *regex, struct text text, bool *ret)
{
    regex->groups_set = 0;
    regex->subject = text.length ? text : text_of("");
    int result = backtrack(regex);
    if (result <= PCRE2_ERROR_UTF8_ERR1 && result >= PCRE2_ERROR_UTF8_ERR21) {
        TRY(repair_subject(regex));
        result = backtrack(regex);
    }
    if (result == PCRE2_ERROR_MATCHLIMIT || result == PCRE2_ERROR_HEAPLIMIT)
        result = run_automaton(regex);
    TRY_ALLOC(result != PCRE2_ERROR_NOMEMORY);
    if (result < 0 && result != PCRE2_ERROR_NOMATCH)
        return error_new("the regular expression '%.*s' takes too many steps on a text of %zu bytes", QUOTED_BYTES,
                         buffer_string(&regex->source), text.length);
    regex->groups_set = (size_t)MAX(result, 0);
    *ret = result > 0;
    return NULL;
}

static bool append_group(const struct regex *regex, size_t group, struct buffer *buffer)
{
    const PCRE2_SIZE *bounds = pcre2_get_ovector_pointer(regex->match);
    if (group >= regex->groups_set || bounds[2 * group] == PCRE2_UNSET)
        return false;
    buffer_append(buffer, regex->subject.bytes + bounds[2 * group], bounds[2 * group + 1] - bounds[2 * group]);
    return true;
}

static void append_reference(const struct regex *regex, struct text name, struct buffer *buffer)
{
    /* With a leading zero, it is a name. */
    if (strspn(name.bytes, "0123456789") == name.length && (name.bytes[0] != '0' || name.length == 1)) {
        append_group(regex, strtoul(name.bytes, NULL, 10), buffer);
        return;
    }
    for (size_t i = 0; i < regex->translation.group_names.count; i++) {
        if (text_equal(regex->translation.group_names.items[i], name) && append_group(regex, i + 1, buffer))
            return;
    }
}

void regex_expand(const struct regex *regex, const char *pattern, struct buffer *buffer)
{
    for (const char *dollar; (dollar = strchr(pattern, '$'));) {
        buffer_append(buffer, pattern, (size_t)(dollar - pattern));
        bool braced = dollar[1] == '{';
        struct text name = {dollar + 1 + braced, 0};
        while (isalnum((unsigned char)name.bytes[name.length]) || name.bytes[name.length] == '_')
            name.length++;
        if (name.length && (!braced || name.bytes[name.length] == '}')) {
            append_reference(regex, name, buffer);
            pattern = name.bytes + name.length + braced;
        } else {
            buffer_append(buffer, "$", 1);
            pattern = dollar + 1 + (dollar[1] == '$');
        }
    }
    buffer_append(buffer, pattern, strlen(pattern));
}
