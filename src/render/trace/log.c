/* `--table log`: the events themselves, and the gaps among them, in order of time. */
#include <inttypes.h>

#include "base/clock.h"
#include "base/pattern.h"
#include "render/cells.h"
#include "render/info_cells.h"
#include "render/trace/facts.h"
#include "render/trace/tables.h"

enum {
    DRAIN_BYTES = 64 * KIB,
    SECONDS_COLUMNS = 4,
    THREAD_COLUMNS = 16,
};

/* The fields in which an event names a thread other than the one that was running. */
static const char *const subject_names[] = {"pid", "next_pid", "child_pid"};

struct choice {
    bool is_chosen;
    const struct trace_field *subject;
};

struct logger {
    const struct trace_report *report;
    const struct profile *profile;
    struct choice *choices; /* for each type */
    size_t next_gap;
    struct buffer words;
};

static void logger_deinit(struct logger *logger)
{
    free(logger->choices);
    buffer_deinit(&logger->words);
}

static struct error *choose_types(struct logger *logger)
{
    const struct trace *trace = logger->profile->trace;
    const char *expression = logger->report->event;
    CLEANUP(pattern_destroy_pointer) struct pattern *pattern = NULL;
    TRY(expression ? error_wrap(pattern_create(expression, &pattern), "--event") : NULL);
    TRY_ALLOC(logger->choices = calloc(trace->types.count + 1, sizeof(*logger->choices)));
    bool any = !pattern;
    for (size_t row = 0; row < trace->types.count; row++) {
        const struct trace_type *type = &trace->types.items[row];
        struct choice *choice = &logger->choices[row];
        buffer_clear(&logger->words);
        trace_type_describe(&logger->words, type);
        choice->is_chosen = !pattern || pattern_matches(pattern, buffer_text(&logger->words)) ||
                            pattern_matches(pattern, text_of(type->name));
        for (size_t i = 0; i < ARRAY_SIZE(subject_names) && !choice->subject; i++)
            choice->subject = trace_type_field(type, subject_names[i]);
        any |= choice->is_chosen;
    }
    return any ? NULL : error_new("--event: none matches '%s'; --table events lists them", expression);
}

/* A thread's log has the events that woke it and switched to it as well. */
static bool is_chosen(const struct logger *logger, const struct trace_event *event)
{
    const struct trace_scope *scope = logger->report->scope;
    const struct choice *choice = &logger->choices[event->type];
    if (!choice->is_chosen)
        return false;
    return trace_scope_keeps(scope, event->tid) ||
           (choice->subject &&
            trace_scope_keeps(scope, (uint32_t)trace_field_number(choice->subject, trace_record(scope->trace, event))));
}

static void draw_moment(struct page *page, uint64_t time_ns, uint32_t cpu)
{
    page_printf(page, STYLE_FAINT, "%*" PRIu64 ".%09" PRIu64 "  %3u  ", SECONDS_COLUMNS,
                (uint64_t)(time_ns / SECOND_NS), (uint64_t)(time_ns % SECOND_NS), cpu);
}

static void draw_gaps_up_to(struct logger *logger, uint64_t time_ns)
{
    const struct trace_scope *scope = logger->report->scope;
    struct page *page = logger->report->page;
    for (; logger->next_gap < scope->trace->gaps.count; logger->next_gap++) {
        const struct trace_gap *gap = &scope->trace->gaps.items[logger->next_gap];
        if (gap->range.from_ns >= time_ns && gap->range.from_ns)
            return;
        if (!trace_gap_overlaps(gap, scope->range))
            continue;
        uint64_t until_ns = MAX(MIN(gap->range.until_ns, logger->profile->info.duration_ns), gap->range.from_ns);
        draw_moment(page, gap->range.from_ns, gap->cpu);
        page_printf(page, STYLE_WARNING, "[a gap of %s", DURATION(until_ns - gap->range.from_ns));
        if (gap->lost_events)
            page_printf(page, STYLE_WARNING, ": %s event%s lost", COUNT(gap->lost_events), plural(gap->lost_events));
        page_printf(page, STYLE_WARNING, "]");
        page_end_line(page);
    }
}

static void draw_event(struct logger *logger, const struct trace_event *event)
{
    const struct trace *trace = logger->profile->trace;
    const struct trace_type *type = &trace->types.items[event->type];
    struct page *page = logger->report->page;
    draw_gaps_up_to(logger, event->time_ns);
    draw_moment(page, event->time_ns, event->cpu);
    size_t tid_column = page->column + THREAD_COLUMNS;
    page_fit(page, STYLE_PLAIN, trace_thread_name(logger->profile, event->tid), THREAD_COLUMNS);
    page_pad(page, tid_column);
    page_printf(page, STYLE_FAINT, "%8u%c ", event->tid, event->in_interrupt ? '*' : ' ');
    page_fit(page, STYLE_STRONG, text_of(type->name), SIZE_MAX);
    buffer_clear(&logger->words);
    VECTOR_EACH(field, &type->fields) {
        buffer_append(&logger->words, " ", 1);
        buffer_append(&logger->words, field->name, strlen(field->name));
        buffer_append(&logger->words, "=", 1);
        trace_describe_value(&logger->words, logger->profile, event, field);
    }
    page_fit(page, STYLE_PLAIN, buffer_text(&logger->words), SIZE_MAX);
    page_end_line(page);
}

static void write_number(struct json *json, const char *key, uint64_t value, bool is_signed)
{
    if (is_signed && (int64_t)value < 0)
        json_number(json, key, (double)(int64_t)value);
    else
        json_integer(json, key, value);
}

/* What the text would show as a name or an address is a string, so that no parser rounds it. */
static void write_field(struct logger *logger, const struct trace_event *event, const struct trace_field *field)
{
    struct json *json = logger->report->json;
    struct text record = trace_record(logger->profile->trace, event);
    if (field->kind == TRACE_FIELD_ARRAY) {
        json_open_array(json, field->name);
        uint64_t value;
        for (size_t i = 0; trace_field_element(field, record, i, &value); i++)
            write_number(json, NULL, value, field->is_signed);
        json_close_array(json);
    } else if (field->kind != TRACE_FIELD_STRING && !trace_field_is_inside(field, record)) {
        json_string(json, field->name, NULL);
    } else if (field->kind == TRACE_FIELD_NUMBER && !field->constants.count && !trace_field_is_address(field, record)) {
        write_number(json, field->name, trace_field_number(field, record), field->is_signed);
    } else {
        buffer_clear(&logger->words);
        trace_describe_value(&logger->words, logger->profile, event, field);
        json_text(json, field->name, buffer_text(&logger->words));
    }
}

static void write_event(struct logger *logger, const struct trace_event *event)
{
    const struct trace_type *type = &logger->profile->trace->types.items[event->type];
    struct json *json = logger->report->json;
    buffer_clear(&logger->words);
    trace_type_describe(&logger->words, type);
    json_open_object(json, NULL);
    json_integer(json, "time_ns", event->time_ns);
    json_integer(json, "cpu", event->cpu);
    json_integer(json, "tid", event->tid);
    json_text(json, "thread", trace_thread_name(logger->profile, event->tid));
    json_boolean(json, "in_interrupt", event->in_interrupt);
    json_text(json, "name", buffer_text(&logger->words));
    json_open_object(json, "fields");
    VECTOR_EACH(field, &type->fields)
        write_field(logger, event, field);
    json_close_object(json);
    json_close_object(json);
}

/* `stopped_ret` is whether the limit left some out. */
static struct error *list_events(struct logger *logger, bool *stopped_ret)
{
    const struct trace_report *report = logger->report;
    const struct buffer *pending = report->page ? &report->page->text : report->json->buffer;
    size_t room = report->limit ? report->limit : SIZE_MAX;
    for (size_t row = report->scope->first; row < report->scope->end; row++) {
        const struct trace_event *event = &report->scope->trace->events.items[row];
        if (!is_chosen(logger, event))
            continue;
        if ((*stopped_ret = room-- == 0))
            return NULL;
        (report->page ? draw_event : write_event)(logger, event);
        TRY_ALLOC(!logger->words.failed);
        TRY(pending->length >= DRAIN_BYTES ? report->drain(report->context) : NULL);
    }
    return NULL;
}

static struct error *report_log(const struct trace_report *report)
{
    CLEANUP(logger_deinit) struct logger logger = {.report = report, .profile = report->scope->profile};
    TRY(choose_types(&logger));
    struct page *page = report->page;
    bool stopped = false;
    if (!page) {
        json_open_array(report->json, "rows");
        TRY(list_events(&logger, &stopped));
        json_close_array(report->json);
        json_boolean(report->json, "has_more", stopped);
        return NULL;
    }
    page_end_line(page);
    page_printf(page, STYLE_FAINT, "%14s  CPU  %-*s%8s  event (*: in an interrupt)", "seconds", THREAD_COLUMNS,
                "thread", "tid");
    page_end_line(page);
    TRY(list_events(&logger, &stopped));
    if (stopped) {
        page_printf(page, STYLE_FAINT, "and more; --limit 0 shows all");
        page_end_line(page);
    } else {
        draw_gaps_up_to(&logger, UINT64_MAX);
    }
    return NULL;
}

const struct trace_table trace_log_table = {
    .summary = "each event with its fields; --event RE and --time A..B choose",
    .chooses_events = true,
    .report = report_log,
};
