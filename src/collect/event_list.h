/* The perf events, beside the CPU's clock, whose hits a recording samples. */
#pragma once

#include "base/error.h"
#include "base/vector.h"

struct listed_event {
    char *name;    /* of its metric, such as "skb:kfree_skb" */
    uint32_t type; /* these two are as in struct perf_event_attr */
    uint64_t config;
    uint32_t period; /* the hits that one sample stands for */
};

/* Zeroed, it is empty. */
struct event_list {
    VECTOR(struct listed_event) events;
};

/* Appends those that match, as in tracepoint_matches(), and are not yet listed. It is an error if none matches. */
MUST_CHECK struct error *event_list_add_tracepoints(struct event_list *list, const char *pattern, uint32_t period);
void event_list_deinit(struct event_list *list);

/* Whether perf reports it to the thread that it is about, as well as to the one that is running. */
bool listed_event_has_subject(const struct listed_event *event);
