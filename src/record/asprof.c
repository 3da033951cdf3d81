#include "record/asprof.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "base/clock.h"

#define DAY_NS (86400 * SECOND_NS)
#define LARGEST_AMOUNT (1ULL << 62)

struct units {
    const char *letters;
    uint64_t bare, scales[4];
};

static const struct units long_times = {"smhd", SECOND_NS, {SECOND_NS, 60 * SECOND_NS, 3600 * SECOND_NS, DAY_NS}};
static const struct units short_times = {"nums", 1, {1, MICROSECOND_NS, MILLISECOND_NS, SECOND_NS}};
static const struct units sizes = {"bkmg", 1, {1, KIB, MIB, 1024 * MIB}};

/* Each list has a space on either side of each word. */
static const struct {
    const char *words, *remark; /* no remark where dwell does as much anyway */
} ignored[] = {
    {" total samples cstack nobatch chunksize chunktime clock jfropts loglevel signal fdtransfer ", NULL},
    {" alloc live tlab ", "is for Java's heap, and needs a JVM; nativemem records malloc"},
    {" lock ", "is for Java's monitors, and needs a JVM; wall records native locks"},
    {" trace jfrsync jstackdepth features safemode ttsp mcache simple dot norm sig ann server ", "needs a JVM"},
    {" nofree ", "is not needed: only the frees of sampled blocks are recorded"},
    {" include exclude ", "is not applied; `dwell report` and `dwell export` take --focus and --ignore"},
    {" filter begin end nostop sched record-cpu target-cpu proc lib minwidth reverse inverted memlimit ",
     "is not supported, and is left out"},
};

static bool is_among(const char *word, const char *list)
{
    size_t length = strlen(word);
    for (const char *at = list; length && !strchr(word, ' ') && (at = strchr(at, ' ')); at++) {
        if (strncasecmp(at + 1, word, length) == 0 && at[length + 1] == ' ')
            return true;
    }
    return false;
}

/* Only the first letter of the unit counts. */
static bool parse_amount(const char *value, const struct units *units, uint64_t *ret)
{
    if (!value || !isdigit((unsigned char)*value))
        return false;
    char *end;
    uint64_t count = strtoull(value, &end, 0);
    const char *letter = *end ? strchr(units->letters, tolower((unsigned char)*end)) : NULL;
    uint64_t scale = letter ? units->scales[letter - units->letters] : units->bare;
    *ret = count * scale;
    return (letter || !*end) && count < LARGEST_AMOUNT / scale;
}

/* How long it is until the next hh:mm[:ss] of local time. */
static bool parse_time_of_day(const char *value, uint64_t now_unix_ns, uint64_t *ret)
{
    time_t now = (time_t)(now_unix_ns / SECOND_NS);
    struct tm today;
    if (!localtime_r(&now, &today))
        return false;
    today.tm_sec = 0;
    const char *end = strptime(value, "%H:%M", &today);
    end = end && *end ? strptime(end, ":%S", &today) : end;
    for (int days = 0; end && !*end && days < 2; days++) {
        struct tm then = today;
        then.tm_mday += days;
        then.tm_isdst = -1;
        time_t seconds = mktime(&then);
        *ret = (uint64_t)seconds * SECOND_NS - now_unix_ns;
        if (seconds > now)
            return true;
    }
    return false;
}

struct parser {
    struct asprof_command *command;
    uint64_t now_unix_ns;
    struct warnings *warnings;
    const char *word, *value; /* NULL without a `=` */
};

static bool is(const struct parser *parser, const char *word)
{
    return strcasecmp(parser->word, word) == 0;
}

static struct error *expected(const struct parser *parser, const char *what)
{
    return error_new("%s takes %s, not '%s'", parser->word, what, parser->value ? parser->value : "");
}

/* A time of day comes round again after a day. */
static struct error *take_period(const struct parser *parser, uint64_t *first_ret, uint64_t *later_ret)
{
    const char *value = parser->value;
    bool is_time_of_day = value && strchr(value, ':');
    if (is_time_of_day ? !parse_time_of_day(value, parser->now_unix_ns, first_ret)
                       : !parse_amount(value, &long_times, first_ret))
        return expected(parser, "a whole number of s, m, h or d, or hh:mm:ss");
    *later_ret = is_time_of_day ? DAY_NS : *first_ret;
    return NULL;
}

static struct error *take_string(const struct parser *parser, const char **ret)
{
    *ret = parser->value;
    return parser->value && *parser->value ? NULL : error_new("%s needs a value", parser->word);
}

/* A bad value turns the event off, as in async-profiler. */
static bool take_event_amount(const struct parser *parser, const struct units *units, uint64_t *ret)
{
    if (!parser->value || parse_amount(parser->value, units, ret))
        return true;
    warnings_add(parser->warnings, "%s is not recorded: '%s' is not a whole number with one of the units %s",
                 parser->word, parser->value, units->letters);
    return false;
}

static void remark_on(const struct parser *parser, const char *word)
{
    for (size_t i = 0; i < ARRAY_SIZE(ignored); i++) {
        if (!is_among(word, ignored[i].words))
            continue;
        if (ignored[i].remark)
            warnings_add(parser->warnings, "%s %s", word, ignored[i].remark);
        return;
    }
    warnings_add(parser->warnings, "unknown word '%s'", word);
}

static struct error *take_event(const struct parser *parser)
{
    const char *name;
    TRY(take_string(parser, &name));
    if (is_among(name, " wall nativelock "))
        parser->command->wall = true;
    else if (is_among(name, " nativemem "))
        parser->command->nativemem = true;
    else if (is_among(name, " alloc lock "))
        remark_on(parser, name);
    else if (is_among(name, " cpu itimer ctimer cpu-clock "))
        parser->command->cpu = true;
    else
        return error_new("cannot record '%s': the events are cpu, wall and nativemem", name);
    return NULL;
}

static bool take_format(const struct parser *parser)
{
    static const struct {
        const char *words, *format;
    } formats[] = {{" jfr ", "jfr"},
                   {" collapsed folded ", "folded"},
                   {" flamegraph tree ", "html"},
                   {" otlp ", "otlp"},
                   {" flat traces ", "dwell"}};
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (!is_among(parser->word, formats[i].words))
            continue;
        parser->command->format = formats[i].format;
        if (strcmp(formats[i].format, "dwell") == 0)
            warnings_add(parser->warnings, "%s writes a recording, which `dwell report` prints as text", parser->word);
        return true;
    }
    return false;
}

static void take_switch(const struct parser *parser)
{
    struct asprof_command *command = parser->command;
    if (is_among(parser->word, " start resume ")) {
        command->starts = true;
    } else if (is(parser, "nativemem")) {
        command->nativemem = take_event_amount(parser, &sizes, &command->nativemem_bytes);
        command->has_nativemem_bytes = command->nativemem && parser->value;
    } else if (is_among(parser->word, " wall nativelock ")) {
        command->wall |= take_event_amount(parser, &short_times, &(uint64_t){0});
    } else if (is(parser, "cpu")) {
        command->cpu = true;
    } else if (is(parser, "all")) {
        command->wall = command->nativemem = true;
    } else if (is(parser, "threads")) {
        command->threads = true;
    } else if (is(parser, "alluser")) {
        command->user = true;
    } else if (is(parser, "quiet")) {
        command->quiet = true;
    } else if (!take_format(parser)) {
        remark_on(parser, parser->word);
    }
}

static struct error *take_word(const struct parser *parser)
{
    struct asprof_command *command = parser->command;
    if (is_among(parser->word, " stop dump check status metrics meminfo list version "))
        return error_new("%s is for a profiler that is already running; dwell knows only start", parser->word);
    if (is(parser, "event"))
        return take_event(parser);
    if (is(parser, "loop"))
        return take_period(parser, &command->first_loop_ns, &command->loop_ns);
    if (is(parser, "timeout"))
        return take_period(parser, &command->timeout_ns, &(uint64_t){0});
    if (is(parser, "interval")) {
        bool is_valid = parse_amount(parser->value, &short_times, &command->interval_ns) && command->interval_ns;
        return is_valid ? NULL : expected(parser, "a whole number of ns, us, ms or s, above 0");
    }
    if (is_among(parser->word, " file log title "))
        return take_string(parser, is(parser, "file")  ? &command->file
                                   : is(parser, "log") ? &command->log
                                                       : &command->title);
    take_switch(parser);
    return NULL;
}

struct error *asprof_parse(struct asprof_command *command, const char *string, uint64_t now_unix_ns,
                           struct warnings *warnings)
{
    *command = (struct asprof_command){.words = strdup(string)};
    TRY_ALLOC(command->words);
    struct parser parser = {command, now_unix_ns, warnings};
    for (char *rest = command->words, *item; (item = strsep(&rest, ","));) {
        if (!*item)
            continue;
        parser.word = strsep(&item, "=");
        parser.value = item;
        TRY(take_word(&parser));
    }
    return NULL;
}

void asprof_deinit(struct asprof_command *command)
{
    free(TAKE(command->words));
}
