#include "process/process_table.h"

#include <stdio.h>
#include <string.h>

static void process_destroy(struct process *process)
{
    address_space_deinit(&process->space);
    free(process);
}

void process_table_deinit(struct process_table *table)
{
    MAP_EACH(entry, &table->processes)
        process_destroy(entry->value);
    MAP_EACH(entry, &table->threads)
        free(entry->value);
    map_deinit(&table->processes);
    map_deinit(&table->threads);
}

struct process *process_table_find(const struct process_table *table, uint32_t pid)
{
    return map_get(&table->processes, pid);
}

void process_table_remove(struct process_table *table, uint32_t pid)
{
    struct process *process = map_remove(&table->processes, pid);
    if (process)
        process_destroy(process);
    free(map_remove(&table->threads, pid));
}

/* In place of any earlier process with that id. */
static struct error *add_process(struct process_table *table, uint32_t pid, const char *name, struct process **ret)
{
    process_table_remove(table, pid);
    AUTO_FREE struct process *process = calloc(1, sizeof(*process));
    TRY_ALLOC(process && map_put(&table->processes, pid, process));
    process->pid = pid;
    snprintf(process->name, sizeof(process->name), "%s", name);
    *ret = TAKE(process);
    return NULL;
}

/* In place of any earlier thread with that id. */
static struct error *add_thread(struct process_table *table, uint32_t pid, uint32_t tid, const char *name,
                                struct thread **ret)
{
    struct thread added = {.pid = pid};
    snprintf(added.name, sizeof(added.name), "%s", name);
    *ret = map_get(&table->threads, tid);
    if (!*ret) {
        AUTO_FREE struct thread *thread = malloc(sizeof(*thread));
        TRY_ALLOC(thread && map_put(&table->threads, tid, thread));
        *ret = TAKE(thread);
    }
    **ret = added;
    return NULL;
}

struct error *process_table_get(struct process_table *table, uint32_t pid, struct process **ret)
{
    *ret = process_table_find(table, pid);
    if (*ret)
        return NULL;
    char name[TASK_NAME_BYTES] = "[unknown]";
    bool alive = table->is_past || proc_read_name(pid, pid, name);
    TRY(add_process(table, pid, name, ret));
    (*ret)->exited_ns = !alive;
    return NULL;
}

struct error *process_table_get_thread(struct process_table *table, const struct process *process, uint32_t tid,
                                       struct thread **ret)
{
    *ret = map_get(&table->threads, tid);
    if (*ret && (*ret)->pid == process->pid)
        return NULL;
    char name[TASK_NAME_BYTES] = "[unknown]";
    bool is_first = tid == process->pid,
         alive = is_first ? !process->exited_ns : table->is_past || proc_read_name(process->pid, tid, name);
    TRY(add_thread(table, process->pid, tid, is_first ? process->name : name, ret));
    (*ret)->exited_ns = !alive;
    return NULL;
}

struct error *process_table_fork(struct process_table *table, struct process *parent, uint32_t parent_tid, uint32_t pid,
                                 uint32_t tid)
{
    struct thread *thread;
    TRY(process_table_get_thread(table, parent, parent_tid, &thread));
    struct thread forker = *thread;
    if (pid != parent->pid) {
        struct process *child;
        TRY(add_process(table, pid, forker.name, &child));
        child->parent_pid = parent->pid;
        child->space_known = parent->space_known;
        child->sampled = parent->sampled;
        TRY(address_space_copy(&child->space, &parent->space));
    }
    return add_thread(table, pid, tid, forker.name, &thread);
}

struct error *process_table_rename(struct process_table *table, struct process *process, uint32_t tid, const char *name)
{
    if (tid == process->pid)
        snprintf(process->name, sizeof(process->name), "%s", name);
    struct thread *thread;
    return add_thread(table, process->pid, tid, name, &thread);
}

void process_table_exit(struct process_table *table, struct process *process, uint32_t tid, uint64_t time_ns)
{
    struct thread *thread = map_get(&table->threads, tid);
    if (thread)
        thread->exited_ns = time_ns;
    process->exited_ns = time_ns;
}

#define FOUND_GONE_NS 1 /* before any real time */

struct sweep {
    const struct process_table *table;
    uint64_t before_ns;
};

static bool drop_thread(void *value, void *context)
{
    const struct sweep *sweep = context;
    struct thread *thread = value;
    struct process *process = sweep->table->is_past ? process_table_find(sweep->table, thread->pid) : NULL;
    if (process && !thread->exited_ns)
        process->exited_ns = 0;
    if (!thread->exited_ns || thread->exited_ns >= sweep->before_ns)
        return false;
    free(thread);
    return true;
}

/* Nothing says which exit is a process's last, so ask the kernel. One of the past lasts as long as its threads. */
static bool drop_process(void *value, void *context)
{
    const struct sweep *sweep = context;
    struct process *process = value;
    if (!process->exited_ns || process->exited_ns >= sweep->before_ns ||
        !(sweep->table->is_past || proc_has_exited(process->pid)))
        return false;
    /* The kernel answers for the present. With threads unaccounted for, its last events have yet to be read. */
    if (process->thread_count && !sweep->table->is_past && process->exited_ns != FOUND_GONE_NS) {
        process->exited_ns = FOUND_GONE_NS;
        return false;
    }
    process_destroy(process);
    return true;
}

void process_table_sweep(struct process_table *table, uint64_t before_ns)
{
    struct sweep sweep = {table, before_ns};
    map_remove_if(&table->threads, drop_thread, &sweep);
    map_remove_if(&table->processes, drop_process, &sweep);
}
