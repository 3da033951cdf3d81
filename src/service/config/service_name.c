#include "service/config/service_name.h"

#include <ctype.h>

#include "service/config/control_group.h"

enum {
    NAME_LIMIT_BYTES = 64,
    SERIAL_DIGITS = 4, /* one more than in x264 or sha256sum */
    RANDOM_LENGTH = 6, /* of mkstemp's part */
    RANDOM_CHANGES = 3,
    LONGEST_RUN = 5, /* -euxo */
};

#define CAPITAL_SWITCHES "BEIOS" /* that begin a run too, as in python -Ic and bash -Eeuo */
#define SIGNS_OF_SOURCE " \t\n\"'`$&();<=>{|}"

struct interpreter {
    const char *name;        /* without a version */
    const char *with_value;  /* options whose value is the next argument */
    const char *with_source; /* options after which there is no script */
};

static const struct interpreter interpreters[] = {
    {"python", "-W -X --check-hash-based-pycs", "-c -"},
    {"pypy", "-W -X --jit", "-c -"},
    {"java", "-cp -classpath --class-path -p --module-path --add-modules --add-opens --add-exports --add-reads", ""},
    {"node", "-r --require --import --loader --experimental-loader -C --conditions", "-e --eval -p --print -"},
    {"nodejs", "-r --require --import --loader --experimental-loader -C --conditions", "-e --eval -p --print -"},
    {"ruby", "-I -r -C -E", "-e -"},
    {"perl", "-I", "-e -E -"},
    {"php", "-c -d -z", "-r -S -a"},
    {"lua", "-l", "-e -"},
    {"luajit", "-l -j", "-e -"},
    {"bash", "-o -O --rcfile --init-file", "-c -s"},
    {"dash", "-o", "-c -s"},
};

static bool is_listed(const char *list, struct text word)
{
    for (struct text rest = text_of(list), item; take_until(&rest, ' ', &item);) {
        if (item.length && text_equal(item, word))
            return true;
    }
    return false;
}

/* Whether letters and digits look like a serial number, a hash or a random string. */
static bool is_generated(struct text word)
{
    size_t digits = 0, changes = 0;
    for (size_t i = 0; i < word.length; i++) {
        int byte = (unsigned char)word.bytes[i], before = (unsigned char)word.bytes[i ? i - 1 : 0];
        digits += isdigit(byte) != 0;
        changes += !isdigit(byte) != !isdigit(before) || (islower(before) && isupper(byte));
    }
    /* The second test spares names in camel case, whose words are longer. */
    return digits >= SERIAL_DIGITS ||
           (word.length >= RANDOM_LENGTH && changes >= RANDOM_CHANGES && changes * 4 >= word.length);
}

static struct text before_generated(struct text name)
{
    for (size_t at = 0, start = 0, kept = 0; at <= name.length; at++) {
        if (at < name.length && isalnum((unsigned char)name.bytes[at]))
            continue;
        if (is_generated((struct text){name.bytes + start, at - start}))
            return (struct text){name.bytes, kept};
        kept = at > start ? at : kept;
        start = at + 1;
    }
    return name;
}

static bool has_generated(struct text name)
{
    return before_generated(name).length != name.length;
}

static struct text after_last(struct text text, char separator)
{
    const char *found = memrchr(text.bytes, separator, text.length);
    return found ? text_after(text, (size_t)(found + 1 - text.bytes)) : text;
}

static struct text before_first(struct text text, char separator)
{
    struct text part = text;
    take_until(&text, separator, &part);
    return part;
}

static const struct interpreter *find_interpreter(const char *executable)
{
    const char *name = path_base_name(executable);
    for (size_t i = 0; i < ARRAY_SIZE(interpreters); i++) {
        size_t length = strlen(interpreters[i].name);
        if (string_starts_with(name, interpreters[i].name) && (!name[length] || isdigit((unsigned char)name[length])))
            return &interpreters[i];
    }
    return NULL;
}

bool is_interpreter(const char *executable)
{
    return find_interpreter(executable) != NULL;
}

/* Also where it ends a run of one-letter options, as in sh -ec and perl -ne. */
static bool has_option(const char *list, struct text option)
{
    char last[] = {'-', option.bytes[option.length - 1]};
    bool is_run = option.length > 2 && option.length <= LONGEST_RUN &&
                  (islower((unsigned char)option.bytes[1]) || strchr(CAPITAL_SWITCHES, option.bytes[1]));
    return is_listed(list, option) || (is_run && is_listed(list, (struct text){last, sizeof(last)}));
}

/* After an option that is not known here, this may be code or a setting, and hold a secret. */
static bool can_be_script(struct text argument)
{
    for (size_t i = 0; i < argument.length; i++) {
        if (strchr(SIGNS_OF_SOURCE, argument.bytes[i]))
            return false;
    }
    return true;
}

static struct text find_script(const struct interpreter *interpreter, struct text arguments)
{
    struct text argument;
    take_until(&arguments, '\0', &argument);
    while (take_until(&arguments, '\0', &argument) && argument.length) {
        if (argument.bytes[0] != '-' && argument.bytes[0] != '@')
            return can_be_script(argument) ? argument : text_of("");
        if (has_option(interpreter->with_source, argument))
            break;
        if (has_option(interpreter->with_value, argument))
            take_until(&arguments, '\0', &argument);
    }
    return text_of("");
}

static struct text lasting_file_name(struct text path)
{
    struct text name = after_last(path, '/');
    if (text_starts_with(name, "tmp") && (text_starts_with(path, "/tmp/") || text_starts_with(path, "/var/tmp/")))
        return text_of("tmp");
    return before_generated(name);
}

/* Without extension or version: "shop" for /srv/shop-1.4.jar. */
static struct text script_name(struct text script)
{
    struct text name = lasting_file_name(script), extension = after_last(name, '.');
    if (extension.length < name.length &&
        is_listed("py pyc pyz js mjs cjs ts jar war rb pl php phar lua sh", extension))
        name.length -= extension.length + 1;
    for (size_t i = 1; i + 1 < name.length; i++) {
        if (name.bytes[i] == '-' && isdigit((unsigned char)name.bytes[i + 1]))
            name.length = i;
    }
    return name;
}

/* A script called main or index is known by its folder. */
static struct text telling_script_name(struct text script)
{
    struct text name = script_name(script);
    for (struct text folder = name; is_listed("main __main__ index app server src dist lib bin build", folder);) {
        script.length -= MIN(after_last(script, '/').length + 1, script.length);
        folder = lasting_file_name(script);
        if (folder.length && folder.bytes[0] != '.' && !is_listed("src dist lib bin build", folder))
            return folder;
    }
    return name;
}

void name_program(struct buffer *name, const char *executable, struct text arguments)
{
    const struct interpreter *interpreter = find_interpreter(executable);
    struct text found =
        interpreter ? telling_script_name(find_script(interpreter, arguments)) : lasting_file_name(text_of(executable));
    if (!found.length)
        found = text_of(interpreter ? interpreter->name : "unnamed");
    buffer_append(name, found.bytes, MIN(found.length, NAME_LIMIT_BYTES));
}

struct text name_of_service(struct text unit)
{
    /* These are made up by systemd-run, and by D-Bus for each activation. */
    if (!text_ends_with(unit, ".service") || text_starts_with(unit, "run-") || text_starts_with(unit, "dbus-:"))
        return text_of("");
    unit.length -= strlen(".service");
    return before_generated(before_first(unit, '@'));
}

static bool is_lasting_service(struct text unit)
{
    if (text_starts_with(unit, "user@"))
        return true;
    if (!name_of_service(unit).length || has_generated(unit))
        return false;
    /* The instance for a socket's connection is a count and then addresses or ids, as in 0-812-0. */
    struct text instance = after_last(unit, '@'), count;
    if (instance.length == unit.length || !take_until(&instance, '-', &count) || !count.length || !instance.length)
        return true;
    return !isdigit((unsigned char)count.bytes[0]) || isalpha((unsigned char)instance.bytes[0]);
}

void append_lasting_unit(struct buffer *name, struct text unit)
{
    struct text service = name_of_service(unit);
    if (is_lasting_service(unit))
        buffer_append(name, unit.bytes, unit.length);
    else if (service.length && unit.bytes[service.length] == '@')
        buffer_printf(name, "%.*s@.service", (int)service.length, service.bytes);
}

static bool is_lasting_group(struct text name)
{
    if (text_ends_with(name, ".service"))
        return is_lasting_service(name);
    if (text_starts_with(name, "user-") && text_ends_with(name, ".slice"))
        return true;
    return !text_ends_with(name, ".scope") && !text_starts_with(name, "..") && !has_generated(name);
}

struct text lasting_cgroup(struct text path)
{
    struct text kept = {path.bytes, 0};
    for (struct text part; take_until(&path, '/', &part) && is_lasting_group(part);)
        kept.length = (size_t)(part.bytes + part.length - kept.bytes);
    return kept;
}
