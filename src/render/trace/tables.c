#include "render/trace/tables.h"

#include <fnmatch.h>

#include "render/report_heading.h"
#include "render/trace/facts.h"

enum {
    OVERVIEW_EVENTS = 10,
    OFFER_COLUMNS = 24
};

#define LIST_TABLE(name, table) {name, &(table)},

static const struct {
    const char *name;
    const struct trace_table *table;
} tables[] = {TRACE_TABLES(LIST_TABLE, LIST_TABLE)};

const struct trace_table *trace_table_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        if (strcmp(name, tables[i].name) == 0)
            return tables[i].table;
    }
    return NULL;
}

bool trace_table_can_answer(const struct trace_table *table, const struct trace *trace)
{
    for (const char *const *glob = table->needs; glob && *glob; glob++) {
        VECTOR_EACH(type, &trace->types) {
            if (fnmatch(*glob, type->name, 0) == 0)
                return true;
        }
    }
    return !table->needs;
}

void trace_tables_offer(struct page *page, const struct trace *trace)
{
    page_end_line(page);
    page_wrap(page, STYLE_FAINT, 0, "'dwell view' shows the trace as a timeline, and these tables tell more:");
    page_end_line(page);
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        if (!trace_table_can_answer(tables[i].table, trace))
            continue;
        page_printf(page, STYLE_STRONG, "  --table %s", tables[i].name);
        page_pad(page, OFFER_COLUMNS);
        page_wrap(page, STYLE_PLAIN, OFFER_COLUMNS, "%s", tables[i].table->summary);
        page_end_line(page);
    }
}

static struct error *report_overview(const struct trace_report *report)
{
    const struct trace *trace = report->scope->trace;
    struct trace_report brief = *report;
    if (report->page && !report->limit)
        brief.limit = OVERVIEW_EVENTS;
    TRY(trace_events_table.report(&brief));
    if (report->page) {
        trace_tables_offer(report->page, trace);
        return NULL;
    }
    json_open_array(report->json, "tables");
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        if (trace_table_can_answer(tables[i].table, trace))
            json_string(report->json, NULL, tables[i].name);
    }
    json_close_array(report->json);
    return NULL;
}

static struct error *lacks_events(const struct trace_table *table)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    for (const char *const *glob = table->needs; *glob; glob++)
        buffer_printf(&names, "%s%s", !names.length ? "" : glob[1] ? ", " : " or ", *glob);
    return error_new("this table needs %s, which this trace does not have; 'dwell trace --preset %s' records the "
                     "right events",
                     buffer_string(&names), table->preset);
}

struct error *trace_table_report(const struct trace_table *table, const struct trace_report *report)
{
    if (table && !trace_table_can_answer(table, report->scope->trace))
        return lacks_events(table);
    if (report->page) {
        report_draw_title(report->page, report->scope->profile, report->source);
        trace_draw_heading(report->page, report->scope);
    } else {
        json_open_object(report->json, NULL);
        trace_write_facts(report->json, report->scope);
    }
    TRY(table ? table->report(report) : report_overview(report));
    if (report->json)
        json_close_object(report->json);
    return NULL;
}
