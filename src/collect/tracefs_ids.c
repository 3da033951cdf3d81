#include "collect/tracefs_ids.h"

#include <stdio.h>
#include <sys/wait.h>

#include "process/proc.h"
#include "profile/trace_type.h"

struct translator {
    const struct tracefs_instance *instance;
    struct tracefs_reader *reader;
    struct tracefs_pages pages;
    struct trace_type wait_type;
};

static void translator_deinit(struct translator *translator)
{
    buffer_deinit(&translator->pages.bytes);
    trace_type_deinit(&translator->wait_type);
}

/* Of the one event that has been made since the last call. */
static struct error *take_field(struct translator *translator, const struct trace_field *field, uint32_t *ret)
{
    TRY(tracefs_reader_take(translator->reader, &translator->pages));
    struct text record;
    for (struct tracefs_page page; tracefs_pages_next(&translator->pages, &page);) {
        if (ring_page_next(&page.ring, &record)) {
            *ret = (uint32_t)trace_field_number(field, record);
            return NULL;
        }
    }
    return error_new("the kernel made no event");
}

/* A marker's record has its writer's id, as all records do. */
static struct error *find_own_id(struct translator *translator, uint32_t *ret)
{
    static const struct trace_field common_pid = {.offset = 4, .size = 4};
    TRY(tracefs_write(translator->instance->fd, "trace_marker", "?"));
    return take_field(translator, &common_pid, ret);
}

/* The kernel tells of an attempt to wait for a thread before it finds that this is no child. */
static struct error *translate(struct translator *translator, uint32_t *tids, size_t count)
{
    static const struct tracepoint wait = {"sched", "sched_process_wait"};
    const struct tracefs_instance *instance = translator->instance;
    CLEANUP(buffer_deinit) struct buffer format = {0};
    TRY(tracepoint_read_format(&wait, instance->root_fd, &format));
    TRY(trace_type_init(&translator->wait_type, text_of(wait.system), buffer_text(&format)));

    uint32_t own_tid = 0;
    TRY(tracefs_instance_switch(instance, true));
    TRY(find_own_id(translator, &own_tid));
    char filter[32];
    snprintf(filter, sizeof(filter), "common_pid == %u", own_tid);
    TRY(tracefs_instance_filter(instance, &wait, filter));
    TRY(tracefs_instance_enable(instance, &wait, true));
    for (size_t i = 0; i < count; i++) {
        waitid(P_PID, tids[i], &(siginfo_t){0}, WEXITED | WNOHANG | WNOWAIT);
        TRY(take_field(translator, trace_type_field(&translator->wait_type, "pid"), &tids[i]));
    }
    TRY(tracefs_instance_switch(instance, false));
    TRY(tracefs_instance_enable(instance, &wait, false));
    return tracefs_instance_filter(instance, &wait, NULL);
}

struct error *tracefs_translate_ids(const struct tracefs_instance *instance, struct tracefs_reader *reader,
                                    uint32_t *tids, size_t count)
{
    if (!proc_own_pid_namespace())
        return NULL;
    CLEANUP(translator_deinit) struct translator translator = {instance, reader};
    return error_wrap(translate(&translator, tids, count), "cannot find the ids outside this PID namespace");
}
