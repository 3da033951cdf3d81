#include "analysis/trace/derived_waits.h"
#include "render/cells.h"
#include "render/tallies.h"
#include "render/trace/tables.h"

static struct error *report_migrations(const struct trace_report *report)
{
    static const enum tally_split splits[] = {
        [TRACE_SPLIT_NONE] = SPLIT_BY_THREAD,
        [TRACE_SPLIT_CPU] = SPLIT_NONE,
        [TRACE_SPLIT_PROCESS] = SPLIT_BY_PROCESS,
        [TRACE_SPLIT_THREAD] = SPLIT_BY_THREAD,
    };
    CLEANUP(derived_deinit) struct derived derived = {0};
    CLEANUP(tally_table_deinit) struct tally_table table = {0};
    TRY(derived_init_migrations(&derived, report->scope));
    derived.profile->info.duration_ns = report->scope->range.until_ns - report->scope->range.from_ns;
    struct tally_query query = {TOPIC_MIGRATIONS, splits[report->split], .is_derived = true};
    TRY(tally_table_init(&table, derived.profile, &(struct selection){0}, query));
    bool is_of_switches = derived_migrations_are_of_switches(report->scope->trace);
    if (report->json) {
        json_boolean(report->json, "from_switches", is_of_switches);
        tallies_write_members(report->json, &table, report->limit);
        return NULL;
    }
    if (is_of_switches)
        CAVEAT(report->page, "These are the times that a thread ran on another CPU than before. To see every move, "
                             "trace sched:sched_migrate_task on the whole machine.");
    page_end_line(report->page);
    tallies_draw(report->page, &table, report->limit);
    return NULL;
}

const struct trace_table trace_migrations_table = {
    .summary = "threads that moved from one CPU to another",
    .needs = (const char *const[]){"sched_migrate_task", "sched_switch", NULL},
    .preset = "sched",
    .splits = TRACE_SPLITS_BY(CPU) | TRACE_SPLITS_BY(PROCESS) | TRACE_SPLITS_BY(THREAD),
    .report = report_migrations,
};
