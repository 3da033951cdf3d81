#include "cli/report_trace.h"

struct destination {
    struct page *page;
    struct output *output;
};

static struct error *drain(void *context)
{
    struct destination *destination = context;
    TRY(output_write(destination->output, &destination->page->text));
    buffer_clear(&destination->page->text);
    return NULL;
}

static struct error *choose_split(const char *by, unsigned splits, enum trace_split *ret)
{
    static const char *const names[] = {
        [TRACE_SPLIT_CPU] = "cpu", [TRACE_SPLIT_PROCESS] = "process", [TRACE_SPLIT_THREAD] = "thread"};
    CLEANUP(buffer_deinit) struct buffer known = {0};
    for (*ret = TRACE_SPLIT_CPU; *ret < ARRAY_SIZE(names); ++*ret) {
        if (!(splits & 1u << *ret))
            continue;
        if (strcmp(by, names[*ret]) == 0)
            return NULL;
        buffer_printf(&known, "%s%s", known.length ? ", " : "", names[*ret]);
    }
    return splits ? error_new("--by: '%s' is not one of %s", by, buffer_string(&known))
                  : error_new("--by does not go with this table");
}

struct error *report_trace(const struct profile *profile, const struct trace_request *request, struct page *page,
                           struct output *output)
{
    const struct trace_table *table = request->table ? trace_table_named(request->table) : NULL;
    if (!profile->trace)
        return error_new("%s: --table %s is made from a trace, and this is none; 'dwell trace' records one",
                         request->source, request->table);
    CLEANUP(trace_scope_deinit) struct trace_scope scope = {0};
    struct trace_report report = {
        .scope = &scope,
        .source = request->source,
        .page = request->json ? NULL : page,
        .json = request->json ? &(struct json){&page->text} : NULL,
        .limit = request->limit,
        .event = request->event,
        .drain = drain,
        .context = &(struct destination){page, output},
    };
    TRY(request->by ? choose_split(request->by, (table ? table : &trace_events_table)->splits, &report.split) : NULL);
    TRY(error_wrap(trace_scope_init(&scope, profile, request->selection), "%s", request->source));
    return error_wrap(trace_table_report(table, &report), "%s", request->source);
}
