#include "collect/event_list.h"

#include <linux/perf_event.h>
#include <stdio.h>

#include "base/text.h"
#include "collect/tracefs.h"

/* To perf, each hit of these counts as many times as it reports nanoseconds, so a period would not be one of hits. */
static bool counts_time(const struct listed_event *event)
{
    return string_starts_with(event->name, "sched:sched_stat_");
}

bool listed_event_has_subject(const struct listed_event *event)
{
    return counts_time(event) || string_starts_with(event->name, "sched:sched_wakeup") ||
           strcmp(event->name, "sched:sched_waking") == 0;
}

static struct error *add_tracepoint(struct event_list *list, const struct tracepoint *point, int root_fd,
                                    uint32_t period)
{
    uint32_t id;
    TRY(tracepoint_read_id(point, root_fd, &id));
    VECTOR_EACH(event, &list->events) {
        if (event->type == PERF_TYPE_TRACEPOINT && event->config == id)
            return NULL;
    }
    struct listed_event event = {.type = PERF_TYPE_TRACEPOINT, .config = id};
    TRY_ALLOC(VECTOR_RESERVE(&list->events, 1) && asprintf(&event.name, "%s:%s", point->system, point->name) >= 0);
    event.period = counts_time(&event) ? 1 : period;
    list->events.items[list->events.count++] = event;
    return NULL;
}

struct error *event_list_add_tracepoints(struct event_list *list, const char *pattern, uint32_t period)
{
    AUTO_CLOSE int root_fd = -1;
    TRY(tracefs_open(&root_fd));
    CLEANUP(tracepoint_list_deinit) struct tracepoint_list all = {0};
    TRY(tracepoint_list_read(&all, root_fd));
    bool has_match = false;
    VECTOR_EACH(point, &all.points) {
        if (!tracepoint_matches(point, pattern))
            continue;
        has_match = true;
        TRY(add_tracepoint(list, point, root_fd, period));
    }
    if (!has_match)
        return error_new("this kernel has no such tracepoint; look for the name in tracefs's available_events, and "
                         "load its module if it has one");
    return NULL;
}

void event_list_deinit(struct event_list *list)
{
    VECTOR_EACH(event, &list->events)
        free(event->name);
    vector_deinit(&list->events);
}
