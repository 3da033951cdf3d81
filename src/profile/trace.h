/*
 * The kernel's tracepoints, on the clock of a profile's samples. Records are kept as the kernel made them,
 * little-endian, beside the descriptions that decode them, so any tracepoint can be shown and written back.
 */
#pragma once

#include "profile/profile.h"
#include "profile/trace_type.h"

struct trace_event {
    uint64_t time_ns; /* since the recording began */
    uint64_t offset;  /* of its record */
    uint32_t tid;     /* of the thread that was running; 0 for an idle CPU */
    uint16_t size, type, cpu;
    bool in_interrupt; /* hard or soft, so that the thread had no part in it */
};

/* While a CPU's events were not recorded: before its buffer begins, where they were lost, or after the file is cut. */
struct trace_gap {
    struct time_range range;
    uint64_t lost_events; /* 0 if that is not known */
    uint32_t cpu;
};

struct trace_task {
    uint32_t tid, pid; /* the second is 0 if it is not known */
    uint32_t name;     /* a string of the profile: the last that it had */
};

struct trace_symbol {
    uint64_t address;
    uint32_t name; /* a string of the profile */
};

struct trace {
    VECTOR(struct trace_type) types;   /* all that were recorded, even without an event */
    VECTOR(struct trace_event) events; /* in order of time, once it is finished */
    struct buffer records;
    VECTOR(struct trace_gap) gaps;
    VECTOR(struct trace_task) tasks;     /* by tid, once it is finished */
    VECTOR(struct trace_symbol) symbols; /* the kernel's, for the pointers in records; by address, likewise */
    uint32_t cpu_count;
    uint64_t origin_ns;        /* the tracing clock's reading at time 0 */
    uint32_t clock, scheduler; /* strings of the profile, such as "mono" and "scx_lavd"; 0 if they are not known */
    uint64_t unknown_events;   /* that had no description, and were left out */
    bool is_partial; /* it was kept to some processes, or filtered, so an event that is absent proves nothing */
    struct trace_indexes *indexes; /* see trace_private.h */
};

/* Gives the profile an empty trace, unless it has one. */
MUST_CHECK struct error *trace_begin(struct profile *profile);
void trace_destroy(struct trace *trace);

MUST_CHECK struct error *trace_add_type(struct trace *trace, struct text system, struct text description,
                                        uint16_t *ret);

/* In any order, though runs that are in order are cheapest. The record's common fields give the thread and context. */
MUST_CHECK struct error *trace_add_event(struct trace *trace, uint16_t type, uint16_t cpu, uint64_t time_ns,
                                         struct text record);

/* A later call for a tid overrides what it knows of. */
MUST_CHECK struct error *trace_name_task(struct profile *profile, uint32_t tid, uint32_t pid, struct text name);
MUST_CHECK struct error *trace_update_task(struct trace *trace, struct trace_task task);

/* For readers, after the last event: sorts, learns the tasks' names from the events, and sets the profile's info. */
MUST_CHECK struct error *trace_finish(struct profile *profile);

/* Gives `into`, which has none, the finished trace of `from`. What lies outside the range becomes a gap. */
MUST_CHECK struct error *trace_copy(struct profile *into, const struct profile *from, struct time_range range);

/* How many of a finished trace's events are earlier, which is the row of the first that is not. */
size_t trace_count_before(const struct trace *trace, uint64_t time_ns);

static inline struct text trace_record(const struct trace *trace, const struct trace_event *event)
{
    return (struct text){trace->records.bytes + event->offset, event->size};
}

/* By its name alone, since systems have been renamed. NULL if it was not recorded. */
const struct trace_type *trace_find_type(const struct trace *trace, const char *name);

/* NULL if nothing is known of it. */
const struct trace_task *trace_find_task(const struct trace *trace, uint32_t tid);

/* The kernel function that holds an address, or "". */
const char *trace_symbol_name(const struct profile *profile, uint64_t address);

/* trace_field_describe(), but with the name of the kernel function for an address in one. */
void trace_describe_value(struct buffer *buffer, const struct profile *profile, const struct trace_event *event,
                          const struct trace_field *field);

/* Also true of a gap without length within the range. */
static inline bool trace_gap_overlaps(const struct trace_gap *gap, struct time_range range)
{
    return gap->range.from_ns < range.until_ns &&
           (gap->range.until_ns > range.from_ns || gap->range.from_ns >= range.from_ns);
}

#define TRACE_ANY_CPU UINT32_MAX

/* Whether events of the CPU may be missing within the range, or at its start if it is empty. Once it is finished. */
bool trace_has_gap(const struct trace *trace, uint32_t cpu, struct time_range range);
