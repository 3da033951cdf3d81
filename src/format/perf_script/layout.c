#include "format/perf_script/layout.h"

#include "format/perf_script/frame.h"

#define LAST_ADDRESS_COLUMN 17 /* of a sample without a call chain, and without any field before its address */

/* How many lines are of each kind. */
struct evidence {
    size_t headings[ANCHOR_TIME + 1];
    size_t frames, tabbed_frames, others;
    bool has_header, is_ftrace;
};

static bool next_line(struct text *rest, struct text *line_ret)
{
    size_t length = 0;
    while (length < rest->length && rest->bytes[length] != '\n' && rest->bytes[length] != '\r')
        length++;
    *line_ret = text_trim_end((struct text){rest->bytes, length});
    bool is_line = rest->length;
    *rest = text_after(*rest, MIN(length + 1, rest->length));
    return is_line;
}

/* ftrace and trace-cmd join name and id, as in "bash-1977 [000] d..2 5.000001:", and never print a line without. */
static bool is_ftrace_name(struct text name)
{
    for (struct word word = word_at(name, 0); word.text.length; word = word_at(name, word.end)) {
        const char *dash = memrchr(word.text.bytes, '-', word.text.length);
        uint64_t id;
        if (dash && word_decimal(text_after(word.text, (size_t)(dash + 1 - word.text.bytes)), &id))
            return true;
    }
    return false;
}

static bool has_whole_frame(struct text tail)
{
    struct frame_text frame;
    return frame_find(tail, &frame) && frame.code.length;
}

static void weigh_heading(struct evidence *evidence, struct text line)
{
    struct heading heading;
    heading_parse(line, ANCHOR_NONE, &heading);
    bool has_cpu = heading.name.length && memmem(line.bytes, line.length - heading.tail.length, " [", 2);
    bool is_timed = heading.anchor == ANCHOR_TIME;
    if (is_timed && !heading.tid && has_cpu && is_ftrace_name(heading.name) && !heading.has_period &&
        !memchr(heading.event.bytes ? heading.event.bytes : "", ':', heading.event.length))
        evidence->is_ftrace = true;
    else if (is_timed ? heading.event.length || heading.record.length || heading.has_period || heading.tid ||
                            !heading.tail.length || has_whole_frame(heading.tail)
                      : has_whole_frame(heading.tail) && !memchr(heading.name.bytes, ';', heading.name.length))
        evidence->headings[heading.anchor]++;
    else
        evidence->others++;
}

bool layout_is_frame(struct layout layout, struct text line)
{
    if (line.bytes[0] != ' ' || layout.has_tabs)
        return line.bytes[0] == '\t';
    struct word first = word_at(line, 0);
    struct heading heading;
    uint64_t address;
    if (!word_hexadecimal(first.text, &address))
        return false;
    return first.end > LAST_ADDRESS_COLUMN ||
           (layout.anchor != ANCHOR_NONE && !heading_parse(line, layout.anchor, &heading) && !frame_is_trailer(line));
}

static bool is_sure_frame(struct text line)
{
    struct frame_text frame;
    if (!byte_is_blank(line.bytes[0]) || !frame_parse(line, &frame))
        return false;
    return line.bytes[0] == '\t'
               ? word_at(line, 0).width > FRAME_ADDRESS_WIDTH || frame_parse_code(frame.code).binary.length
               : layout_is_frame((struct layout){0}, line) && frame.code.length;
}

struct layout layout_guess(struct text start)
{
    struct evidence evidence = {0};
    struct text previous = {0}; /* if it may be the heading of a call chain */
    struct heading heading;
    struct frame_source source;
    for (struct text line; next_line(&start, &line);) {
        if (!line.length || frame_parse_source(line, &source))
            continue;
        if (line.bytes[0] == '#') {
            evidence.has_header |= text_starts_with(line, "# captured on");
            evidence.is_ftrace |= text_starts_with(line, "# tracer:");
        } else if (is_sure_frame(line)) {
            evidence.frames++;
            evidence.tabbed_frames += line.bytes[0] == '\t';
            if (previous.length && heading_parse(previous, ANCHOR_NONE, &heading))
                evidence.headings[heading.anchor]++;
            previous.length = 0;
        } else {
            weigh_heading(&evidence, previous = line);
        }
    }
    struct layout layout = {.has_tabs = evidence.tabbed_frames, .anchor = ANCHOR_TIME};
    while (layout.anchor != ANCHOR_NONE && !evidence.headings[layout.anchor])
        layout.anchor--;
    size_t sure_lines = evidence.frames + evidence.headings[layout.anchor];
    layout.is_perf = !evidence.is_ftrace && (evidence.has_header || sure_lines * 4 > evidence.others);
    return layout;
}
