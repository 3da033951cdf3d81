#include "format/perf_script/heading.h"

#include <ctype.h>

#include "base/clock.h"
#include "format/perf_script/frame.h"
#include "format/perf_script/words.h"

#define RECORD_PREFIX "PERF_RECORD_"
#define MISC_LETTERS "KUHGgMESp"

enum {
    MAX_FIELDS_BYTES = 256, /* before an anchor */
    MAX_NAME_BYTES = 15,
    MAX_HEXADECIMAL_NAME_BYTES = 7,
    ID_WIDTH = 5, /* or 7, in later releases */
    PERIOD_WIDTH = 10,
};

/* What is before the anchor, and has yet to be explained. */
struct fields {
    struct text line;
    struct word last;
    bool is_padded; /* as perf wrote it; in text whose blanks were squeezed, widths say nothing */
};

static void drop_last(struct fields *fields)
{
    fields->last = word_before(fields->line, fields->last.start);
}

/* "5.000001:", or with --ns nine decimals. */
static bool parse_time(struct text word, uint64_t *ret)
{
    if (!text_ends_with(word, ":"))
        return false;
    const char *point = memchr(word.bytes, '.', word.length);
    if (!point)
        return false;
    struct text whole = {word.bytes, (size_t)(point - word.bytes)};
    struct text decimals = {point + 1, word.length - whole.length - 2};
    uint64_t seconds, fraction;
    if ((decimals.length != 6 && decimals.length != 9) || !word_decimal(whole, &seconds) ||
        !word_decimal(decimals, &fraction) || seconds >= UINT64_MAX / SECOND_NS)
        return false;
    *ret = seconds * SECOND_NS + fraction * (decimals.length == 6 ? MICROSECOND_NS : 1);
    return true;
}

/* perf prints -1 for a task that had exited, and that becomes 0. */
static bool parse_id(struct text word, uint32_t *ret)
{
    uint64_t id = 0;
    if (!text_equal(word, text_of("-1")) && (!word_decimal(word, &id) || id > UINT32_MAX))
        return false;
    *ret = (uint32_t)id;
    return true;
}

static bool parse_ids(struct text word, uint32_t *pid_ret, uint32_t *tid_ret)
{
    const char *slash = memchr(word.bytes, '/', word.length);
    struct text pid = {word.bytes, slash ? (size_t)(slash - word.bytes) : word.length};
    return parse_id(pid, pid_ret) && parse_id(slash ? text_after(word, pid.length + 1) : word, tid_ret);
}

static bool is_cpu(struct text word)
{
    uint32_t cpu;
    return word.length >= strlen("[000]") && word.bytes[0] == '[' && text_ends_with(word, "]") &&
           (word.bytes[1] == '-' || parse_id((struct text){word.bytes + 1, word.length - 2}, &cpu));
}

static bool is_ids_or_cpu(struct text word)
{
    uint32_t pid, tid;
    return parse_ids(word, &pid, &tid) || is_cpu(word);
}

static bool is_misc(struct text word)
{
    for (size_t i = 0; i < word.length; i++) {
        if (!byte_is_one_of(word.bytes[i], MISC_LETTERS))
            return false;
    }
    return word.length && word.length <= 3;
}

/* Whether it begins like `pattern`, in which 9 stands for any digit. */
static bool has_shape(struct text word, const char *pattern)
{
    for (size_t i = 0; pattern[i]; i++) {
        if (i == word.length || (pattern[i] == '9' ? !isdigit((uint8_t)word.bytes[i]) : word.bytes[i] != pattern[i]))
            return false;
    }
    return true;
}

/* Whether the last word fills a field of this width, and so is not the end of a name such as "worker 3". */
static bool fills(const struct fields *fields, size_t width)
{
    bool is_first = fields->last.width == fields->last.end;
    return fields->last.width >= width + !is_first;
}

/* For a line without a time, which would have stood between the period and the rest. */
static void take_period(struct fields *fields, struct heading *heading)
{
    uint64_t period;
    if (!word_decimal(fields->last.text, &period))
        return;
    bool follows_ids = is_ids_or_cpu(word_before(fields->line, fields->last.start).text);
    if (fills(fields, PERIOD_WIDTH) || (follows_ids && !fields->is_padded && fields->last.width <= ID_WIDTH)) {
        heading->period = period;
        heading->has_period = true;
        drop_last(fields);
    }
}

static void take_task(struct fields *fields, struct heading *heading)
{
    if (has_shape(fields->last.text, "99:99:99"))
        drop_last(fields);
    if (has_shape(fields->last.text, "9999-99-99"))
        drop_last(fields);
    if (is_misc(fields->last.text))
        drop_last(fields);
    if (is_cpu(fields->last.text))
        drop_last(fields);

    uint32_t pid, tid;
    bool could_be_ids = fills(fields, ID_WIDTH) || !fields->is_padded || fields->last.width == fields->last.end;
    if (could_be_ids && parse_ids(fields->last.text, &pid, &tid)) {
        heading->pid = pid;
        heading->tid = tid;
        drop_last(fields);
    }
    heading->name = text_trim_start((struct text){fields->line.bytes, fields->last.end});
}

static bool is_event(struct text word)
{
    return word.length > 1 && (text_ends_with(word, ":") || text_starts_with(word, RECORD_PREFIX));
}

static void take_event(struct text line, struct word word, struct heading *heading)
{
    struct text name = {word.text.bytes, word.text.length - text_ends_with(word.text, ":")};
    if (text_starts_with(name, RECORD_PREFIX))
        heading->record = text_after(name, strlen(RECORD_PREFIX));
    else if (text_equal(name, text_of("metric")))
        heading->record = name;
    else
        heading->event = name;
    heading->tail = text_after(line, word.end);
}

static bool find_time(struct text line, struct word *ret, uint64_t *time_ret)
{
    for (*ret = word_at(line, 0); ret->text.length && ret->start < MAX_FIELDS_BYTES; *ret = word_at(line, ret->end)) {
        if (parse_time(ret->text, time_ret))
            return true;
    }
    return false;
}

/* A long period may be as wide as an address but for its blank, and so is a padded name such as "dd". */
static bool begins_tail(struct word word)
{
    bool is_long_first = word.width == word.end && word.text.length > MAX_HEXADECIMAL_NAME_BYTES;
    return frame_is_address_field(word) && (word.width > FRAME_ADDRESS_WIDTH || is_long_first);
}

/* The word before the event may be like it, as in the name "tmux: server", and so may those of a payload after it. */
static bool find_event(struct text line, struct word *ret)
{
    struct word first = word_at(line, 0), previous = word_before(line, 0);
    bool found = false;
    for (struct word word = first; word.text.length && word.start < MAX_FIELDS_BYTES;
         previous = word, word = word_at(line, word.end)) {
        if (begins_tail(word))
            break;
        bool ends_name = previous.end <= first.start + MAX_NAME_BYTES && word.width > ID_WIDTH;
        found &= !(ends_name && is_ids_or_cpu(word.text));
        if (!is_event(word.text))
            continue;
        *ret = word;
        found = true;
        if (is_ids_or_cpu(previous.text) || word.end - first.start > MAX_NAME_BYTES)
            break;
    }
    return found;
}

static void take_what_follows_time(struct text line, struct word time, struct heading *heading)
{
    struct word word = word_at(line, time.end);
    heading->tail = text_after(line, time.end);
    struct word next = word_at(line, word.end);
    if ((!frame_is_address_field(word) || is_event(next.text)) && word_decimal(word.text, &heading->period)) {
        heading->has_period = true;
        heading->tail = text_after(line, word.end);
        word = next;
    }
    if (is_event(word.text))
        take_event(line, word, heading);
}

static size_t find_tail(struct text line)
{
    struct word word = word_at(line, 0);
    while (word.text.length && !begins_tail(word))
        word = word_at(line, word.end);
    return word.end - word.width;
}

bool heading_parse(struct text line, enum heading_anchor least, struct heading *ret)
{
    struct word anchor;
    *ret = (struct heading){0};
    if (find_time(line, &anchor, &ret->time_ns)) {
        ret->anchor = ANCHOR_TIME;
        take_what_follows_time(line, anchor, ret);
    } else if (least <= ANCHOR_EVENT && find_event(line, &anchor)) {
        ret->anchor = ANCHOR_EVENT;
        take_event(line, anchor, ret);
    } else if (least == ANCHOR_NONE) {
        anchor.start = find_tail(line);
        ret->tail = text_after(line, anchor.start);
    } else {
        return false;
    }

    struct fields fields = {.line = line, .last = word_before(line, anchor.start)};
    fields.is_padded = memmem(line.bytes, line.length - ret->tail.length, "  ", 2) != NULL;
    if (ret->anchor != ANCHOR_TIME)
        take_period(&fields, ret);
    take_task(&fields, ret);
    return true;
}
