/* A task's name may hold anything, so a line is read backwards from its time. */
#include "format/trace/text_line.h"

#include "base/clock.h"
#include "format/trace/scan.h"

enum {
    MAX_HEADING_BYTES = 512,
    MAX_NAME_BYTES = 128,
    TASK_COLUMNS = 16,
    SHORT_TASK_COLUMNS = 8, /* in the latency layout */
    MIN_FLAGS = 4,
    MAX_FLAGS = 6,

    /* The bits of a record's common_flags. */
    INTERRUPTS_OFF = 0x01,
    NEEDS_RESCHEDULING = 0x04,
    IN_HARD_INTERRUPT = 0x08,
    IN_SOFT_INTERRUPT = 0x10,
    NEEDS_PREEMPTION = 0x20,
    IN_NMI = 0x40,
};

static bool is_one_of(char byte, const char *set)
{
    return byte && strchr(set, byte);
}

static bool drop_suffix(struct text *text, const char *suffix)
{
    bool has_it = text_ends_with(*text, suffix);
    text->length -= has_it ? strlen(suffix) : 0;
    return has_it;
}

/* Takes the digits at the end, and gives how many there are; 0 if the number is too large. */
static size_t take_last_number(struct text *text, uint64_t *ret)
{
    size_t end = text->length;
    while (text->length && byte_is_digit(text->bytes[text->length - 1]))
        text->length--;
    struct text digits = {text->bytes + text->length, end - text->length};
    return scan_number(&digits, 10, ret) ? end - text->length : 0;
}

/* "12.000345", "12.000345678", ticks as "123456", or the latency layout's "345us" and a mark for its delay. */
static bool take_time(struct text *head, struct text_line *line)
{
    uint64_t last, seconds;
    if (head->length && is_one_of(head->bytes[head->length - 1], " +!#*@$")) {
        head->length--;
        return drop_suffix(head, "us") && take_last_number(head, &last) &&
               !__builtin_mul_overflow(last, MICROSECOND_NS, &line->time_ns);
    }
    size_t digits = take_last_number(head, &last);
    line->is_in_ticks = !drop_suffix(head, ".");
    if (line->is_in_ticks)
        return digits;
    return (digits == 6 || digits == 9) && take_last_number(head, &seconds) &&
           !__builtin_mul_overflow(seconds, SECOND_NS, &line->time_ns) &&
           !__builtin_add_overflow(line->time_ns, digits == 6 ? last * MICROSECOND_NS : last, &line->time_ns);
}

static bool parse_flags(struct text flags, struct made_up_common *common)
{
    if (flags.length < MIN_FLAGS || flags.length > MAX_FLAGS || !is_one_of(flags.bytes[0], ".dDbX"))
        return false;
    common->flags = (is_one_of(flags.bytes[0], "dD") ? INTERRUPTS_OFF : 0) |
                    (is_one_of(flags.bytes[1], "Nn") ? NEEDS_RESCHEDULING : 0) |
                    (is_one_of(flags.bytes[1], "Np") ? NEEDS_PREEMPTION : 0);
    /* A real-time kernel before 6.13 has one more column before that of interrupts. */
    size_t context = flags.length == MAX_FLAGS ? 3 : 2;
    common->flags |= (is_one_of(flags.bytes[context], "hHZ") ? IN_HARD_INTERRUPT : 0) |
                     (is_one_of(flags.bytes[context], "sH") ? IN_SOFT_INTERRUPT : 0) |
                     (is_one_of(flags.bytes[context], "zZ") ? IN_NMI : 0);
    uint64_t depth;
    scan_number(&(struct text){flags.bytes + context + 1, 1}, 16, &depth);
    common->preempt_count = (uint8_t)depth;
    return true;
}

static struct text take_last_word(struct text *head)
{
    *head = text_trim_end(*head);
    size_t end = head->length;
    while (head->length && !byte_is_blank(head->bytes[head->length - 1]))
        head->length--;
    return (struct text){head->bytes + head->length, end - head->length};
}

/* "[003]", "[003] d.h1." or "[003]d.h1."; or "3d.h1." in the latency layout. */
static bool take_cpu_and_flags(struct text *head, struct text_line *line, bool *is_latency_ret)
{
    struct text word = take_last_word(head);
    if (parse_flags(word, &line->common))
        word = take_last_word(head);
    *is_latency_ret = !scan_prefix(&word, "[");
    if (!scan_number(&word, 10, &line->cpu))
        return false;
    if (*is_latency_ret)
        return parse_flags(word, &line->common);
    return scan_prefix(&word, "]") && (!word.length || parse_flags(word, &line->common));
}

/* "-TID", then perhaps "(  PID)" or "(-----)". */
static bool take_ids(struct text *head, struct text_line *line)
{
    uint64_t id;
    *head = text_trim_end(*head);
    if (drop_suffix(head, ")")) {
        line->pid = take_last_number(head, &id) && id <= INT32_MAX ? (uint32_t)id : 0;
        while (drop_suffix(head, "-") || drop_suffix(head, " "))
            continue;
        if (!drop_suffix(head, "("))
            return false;
        *head = text_trim_end(*head);
    }
    if (!take_last_number(head, &id) || id > INT32_MAX)
        return false;
    line->common.tid = (uint32_t)id;
    return drop_suffix(head, "-");
}

/* The name is padded to its columns, so what comes before those is trace-cmd's prefix for an instance or a file. */
static bool split_instance(struct text head, size_t columns, struct text_line *line)
{
    struct text prefix = {head.bytes, head.length - MIN(head.length, columns)};
    if (!text_ends_with(prefix, " "))
        return false;
    prefix = text_trim_end(prefix);
    if (!drop_suffix(&prefix, ":"))
        return false;
    line->instance = text_trim_start(prefix);
    line->task = text_trim_start(text_after(head, head.length - columns));
    return true;
}

static bool parse_heading(struct text head, struct text_line *line)
{
    bool is_latency;
    *line = (struct text_line){0};
    if (!take_time(&head, line) || !drop_suffix(&head, " ") || !take_cpu_and_flags(&head, line, &is_latency) ||
        !take_ids(&head, line))
        return false;
    if (!split_instance(head, TASK_COLUMNS, line) && !(is_latency && split_instance(head, SHORT_TASK_COLUMNS, line)))
        line->task = text_trim_start(head);
    if (text_equal(line->task, text_of("<...>")) || !line->common.tid)
        line->task.length = 0;
    return true;
}

bool text_line_parse(struct text line, struct text_line *ret)
{
    for (size_t colon = 0; colon < MIN(line.length, (size_t)MAX_HEADING_BYTES); colon++) {
        if (line.bytes[colon] != ':')
            continue;
        struct text body = text_after(line, colon + 1);
        if ((!body.length || byte_is_blank(body.bytes[0])) && parse_heading((struct text){line.bytes, colon}, ret)) {
            ret->body = text_trim_start(body);
            return true;
        }
    }
    return false;
}

struct text text_line_take_name(struct text *body, struct buffer *scratch)
{
    struct text rest = *body, name = scan_name(&rest);
    if (name.length > MAX_NAME_BYTES)
        return text_of("text");
    /* What is written to trace_marker goes by the function that takes it, or by "0" where addresses are hidden. */
    if (text_starts_with(*body, "tracing_mark_write:") || text_starts_with(*body, "0:"))
        return text_of("print");
    if (name.length && scan_prefix(&rest, ":")) {
        *body = text_trim_start(rest);
        return name;
    }
    if (scan_prefix(&name, "sys_") && (text_starts_with(rest, "(") || text_starts_with(rest, " -> "))) {
        buffer_clear(scratch);
        buffer_printf(scratch, "sys_%s_%.*s", rest.bytes[0] == '(' ? "enter" : "exit", (int)name.length, name.bytes);
        return buffer_text(scratch);
    }
    if (text_starts_with(*body, "<stack trace>"))
        return text_of("kernel_stack");
    if (text_starts_with(*body, "<user stack trace>"))
        return text_of("user_stack");
    return text_of(scan_past(&rest, " <-") ? "function" : "text");
}

bool text_line_parse_loss(struct text line, struct text_line *ret, uint64_t *count_ret)
{
    struct text rest = line;
    *ret = (struct text_line){0};
    if (!scan_past(&rest, "CPU:"))
        return false;
    ret->instance =
        text_trim_end(text_trim_start((struct text){line.bytes, line.length - rest.length - strlen("CPU:")}));
    if ((ret->instance.length && !drop_suffix(&ret->instance, ":")) || !scan_number(&rest, 10, &ret->cpu) ||
        !scan_prefix(&rest, " ["))
        return false;
    scan_prefix(&rest, "LOST ");
    scan_number(&rest, 10, count_ret);
    return text_starts_with(text_trim_start(rest), "EVENTS");
}
