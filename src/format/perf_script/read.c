/*
 * A sample is a heading and the frames under it. It ends at the next heading, so blank lines matter only when perf was
 * asked for no field of the heading at all.
 */
#include <inttypes.h>

#include "format/import.h"
#include "format/perf_script/chain.h"
#include "format/perf_script/layout.h"
#include "format/perf_script/perf_script.h"
#include "format/perf_script/samples.h"

#define GUESSED_BYTES (256 * KIB)
#define PERF_MAX_STACK 127 /* the default of kernel.perf_event_max_stack and of --max-stack */

enum place {
    OUTSIDE,
    IN_SAMPLE,
    IN_RECORD,
    IN_LOST_SAMPLE, /* among frames that have no heading */
};

struct script_reader {
    struct input *input;
    struct profile *profile;
    struct layout layout;
    struct chain chain;
    struct script_samples samples;
    bool saw_heading, after_blank;
    uint64_t samples_at_limit; /* of depth */
    bool passed_limit;

    enum place place;
    /* Of the sample being read. */
    struct profile_sample sample;
    struct script_event *event;
    struct buffer tail;
    bool is_cut;
};

static void script_reader_deinit(struct script_reader *reader)
{
    chain_deinit(&reader->chain);
    script_samples_deinit(&reader->samples);
    buffer_deinit(&reader->tail);
}

/* Whether the event of the sample being read has had a call chain. */
static bool has_chains(const struct script_reader *reader)
{
    return reader->event && reader->event->has_chains;
}

static bool is_in_chain(const struct script_reader *reader)
{
    return reader->place == IN_SAMPLE && has_chains(reader) && !reader->after_blank;
}

/* Only once no call chain has come is it known that what looks like a frame in the heading is not a data address. */
static struct error *take_tail(struct script_reader *reader)
{
    struct frame_text frame;
    if (reader->chain.frames.count || !frame_find(buffer_text(&reader->tail), &frame))
        return NULL;
    /* A call chain may be empty, and then a blank line follows at once. */
    if (has_chains(reader) && reader->after_blank)
        return NULL;
    reader->chain.has_runtime_addresses = true;
    return chain_add_frame(&reader->chain, frame);
}

static struct error *end_sample(struct script_reader *reader, enum place next)
{
    bool is_open = reader->place == IN_SAMPLE;
    reader->place = next;
    if (!is_open)
        return NULL;
    TRY(take_tail(reader));
    if (reader->is_cut)
        TRY(import_descend_named(reader->profile, location_kind_marker(LOCATION_TRUNCATED), &reader->sample.stack));
    reader->samples_at_limit += reader->chain.frames.count == PERF_MAX_STACK;
    reader->passed_limit |= reader->chain.frames.count > PERF_MAX_STACK;
    TRY(chain_finish(&reader->chain, &reader->sample.stack));
    return script_samples_add(&reader->samples, reader->event, reader->sample);
}

static struct error *begin_sample(struct script_reader *reader, const struct heading *heading)
{
    TRY(end_sample(reader, IN_SAMPLE));
    reader->is_cut = false;
    buffer_clear(&reader->tail);
    buffer_append(&reader->tail, heading->tail.bytes, heading->tail.length);
    TRY_ALLOC(!reader->tail.failed);
    return script_samples_begin(&reader->samples, heading, &reader->sample, &reader->event);
}

static struct error *take_heading(struct script_reader *reader, const struct heading *heading)
{
    if (heading->record.length) {
        TRY(end_sample(reader, IN_RECORD));
        return script_samples_take_record(&reader->samples, heading);
    }
    reader->saw_heading = true;
    return begin_sample(reader, heading);
}

static struct error *skip_line(struct script_reader *reader, struct text line)
{
    input_warn_skipped(reader->input, "a line that is neither a sample's heading nor a frame", line);
    /* Within a stack it is a message from perf. After one it may be a damaged heading, whose frames are not ours. */
    return reader->after_blank ? end_sample(reader, OUTSIDE) : NULL;
}

/* The frames before it lack their callers, and those after it their heading. */
static struct error *skip_hole(struct script_reader *reader)
{
    reader->profile->info.complete = false;
    reader->is_cut = is_in_chain(reader);
    return end_sample(reader, IN_LOST_SAMPLE);
}

static struct error *take_frame(struct script_reader *reader, struct text line)
{
    struct frame_text frame;
    if (reader->place == IN_RECORD || reader->place == IN_LOST_SAMPLE)
        return NULL;
    if (!frame_parse(line, &frame)) {
        struct heading heading;
        bool is_metric = heading_parse(line, ANCHOR_EVENT, &heading) && heading.record.length;
        return is_metric || text_ends_with(line, ":") ? NULL : skip_line(reader, line);
    }
    /* -F brstackinsn lists instructions, with a tab after their addresses. */
    if (frame.code.length && frame.code.bytes[-1] == '\t')
        return NULL;

    if (!reader->saw_heading && reader->layout.anchor == ANCHOR_NONE &&
        (reader->after_blank || reader->place == OUTSIDE))
        TRY(begin_sample(reader, &(struct heading){0}));
    if (reader->place != IN_SAMPLE) {
        input_warn(reader->input, "skipped a stack that has no heading");
        reader->profile->info.complete = false;
        reader->place = IN_LOST_SAMPLE;
        return NULL;
    }
    reader->event->has_chains = true;
    return chain_add_frame(&reader->chain, frame);
}

static struct error *take_comment(struct script_reader *reader, struct text line)
{
    struct profile_info *info = &reader->profile->info;
    const struct {
        const char *label;
        uint32_t *string;
    } fields[] = {{"# os release : ", &info->kernel_release},
                  {"# arch : ", &info->architecture},
                  {"# cmdline : ", &info->target}};
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        if (text_starts_with(line, fields[i].label))
            return profile_intern_string(reader->profile, text_after(line, strlen(fields[i].label)), fields[i].string);
    }
    return NULL;
}

static struct error *take_source(struct script_reader *reader, struct frame_source source)
{
    if (reader->place != IN_SAMPLE)
        return NULL;
    TRY(take_tail(reader));
    buffer_clear(&reader->tail);
    return reader->chain.frames.count ? chain_add_source(&reader->chain, source) : NULL;
}

static struct error *take_line(struct script_reader *reader, struct text line)
{
    struct heading heading;
    struct frame_source source;
    if (input_skips_hole(reader->input, line))
        return skip_hole(reader);
    if (layout_is_frame(reader->layout, line))
        return take_frame(reader, line);
    /* A thread's name may begin like a comment or like a source line, but those have no time. */
    bool is_heading = heading_parse(line, reader->layout.anchor, &heading);
    if (is_heading && heading.anchor == ANCHOR_TIME && !text_starts_with(line, "# ") && line.bytes[0] != '|')
        return take_heading(reader, &heading);
    if (line.bytes[0] == '#')
        return take_comment(reader, line);
    if (frame_parse_source(line, &source))
        return take_source(reader, source);

    bool follows_frames = is_in_chain(reader);
    bool is_indented_in_record = reader->place == IN_RECORD && line.bytes[0] == ' ';
    if (line.bytes[0] == '|' || ((follows_frames || !is_heading) && frame_is_trailer(line)))
        return NULL;
    if (is_heading)
        return take_heading(reader, &heading);
    return is_indented_in_record || text_starts_with(line, "PERF_RECORD_") ? NULL : skip_line(reader, line);
}

/* For a last line that has no line end. That may merely be missing, but then the line is like those before it. */
static bool is_part_of_line(const struct script_reader *reader, struct text line)
{
    struct frame_text frame = {.code = line};
    struct frame_source source;
    struct heading heading;
    if (!line.length || layout_is_frame(reader->layout, line)) {
        bool is_frame = frame_parse(line, &frame);
        struct frame_code code = frame_parse_code(frame.code);
        return is_in_chain(reader) && (!is_frame || (reader->chain.saw_binary && !code.binary.length && !code.inlined));
    }
    if (frame_parse_source(line, &source) || !heading_parse(line, reader->layout.anchor, &heading) ||
        heading.record.length)
        return false;
    bool has_binary = frame_find(heading.tail, &frame) && frame_parse_code(frame.code).binary.length;
    return reader->chain.saw_binary && !has_binary;
}

static struct error *read_lines(struct script_reader *reader)
{
    for (struct text line; input_next_line(reader->input, &line);) {
        line = text_trim_end(line);
        if (input_line_is_open(reader->input) && is_part_of_line(reader, line)) {
            reader->is_cut = !line.length || layout_is_frame(reader->layout, line);
            input_warn(reader->input, "the text ends in the middle of a %s", reader->is_cut ? "stack" : "sample");
            reader->profile->info.complete = false;
            break;
        }
        if (line.length)
            TRY(input_wrap_error(reader->input, take_line(reader, line)));
        reader->after_blank = !line.length;
    }
    TRY(input_take_error(reader->input));
    reader->is_cut |= input_damage(reader->input) && is_in_chain(reader);
    return end_sample(reader, OUTSIDE);
}

static struct error *perf_script_read(const struct format_input *from, struct profile *profile)
{
    CLEANUP(script_reader_deinit)
    struct script_reader reader = {.input = from->input, .profile = profile, .chain.profile = profile};
    script_samples_init(&reader.samples, profile);
    struct stream *stream = input_stream(from->input);
    TRY(stream_fill(stream, GUESSED_BYTES));
    reader.layout =
        layout_guess((struct text){stream_pending(stream).bytes, MIN(stream_pending(stream).length, GUESSED_BYTES)});

    profile->info.complete = true;
    TRY(read_lines(&reader));
    TRY(script_samples_finish(&reader.samples, from->input));
    if (!profile->samples.count)
        return error_new("this text of perf script holds no samples");
    if (reader.samples_at_limit && !reader.passed_limit)
        input_warn(from->input,
                   "%" PRIu64 " of its stacks have exactly %d frames, perf's usual limit, so they may lack "
                   "their outermost ones",
                   reader.samples_at_limit, PERF_MAX_STACK);
    return NULL;
}

static bool perf_script_detect(struct text start)
{
    return layout_guess(start).is_perf;
}

const struct format perf_script_format = {
    .name = "perf-script",
    .summary = "the text of perf script",
    .keeps = "stacks, threads, times, every event, inlined calls, lines, switches as waits",
    .loses = "addresses, CPUs, payloads, registers; times past 500,000 samples",
    .detect = perf_script_detect,
    .read = perf_script_read,
};
