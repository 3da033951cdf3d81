/* From the pages of the kernel's buffers to a profile's trace. It needs no privileges. */
#pragma once

#include "collect/tracefs_reader.h"
#include "record/trace_choice.h"
#include "record/trace_tasks.h"

struct trace_builder;

struct trace_builder_settings {
    const struct trace_choice *choice;
    struct trace_tasks *tasks;
    uint32_t cpu_count;
    bool is_partial;
};

struct trace_counts {
    uint64_t events, lost_events, gaps;
};

/* Whatever the settings point to must outlive the builder. */
MUST_CHECK struct error *trace_builder_create(const struct trace_builder_settings *settings,
                                              struct trace_builder **ret);
void trace_builder_destroy(struct trace_builder *builder);
DEFINE_CLEANUP(struct trace_builder, trace_builder_destroy)

/* Gives a profile that has no trace an empty one, whose time 0 is `origin_ns`. Earlier events will be left out. */
MUST_CHECK struct error *trace_builder_begin(struct trace_builder *builder, struct profile *profile,
                                             uint64_t origin_ns);

/* Tells the tasks of the births and renamings in the pages, so that they are known when the events are added. */
MUST_CHECK struct error *trace_builder_survey(struct trace_builder *builder, struct tracefs_pages pages);

MUST_CHECK struct error *trace_builder_add(struct trace_builder *builder, struct profile *profile,
                                           struct tracefs_page *page);

struct trace_counts trace_builder_counts(const struct trace_builder *builder);
