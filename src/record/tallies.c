#include "record/tallies.h"

/* A thread that is not known is newer than the last news of threads, or older than the recording. */
static struct error *name_thread(struct process_table *processes, const struct event *event, char *name)
{
    memcpy(name, event->tally.process_name, TASK_NAME_BYTES);
    if (event->tid == event->pid)
        return NULL;
    struct process *process;
    struct thread *thread;
    TRY(process_table_get(processes, event->pid, &process));
    TRY(process_table_get_thread(processes, process, event->tid, &thread));
    memcpy(name, thread->name, TASK_NAME_BYTES);
    return NULL;
}

struct error *tallies_hold(struct batch *batch, struct process_table *processes, const struct event *event)
{
    const struct raw_tally *raw = &event->tally;
    struct batch_tally held = {
        .tally = {{.kind = raw->kind, .detail = raw->detail}, raw->count, raw->total, raw->largest},
        .pid = event->pid,
        .tid = event->tid,
        .name = batch->names.length,
    };
    memcpy(held.process_name, raw->process_name, TASK_NAME_BYTES);
    TRY(name_thread(processes, event, held.thread_name));
    buffer_append(&batch->names, raw->name, strlen(raw->name) + 1);
    TRY_ALLOC(!batch->names.failed && VECTOR_PUSH(&batch->tallies, held));
    return NULL;
}

struct error *tallies_add(struct profile *profile, const struct batch *batch)
{
    VECTOR_EACH(held, &batch->tallies) {
        struct profile_tally tally = held->tally;
        struct profile_thread thread = {.pid = held->pid, .tid = held->tid};
        TRY(profile_intern_string(profile, text_of(held->process_name), &thread.process_name));
        TRY(profile_intern_string(profile, text_of(held->thread_name), &thread.thread_name));
        TRY(profile_intern_thread(profile, thread, &tally.key.thread));
        TRY(profile_intern_string(profile, text_of(batch->names.bytes + held->name), &tally.key.name));
        TRY(profile_add_tally(profile, tally));
    }
    return NULL;
}
