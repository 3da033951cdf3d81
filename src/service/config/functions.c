#include "service/config/functions.h"

#include <sys/utsname.h>

#include "abi/arch.h"
#include "base/utf8.h"
#include "service/config/json_value.h"
#include "service/config/letter_case.h"

#define MOST_STRINGS 3
#define STRING_LIMIT_BYTES MIB
#define TRIM_SET_LIMIT_BYTES 256 /* it is searched for each character of the text */
#define SPACES " \t\n\v\f\r"

struct call {
    struct pool *pool;
    const struct value *arguments;
    size_t count;
    const char *strings[MOST_STRINGS];
    struct value result; /* a string unless the function says otherwise */
    struct buffer text;  /* of that string */
};

struct function {
    const char *name, *old_name;
    const char *parameters; /* s for a string, a for an array; a final * for any more values */
    struct error *(*run)(struct call *call);
};

static struct error *append(struct call *call, const char *bytes, size_t length)
{
    if (call->text.length + length > STRING_LIMIT_BYTES)
        return error_new("the result is longer than the limit of %zu bytes", STRING_LIMIT_BYTES);
    buffer_append(&call->text, bytes, length);
    return NULL;
}

static struct error *append_string(struct call *call, const char *string)
{
    return append(call, string, strlen(string));
}

static struct error *append_value(struct call *call, const struct value *value)
{
    const char *string;
    TRY(value_to_string(call->pool, value, &string));
    return append_string(call, string);
}

static size_t character_length(const char *string)
{
    uint32_t code_point;
    return utf8_decode((struct text){string, strnlen(string, UTF8_MAX_BYTES)}, &code_point) ?: 1;
}

static struct error *run_env(struct call *call)
{
    return append_string(call, getenv(call->strings[0]) ?: "");
}

static struct error *run_identity(struct call *call)
{
    return append_string(call, call->strings[0]);
}

static bool is_empty(const struct value *value)
{
    if (value->kind == VALUE_STRING)
        return !value->string[0];
    if (value->kind == VALUE_ARRAY || value->kind == VALUE_OBJECT)
        return !value->count;
    if (value_is_number(value))
        return value_real(value) == 0;
    return value->kind == VALUE_NULL || (value->kind == VALUE_BOOL && !value->truth);
}

static struct error *run_coalesce(struct call *call)
{
    call->result = (struct value){.kind = VALUE_NULL};
    for (size_t i = 0; i < call->count && is_empty(&call->result); i++)
        call->result = call->arguments[i];
    return call->result.kind == VALUE_STRING ? append_value(call, &call->result) : NULL;
}

static struct error *run_concat(struct call *call)
{
    size_t count = 0;
    for (size_t i = 0; i < call->count; i++) {
        TRY(value_expect(&call->arguments[i], VALUE_ARRAY));
        count += call->arguments[i].count;
    }
    struct value *items;
    TRY(value_create_list(call->pool, VALUE_ARRAY, count, &call->result, &items));
    for (size_t i = 0; i < call->count; i++)
        items = mempcpy(items, call->arguments[i].items, call->arguments[i].count * sizeof(*items));
    return NULL;
}

static struct error *append_formatted(struct call *call, char verb, const struct value *value)
{
    if ((verb == 'v' || verb == 't') && value->kind == VALUE_BOOL)
        return append_string(call, value->truth ? "true" : "false");
    if (verb != 'v')
        TRY(value_expect(value, verb == 's' ? VALUE_STRING : verb == 'd' ? VALUE_INTEGER : VALUE_BOOL));
    return append_value(call, value);
}

static struct error *run_format(struct call *call)
{
    size_t next = 1;
    for (const char *at = call->strings[0]; *at; at++) {
        if (*at != '%' || *++at == '%')
            TRY(append(call, at, 1));
        else if (!*at || !strchr("sdtv", *at))
            return error_new("only %%s, %%d, %%t, %%v and %%%% are supported");
        else if (next == call->count)
            return error_new("the format needs more values");
        else
            TRY(append_formatted(call, *at, &call->arguments[next++]));
    }
    return next == call->count ? NULL : error_new("the format leaves values over");
}

static struct error *run_join(struct call *call)
{
    VALUE_EACH(item, &call->arguments[0]) {
        TRY(append_string(call, item == call->arguments[0].items ? "" : call->strings[1]));
        TRY(append_value(call, item));
    }
    return NULL;
}

/* The length of what comes before the next separator. An empty one lies between any two characters. */
static size_t part_length(const char *text, const char *separator)
{
    if (!*separator)
        return *text ? character_length(text) : 0;
    const char *found = strstr(text, separator);
    return found ? (size_t)(found - text) : strlen(text);
}

static struct error *run_replace(struct call *call)
{
    const char *at = call->strings[0], *old = call->strings[1];
    TRY(append_string(call, *old ? "" : call->strings[2]));
    while (*at) {
        size_t length = part_length(at, old);
        TRY(append(call, at, length));
        if (*old && !at[length])
            break;
        TRY(append_string(call, call->strings[2]));
        at += length + strlen(old);
    }
    return NULL;
}

static struct error *run_split(struct call *call)
{
    const char *at = call->strings[0], *separator = call->strings[1];
    CLEANUP(vector_deinit) VECTOR(struct value) parts = {0};
    for (bool more = *at || *separator; more;) {
        struct text part = {at, part_length(at, separator)};
        struct value value = {.kind = VALUE_STRING};
        TRY(pool_copy(call->pool, part, &value.string));
        TRY_ALLOC(VECTOR_PUSH(&parts, value));
        more = at[part.length] != '\0';
        at += more ? part.length + strlen(separator) : 0;
    }
    struct value *items;
    TRY(value_create_list(call->pool, VALUE_ARRAY, parts.count, &call->result, &items));
    VECTOR_EACH(part, &parts)
        *items++ = *part;
    return NULL;
}

static struct error *run_to_lower(struct call *call)
{
    return append_in_case(&call->text, text_of(call->strings[0]), LOWER_CASE);
}

static struct error *run_to_upper(struct call *call)
{
    return append_in_case(&call->text, text_of(call->strings[0]), UPPER_CASE);
}

static struct error *run_trim(struct call *call)
{
    struct text unwanted = text_of(call->strings[1] ?: SPACES);
    if (unwanted.length > TRIM_SET_LIMIT_BYTES)
        return error_new("the characters to trim take more than the limit of %d bytes", TRIM_SET_LIMIT_BYTES);
    const char *start = NULL, *end = NULL;
    for (const char *at = call->strings[0]; *at; at += character_length(at)) {
        if (!memmem(unwanted.bytes, unwanted.length, at, character_length(at))) {
            start = start ?: at;
            end = at + character_length(at);
        }
    }
    return start ? append(call, start, (size_t)(end - start)) : NULL;
}

static struct error *run_trim_prefix(struct call *call)
{
    const char *text = call->strings[0], *prefix = call->strings[1];
    return append_string(call, text + (string_starts_with(text, prefix) ? strlen(prefix) : 0));
}

static struct error *run_trim_suffix(struct call *call)
{
    struct text text = text_of(call->strings[0]);
    const char *suffix = call->strings[1];
    return append(call, text.bytes, text.length - (text_ends_with(text, suffix) ? strlen(suffix) : 0));
}

static struct error *run_path_join(struct call *call)
{
    for (size_t i = 0; i < call->count; i++) {
        TRY(value_expect(&call->arguments[i], VALUE_STRING));
        const char *part = call->arguments[i].string;
        if (call->text.length && *part) {
            TRY(append_string(call, text_ends_with(buffer_text(&call->text), "/") ? "" : "/"));
            part += strspn(part, "/");
        }
        TRY(append_string(call, part));
    }
    return NULL;
}

static struct error *run_from_json(struct call *call)
{
    TRY(value_of_json(call->pool, text_of(call->strings[0]), &call->result));
    return call->result.kind == VALUE_STRING ? append_value(call, &call->result) : NULL;
}

static const struct function functions[] = {
    {"array.concat", "concat", "*", run_concat},
    {"coalesce", "", "*", run_coalesce},
    {"convert.nonsensitive", "nonsensitive", "s", run_identity},
    {"encoding.from_json", "json_decode", "s", run_from_json},
    {"file.path_join", "", "*", run_path_join},
    {"string.format", "format", "s*", run_format},
    {"string.join", "join", "as", run_join},
    {"string.replace", "replace", "sss", run_replace},
    {"string.split", "split", "ss", run_split},
    {"string.to_lower", "to_lower", "s", run_to_lower},
    {"string.to_upper", "to_upper", "s", run_to_upper},
    {"string.trim", "trim", "ss", run_trim},
    {"string.trim_prefix", "trim_prefix", "ss", run_trim_prefix},
    {"string.trim_space", "trim_space", "s", run_trim},
    {"string.trim_suffix", "trim_suffix", "ss", run_trim_suffix},
    {"sys.env", "env", "s", run_env},
};

struct error *functions_find(struct pool *pool, const char *name, struct value *ret)
{
    for (size_t i = 0; i < ARRAY_SIZE(functions); i++) {
        if (strcmp(name, functions[i].name) == 0 || strcmp(name, functions[i].old_name) == 0)
            *ret = (struct value){.kind = VALUE_FUNCTION, .function = &functions[i]};
    }
    if (strcmp(name, "constants.os") == 0)
        *ret = value_of_string("linux");
    if (strcmp(name, "constants.arch") == 0)
        *ret = value_of_string(HOST_IS_AARCH64 ? "arm64" : "amd64");
    struct utsname host;
    if (strcmp(name, "constants.hostname") != 0 || uname(&host) != 0)
        return NULL;
    *ret = (struct value){.kind = VALUE_STRING};
    return pool_copy(pool, text_of(host.nodename), &ret->string);
}

static struct error *check_arguments(struct call *call, const char *parameters)
{
    size_t needed = strcspn(parameters, "*");
    if (call->count < needed || (call->count > needed && !parameters[needed]))
        return error_new("expected %zu argument%s, found %zu", needed, needed == 1 ? "" : "s", call->count);
    for (size_t i = 0; i < needed; i++) {
        const struct value *argument = &call->arguments[i];
        TRY(parameters[i] == 's' ? value_to_string(call->pool, argument, &call->strings[i])
                                 : value_expect(argument, VALUE_ARRAY));
        /* As if it were copied, which bounds the work of calls that take much and give little. */
        TRY(call->strings[i] ? pool_charge(call->pool, strlen(call->strings[i])) : NULL);
    }
    return NULL;
}

struct error *function_call(struct pool *pool, const struct function *function, const struct value *arguments,
                            struct value *ret)
{
    struct call call = {
        .pool = pool, .arguments = arguments->items, .count = arguments->count, .result.kind = VALUE_STRING};
    struct error *error = check_arguments(&call, function->parameters) ?: function->run(&call);
    *ret = call.result;
    if (!error && call.result.kind == VALUE_STRING)
        error = value_of_buffer(pool, &call.text, ret);
    buffer_deinit(&call.text);
    return error_wrap(error, "%s", function->name);
}
