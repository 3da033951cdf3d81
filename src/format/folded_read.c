/*
 * "a;b 3 5" is either a line of a differential file, or five samples in a function called "b 3". Only the whole file
 * can tell, and a pipe is read once, so lines are held back for as long as they could all be differential: each has
 * two counts and no stack comes twice. The first line of an ordinary file ends that.
 */
#include <ctype.h>
#include <inttypes.h>
#include <math.h>

#include "base/hash.h"
#include "base/input.h"
#include "base/map.h"
#include "format/folded.h"
#include "format/folded_stacks.h"

#define MAX_COUNT_BYTES 400
#define MAX_COUNT 1e30L                  /* no sum of these overflows */
#define MAX_EXACT_COUNT (1ULL << 53)     /* what a double holds to the unit */
#define MAX_INTEGER_DIGITS 19            /* what 64 bits hold */
#define SPARE_JUNK_LINES 20              /* a tool's banner above a few stacks */
#define HOPELESS_EXCESS_JUNK_LINES 10000 /* stop reading here */

struct held_line {
    size_t offset;                        /* in `held_text` */
    size_t stack_bytes, with_first_bytes; /* its length without and with the first count */
    long double first_count, count;
};

struct folded_reader {
    struct input *input;
    struct folded_stacks stacks;
    uint64_t stack_lines, two_count_lines, junk_lines;
    bool saw_nesting, saw_inexact_count;

    bool ordinary; /* known not to be differential */
    struct buffer held_text;
    VECTOR(struct held_line) held_lines;
    struct map held_hashes; /* a set */
};

static void drop_held_lines(struct folded_reader *reader)
{
    buffer_deinit(&reader->held_text);
    vector_deinit(&reader->held_lines);
    map_deinit(&reader->held_hashes);
}

static void folded_reader_deinit(struct folded_reader *reader)
{
    drop_held_lines(reader);
    folded_stacks_deinit(&reader->stacks);
}

/* Only decimal: strtold alone would take "nan", "inf" and "0x1f", which are more likely to be the end of a name. */
static bool parse_decimal(struct text word, long double *ret)
{
    char copy[MAX_COUNT_BYTES + 1], *end;
    if (!word.length || word.length > MAX_COUNT_BYTES)
        return false;
    memcpy(copy, word.bytes, word.length);
    copy[word.length] = 0;
    if (strspn(copy, "0123456789+-.eE") != word.length)
        return false;
    *ret = strtold(copy, &end);
    return *end == 0 && fabsl(*ret) <= MAX_COUNT;
}

static bool parse_count(struct text word, long double *ret)
{
    if (!word.length || !(isdigit((uint8_t)word.bytes[word.length - 1]) || text_ends_with(word, ".")))
        return false;
    uint64_t value = 0;
    for (size_t i = 0; i < word.length; i++) {
        if (!isdigit((uint8_t)word.bytes[i]) || i == MAX_INTEGER_DIGITS)
            return parse_decimal(word, ret);
        value = value * 10 + (uint64_t)(word.bytes[i] - '0');
    }
    *ret = value;
    return true;
}

/* Splits "FRAMES COUNT". The frames may be none, for samples without a stack, but the blank must be there. */
static bool split_count(struct text line, struct text *frames_ret, long double *count_ret)
{
    size_t start = line.length;
    while (start && !byte_is_blank(line.bytes[start - 1]) && line.bytes[start - 1] != ';')
        start--;
    if (!start || !byte_is_blank(line.bytes[start - 1]) || !parse_count(text_after(line, start), count_ret))
        return false;
    *frames_ret = text_trim_end((struct text){line.bytes, start});
    return true;
}

static struct error *add_stack(struct folded_reader *reader, struct text frames, long double count)
{
    return folded_stacks_add(&reader->stacks, text_trim_start(frames), count);
}

static struct error *release_held_lines(struct folded_reader *reader, bool differential)
{
    VECTOR_EACH(line, &reader->held_lines) {
        size_t length = differential ? line->stack_bytes : line->with_first_bytes;
        TRY(add_stack(reader, (struct text){reader->held_text.bytes + line->offset, length}, line->count));
        if (differential)
            TRY(folded_stacks_add_base(&reader->stacks, line->first_count));
    }
    drop_held_lines(reader);
    return NULL;
}

static struct error *hold_line(struct folded_reader *reader, struct text frames, struct text stack,
                               long double first_count, long double count)
{
    struct held_line line = {.offset = reader->held_text.length,
                             .stack_bytes = stack.length,
                             .with_first_bytes = frames.length,
                             .first_count = first_count,
                             .count = count};
    buffer_append(&reader->held_text, frames.bytes, frames.length);
    TRY_ALLOC(!reader->held_text.failed && VECTOR_PUSH(&reader->held_lines, line));
    TRY_ALLOC(map_put(&reader->held_hashes, hash_bytes(stack.bytes, stack.length), reader));
    return NULL;
}

static struct error *take_stack_line(struct folded_reader *reader, struct text frames, long double count)
{
    struct text stack;
    long double first_count;
    bool two_counts = split_count(frames, &stack, &first_count);
    reader->stack_lines++;
    reader->two_count_lines += two_counts;
    reader->saw_nesting = reader->saw_nesting || memchr(frames.bytes, ';', frames.length);
    reader->saw_inexact_count |= fabsl(count) > MAX_EXACT_COUNT && (double)count != count;

    if (!reader->ordinary) {
        if (two_counts && !map_get(&reader->held_hashes, hash_bytes(stack.bytes, stack.length)))
            return hold_line(reader, frames, stack, first_count, count);
        reader->ordinary = true;
        TRY(release_held_lines(reader, false));
    }
    return add_stack(reader, frames, count);
}

static struct error *take_line(struct folded_reader *reader, struct text line)
{
    struct text frames, content = text_trim_start(line);
    long double count;
    if (!content.length)
        return NULL;
    if (input_skips_hole(reader->input, line)) {
        reader->stacks.profile->info.complete = false;
        return NULL;
    }
    bool has_count = split_count(line, &frames, &count);

    size_t comment_mark = text_starts_with(content, "#") ? 1 : text_starts_with(content, "//") ? 2 : 0;
    if (comment_mark) {
        /* A stack may begin with "#<Class:Foo>" or "//anon". */
        if (has_count && !byte_is_blank(content.bytes[comment_mark]) && memchr(frames.bytes, ';', frames.length))
            input_warn_skipped(reader->input, "a comment that looks like a stack", content);
        return NULL;
    }
    if (has_count)
        return take_stack_line(reader, frames, count);
    reader->junk_lines++;
    input_warn_skipped(reader->input, "a line that does not end in a count", content);
    return NULL;
}

/* Some lines of any log or letter end in a number. */
static struct error *refuse_other_text(const struct folded_reader *reader)
{
    if (!reader->stack_lines && !reader->junk_lines)
        return error_new("holds no stacks, only comments or blank lines");
    /* Without a single ';' there is little to say that these are stacks. */
    if (reader->junk_lines > (reader->saw_nesting ? reader->stack_lines + SPARE_JUNK_LINES : reader->stack_lines / 4))
        return error_new("not a profile: the lines of folded stacks end in a blank and a count, as in 'main;work 12'");
    return NULL;
}

static void warn_of_doubts(struct folded_reader *reader)
{
    if (!reader->ordinary)
        input_warn(reader->input,
                   "every line has two counts, as in a differential file: using the second; "
                   "the first is the metric '" FOLDED_BASE_METRIC "', and `dwell diff FILE` compares them");
    else if (reader->two_count_lines * 2 >= reader->stack_lines)
        input_warn(reader->input,
                   "%" PRIu64 " of %" PRIu64 " stacks end in two numbers, but the file is not plainly differential: "
                   "taking the first as part of a name",
                   reader->two_count_lines, reader->stack_lines);
    if (reader->saw_inexact_count)
        input_warn(reader->input, "counts above 2^53 are rounded");
}

static struct error *folded_read(const struct format_input *from, struct profile *profile)
{
    struct input *input = from->input;
    CLEANUP(folded_reader_deinit) struct folded_reader reader = {.input = input, .stacks.profile = profile};
    profile->info.complete = true;
    for (struct text line; input_next_line(input, &line);) {
        TRY(input_wrap_error(input, take_line(&reader, text_trim_end(line))));
        if (reader.junk_lines > reader.stack_lines + HOPELESS_EXCESS_JUNK_LINES)
            break;
    }
    TRY(input_take_error(input));
    TRY(refuse_other_text(&reader));
    TRY(release_held_lines(&reader, true));
    warn_of_doubts(&reader);
    return folded_stacks_finish(&reader.stacks);
}

/* Folded text has no signature, so this is true of any text. Reading tells stacks from prose. */
static bool folded_detect(struct text start)
{
    /* A few control bytes may be in names. One byte in nine of random data is one, and more of a binary format. */
    size_t controls = 0;
    for (size_t i = 0; i < start.length; i++)
        controls += (uint8_t)start.bytes[i] < ' ' && !isspace((uint8_t)start.bytes[i]);
    return controls <= 8 + start.length / 16;
}

const struct format folded_format = {
    .name = "folded",
    .summary = "a line of text for each stack",
    .extensions = {".folded", ".collapsed"},
    .keeps = "the stacks and totals of one metric",
    .loses = "times, addresses, units",
    .detect = folded_detect,
    .read = folded_read,
    .write = folded_write,
};
