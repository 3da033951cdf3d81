#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <strings.h>

#include "base/clock.h"

/* An option, and its field in the settings. */
struct match {
    const struct command_option *option;
    void *field;
};

struct parser {
    const struct command *command;
    char *settings;
    char **next; /* argument */
    struct parsed_arguments *parsed;
};

struct error *parse_number(const char *string, uint64_t *ret)
{
    char *end;
    errno = 0;
    *ret = strtoull(string, &end, 10);
    if (!isdigit((unsigned char)*string) || *end)
        return error_new("'%s' is not a whole number", string);
    return errno ? error_new("%s is too large", string) : NULL;
}

static uint64_t unit_ns(struct text name)
{
    static const struct {
        const char *name;
        uint64_t ns;
    } units[] = {{"ns", 1},
                 {"us", MICROSECOND_NS},
                 {"ms", MILLISECOND_NS},
                 {"s", SECOND_NS},
                 {"m", 60 * SECOND_NS},
                 {"h", 3600 * SECOND_NS},
                 {"d", 86400 * SECOND_NS}};
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        if (text_equal(name, text_of(units[i].name)))
            return units[i].ns;
    }
    return 0;
}

struct error *parse_duration(const char *string, uint64_t *nanoseconds_ret)
{
    static const char number_bytes[] = "0123456789.";
    double total_ns = 0;
    const char *rest = string;
    do {
        char *end;
        double count = strtod(rest, &end);
        struct text unit = {end, strcspn(end, number_bytes)};
        uint64_t scale = rest == string && !*end ? SECOND_NS : unit_ns(unit);
        if (end == rest || end != rest + strspn(rest, number_bytes) || !scale)
            return error_new("'%s' is not a duration, such as 500ms, 10s or 5m", string);
        total_ns += count * (double)scale;
        rest = end + unit.length;
    } while (*rest);
    if (total_ns >= 0x1p62)
        return error_new("%s is too long", string);
    *nanoseconds_ret = (uint64_t)(total_ns + 0.5);
    return NULL;
}

struct error *parse_size(const char *string, uint64_t *bytes_ret)
{
    static const char prefixes[] = "KMGT";
    char *unit;
    double bytes = strtod(string, &unit);
    bool is_number = unit > string && unit == string + strspn(string, "0123456789.");
    const char *prefix = *unit ? strchr(prefixes, toupper((unsigned char)*unit)) : NULL;
    if (prefix) {
        bytes *= (double)(UINT64_C(1) << 10 * (prefix - prefixes + 1));
        unit += strcasecmp(unit + 1, "iB") == 0 ? 2 : 1;
    }
    if (!is_number || (*unit && strcasecmp(unit, "B") != 0) || (bytes > 0 && bytes < 1) || bytes >= 0x1p63)
        return error_new("'%s' is not a size, such as 4096, 512K or 2M", string);
    *bytes_ret = (uint64_t)bytes;
    return NULL;
}

static struct error *store(const struct parser *parser, struct match match, const char *value)
{
    switch (match.option->type) {
    case OPTION_FLAG:
        *(bool *)match.field = !value || strcasecmp(value, "true") == 0 || strcmp(value, "1") == 0;
        if (!value || *(bool *)match.field || strcasecmp(value, "false") == 0 || strcmp(value, "0") == 0)
            return NULL;
        return error_new("'%s' is neither true nor false", value);
    case OPTION_MARK:
        if (((struct operand_mark *)match.field)->given)
            return error_new("given twice");
        *(struct operand_mark *)match.field = (struct operand_mark){true, parser->parsed->operands.count};
        return NULL;
    case OPTION_STRING:
        *(const char **)match.field = value;
        return NULL;
    case OPTION_PATTERN:
        if (*(const char **)match.field)
            return error_new("given twice; to match either, write '%s|%s'", *(const char **)match.field, value);
        *(const char **)match.field = value;
        return NULL;
    case OPTION_STRINGS:
        TRY_ALLOC(VECTOR_PUSH(&((struct string_list *)match.field)->strings, value));
        return NULL;
    case OPTION_IN_SEQUENCE:
        TRY_ALLOC(VECTOR_PUSH(&((struct option_sequence *)match.field)->given,
                              (struct given_option){match.option->letter, value}));
        return NULL;
    case OPTION_NUMBER:
        return parse_number(value, match.field);
    case OPTION_DURATION:
        TRY(parse_duration(value, match.field));
        return *(uint64_t *)match.field ? NULL : error_new("the duration must be above zero");
    }
    return NULL;
}

static bool is_flag(const struct command_option *option)
{
    return option->type == OPTION_FLAG || (option->type == OPTION_IN_SEQUENCE && !option->argument);
}

/* `attached` is the value that came within the same argument, or NULL. `dashes` and `name` spell the option. */
static struct error *apply(struct parser *parser, struct match match, const char *attached, const char *dashes,
                           struct text name)
{
    bool takes_value = !is_flag(match.option) && match.option->type != OPTION_MARK;
    struct error *error;
    if (attached && !takes_value && !match.option->argument)
        error = error_new("takes no value");
    else if (!attached && takes_value && !*parser->next)
        error = error_new("needs a value (%s)", match.option->argument);
    else
        error = store(parser, match, attached || !takes_value ? attached : *parser->next++);
    return error_wrap(error, "%s%.*s", dashes, (int)name.length, name.bytes);
}

static struct error *find_long(const struct parser *parser, struct text name, struct match *ret)
{
    struct suggestion suggestion = {name};
    const char *rival = NULL;
    *ret = (struct match){0};
    EACH_OPTION(group, option, parser->command) {
        suggestion_consider(&suggestion, option->name);
        if (!name.length || strncmp(option->name, name.bytes, name.length) != 0)
            continue;
        rival = ret->option ? ret->option->name : NULL;
        *ret = (struct match){option, parser->settings + group->offset + option->offset};
        if (!option->name[name.length])
            return NULL;
    }
    int length = (int)name.length;
    if (rival)
        return error_new("--%.*s could be --%s or --%s", length, name.bytes, rival, ret->option->name);
    if (!ret->option && suggestion.best)
        return error_new("there is no option --%.*s; did you mean --%s?", length, name.bytes, suggestion.best);
    return ret->option ? NULL : error_new("there is no option --%.*s", length, name.bytes);
}

static struct error *parse_long(struct parser *parser, const char *word)
{
    struct text name = {word, strcspn(word, "=")};
    struct match match;
    TRY(find_long(parser, name, &match));
    return apply(parser, match, word[name.length] ? word + name.length + 1 : NULL, "--", text_of(match.option->name));
}

static struct match find_letter(const struct parser *parser, char letter)
{
    EACH_OPTION(group, option, parser->command) {
        if (option->letter == letter)
            return (struct match){option, parser->settings + group->offset + option->offset};
    }
    return (struct match){0};
}

static struct error *parse_letters(struct parser *parser, const char *letters)
{
    for (const char *letter = letters; *letter; letter++) {
        struct match match = find_letter(parser, *letter);
        if (!match.option && *letter == 'h') {
            parser->parsed->wants_help = true;
            return NULL;
        }
        if (!match.option)
            return error_new("there is no option -%c", *letter);
        if (!is_flag(match.option))
            return apply(parser, match, letter[1] ? letter + 1 : NULL, "-", (struct text){letter, 1});
        TRY(store(parser, match, NULL));
    }
    return NULL;
}

struct error *options_parse(const struct command *command, char **arguments, void *settings,
                            struct parsed_arguments *parsed)
{
    struct parser parser = {command, settings, arguments, parsed};
    *parsed = (struct parsed_arguments){0};
    for (bool options_ended = false; *parser.next && !parsed->wants_help;) {
        char *argument = *parser.next++;
        if (options_ended || argument[0] != '-' || !argument[1]) {
            TRY_ALLOC(VECTOR_PUSH(&parsed->operands, argument));
            options_ended |= command->launches;
        } else if (strcmp(argument, "--") == 0) {
            options_ended = true;
        } else if (strcmp(argument, "--help") == 0) {
            parsed->wants_help = true;
        } else {
            TRY(argument[1] == '-' ? parse_long(&parser, argument + 2) : parse_letters(&parser, argument + 1));
        }
    }
    TRY_ALLOC(VECTOR_RESERVE(&parsed->operands, 1));
    parsed->operands.items[parsed->operands.count] = NULL;
    return NULL;
}

void options_release(const struct command *command, void *settings)
{
    EACH_OPTION(group, option, command) {
        if (option->type == OPTION_STRINGS || option->type == OPTION_IN_SEQUENCE)
            vector_deinit((char *)settings + group->offset + option->offset);
    }
}
