/* The tables that `dwell report` makes of a trace. */
#pragma once

#include "analysis/trace/event_counts.h"
#include "render/json.h"
#include "render/page.h"

/* A table is OWN, or else SHARED with one of that name that recorded waits can answer too. */
// clang-format off
#define TRACE_TABLES(OWN, SHARED) \
    OWN("events", trace_events_table) \
    OWN("log", trace_log_table) \
    OWN("frames", trace_frames_table) \
    OWN("gpu", trace_gpu_table) \
    SHARED("wakeups", trace_wakeups_table) \
    SHARED("migrations", trace_migrations_table) \
    OWN("drops", trace_drops_table) \
    OWN("netdev", trace_netdev_table) \
    OWN("workqueues", trace_workqueues_table) \
    /* in the order in which they are offered */
// clang-format on

struct trace_report {
    const struct trace_scope *scope;
    const char *source; /* the file's name */
    struct page *page;  /* either this, which has the title and what is missing from the trace, */
    struct json *json;  /* or this, in which the document's object is open */
    size_t limit;       /* of rows; 0 for the table's own default, SIZE_MAX for everything */
    enum trace_split split;
    const char *event; /* a regular expression for "SYSTEM:NAME", or NULL */

    /* Writes out what the page or the JSON has so far, between lines, for a table that may be long. */
    struct error *(*drain)(void *context);
    void *context;
};

#define TRACE_SPLITS_BY(split) (1u << TRACE_SPLIT_##split)

struct trace_table {
    const char *summary;      /* what it answers, in a few words */
    const char *const *needs; /* globs for the names of events, any of which will do, then NULL; NULL for none */
    const char *preset;       /* of `dwell trace`, that records them */
    unsigned splits;          /* what --by may be, as TRACE_SPLITS_BY(CPU) | ... */
    bool chooses_events;      /* it heeds `event` */
    struct error *(*report)(const struct trace_report *report);
};

#define DECLARE_TRACE_TABLE(name, table) extern const struct trace_table table;
TRACE_TABLES(DECLARE_TRACE_TABLE, DECLARE_TRACE_TABLE)

/* NULL if there is none. */
const struct trace_table *trace_table_named(const char *name);

/* Whether the trace was recorded with the events that the table needs. */
bool trace_table_can_answer(const struct trace_table *table, const struct trace *trace);

/* A whole page or document. A NULL table is the overview, for a trace without samples. */
MUST_CHECK struct error *trace_table_report(const struct trace_table *table, const struct trace_report *report);

/* Lists the tables that the trace can answer. */
void trace_tables_offer(struct page *page, const struct trace *trace);
