/* The names and processes of the threads in a trace. */
#include <sched.h>

#include "base/hash.h"
#include "profile/trace_private.h"

enum {
    MAX_NAMINGS = 2
};

/* The fields in which events name a thread. */
static const struct {
    const char *tid, *name;
    bool is_inherited; /* the thread is new, and will most likely take another name */
} naming_fields[] = {
    {"prev_pid", "prev_comm", false},     {"next_pid", "next_comm", false},  {"pid", "comm", false},
    {"parent_pid", "parent_comm", false}, {"child_pid", "child_comm", true}, {"pid", "newcomm", false},
};

struct naming {
    const struct trace_field *tid, *name;
    bool is_inherited;
};

/* What the events of one type tell. */
struct lessons {
    struct naming namings[MAX_NAMINGS];
    size_t count;
    const struct trace_field *clone_flags; /* with the first naming's thread, which is new */
};

static uint32_t *find_last_row(const struct trace *trace, uint32_t tid)
{
    const struct trace_indexes *indexes = trace->indexes;
    uint32_t row;
    for (struct index_probe probe = index_probe(&indexes->tasks, hash_pair(tid, 0));
         index_next(&indexes->tasks, &probe, &row);) {
        if (trace->tasks.items[indexes->last_rows.items[row]].tid == tid)
            return &indexes->last_rows.items[row];
    }
    return NULL;
}

const struct trace_task *trace_find_task(const struct trace *trace, uint32_t tid)
{
    const uint32_t *row = find_last_row(trace, tid);
    return row ? &trace->tasks.items[*row] : NULL;
}

static struct error *index_task(struct trace *trace, uint32_t row)
{
    struct trace_indexes *indexes = trace->indexes;
    TRY_ALLOC(VECTOR_PUSH(&indexes->last_rows, row));
    TRY_ALLOC(index_add(&indexes->tasks, hash_pair(trace->tasks.items[row].tid, 0), indexes->last_rows.count - 1));
    return NULL;
}

struct error *trace_update_task(struct trace *trace, struct trace_task task)
{
    uint32_t *last_row = find_last_row(trace, task.tid);
    struct trace_task known = last_row ? trace->tasks.items[*last_row] : (struct trace_task){0};
    task.pid = task.pid ? task.pid : known.pid;
    task.name = task.name ? task.name : known.name;
    if (task.pid == known.pid && task.name == known.name)
        return NULL;
    /* A change is another row, so that a writer need only look at the new ones. */
    uint32_t row = (uint32_t)trace->tasks.count;
    TRY_ALLOC(row < INT32_MAX && VECTOR_PUSH(&trace->tasks, task));
    if (!last_row)
        return index_task(trace, row);
    *last_row = row;
    return NULL;
}

struct error *trace_name_task(struct profile *profile, uint32_t tid, uint32_t pid, struct text name)
{
    struct trace_task task = {.tid = tid, .pid = pid};
    const struct trace_task *known = trace_find_task(profile->trace, tid);
    bool is_new_name = name.length && !(known && text_equal(name, profile->strings.items[known->name]));
    if (is_new_name)
        TRY(profile_intern_string(profile, name, &task.name));
    return is_new_name || pid ? trace_update_task(profile->trace, task) : NULL;
}

static struct lessons lessons_of(const struct trace_type *type)
{
    struct lessons lessons = {0};
    bool is_birth = strcmp(type->name, "task_newtask") == 0;
    /* Elsewhere, a field called "pid" need not be of the thread that one called "comm" names. */
    if (!string_starts_with(type->name, "sched_") && !string_starts_with(type->name, "task_"))
        return lessons;
    for (size_t i = 0; i < ARRAY_SIZE(naming_fields) && lessons.count < MAX_NAMINGS; i++) {
        struct naming naming = {
            .tid = trace_type_field(type, naming_fields[i].tid),
            .name = trace_type_field(type, naming_fields[i].name),
            .is_inherited = naming_fields[i].is_inherited || is_birth || strcmp(type->name, "sched_wakeup_new") == 0,
        };
        if (naming.tid && naming.name)
            lessons.namings[lessons.count++] = naming;
    }
    lessons.clone_flags = is_birth ? trace_type_field(type, "clone_flags") : NULL;
    return lessons;
}

static struct error *learn(struct profile *profile, const struct lessons *lessons, const struct trace_event *event)
{
    const struct trace *trace = profile->trace;
    struct text record = trace_record(trace, event);
    for (const struct naming *naming = lessons->namings; naming < lessons->namings + lessons->count; naming++) {
        uint32_t tid = (uint32_t)trace_field_number(naming->tid, record), pid = 0;
        struct text name = trace_field_text(naming->name, record);
        const struct trace_task *known = naming->is_inherited ? trace_find_task(trace, tid) : NULL;
        if (known && known->name)
            name.length = 0;
        if (lessons->clone_flags) {
            const struct trace_task *parent = trace_find_task(trace, event->tid);
            bool is_thread = trace_field_number(lessons->clone_flags, record) & CLONE_THREAD;
            pid = !is_thread ? tid : parent ? parent->pid : 0;
        }
        if (tid)
            TRY(trace_name_task(profile, tid, pid, name));
    }
    return NULL;
}

/* Only what is not known yet, since a thread's last sample can be from before an exec. */
static struct error *learn_from_samples(struct profile *profile)
{
    for (size_t row = profile->threads.count; row-- > 0;) {
        const struct profile_thread *thread = &profile->threads.items[row];
        const struct trace_task *known = trace_find_task(profile->trace, thread->tid);
        struct trace_task task = {
            .tid = thread->tid,
            .pid = known && known->pid ? 0 : thread->pid,
            .name = known && known->name ? 0 : thread->thread_name,
        };
        TRY(task.tid ? trace_update_task(profile->trace, task) : NULL);
    }
    return NULL;
}

/*
 * The last event that names a process may be from before its exec, so the name that was stored for it holds, unless
 * that is cut short, as in some text. Not so for other threads: some kernels do not tell a recorder of their renaming.
 */
static struct error *restore_process_names(struct profile *profile, size_t stored_count)
{
    struct trace *trace = profile->trace;
    for (size_t row = 0; row < stored_count; row++) {
        struct trace_task stored = trace->tasks.items[row];
        const char *learned = profile_string(profile, trace_find_task(trace, stored.tid)->name);
        if (stored.tid == stored.pid && !string_starts_with(learned, profile_string(profile, stored.name)))
            TRY(trace_update_task(trace, (struct trace_task){.tid = stored.tid, .name = stored.name}));
    }
    return NULL;
}

static int compare_tasks(const void *a, const void *b)
{
    return COMPARE(((const struct trace_task *)a)->tid, ((const struct trace_task *)b)->tid);
}

static struct error *keep_last_rows(struct trace *trace)
{
    struct trace_indexes *indexes = trace->indexes;
    /* No task's last row comes before its place in this list, so none is overwritten before it has been moved. */
    trace->tasks.count = 0;
    VECTOR_EACH(row, &indexes->last_rows)
        trace->tasks.items[trace->tasks.count++] = trace->tasks.items[*row];
    VECTOR_SORT(&trace->tasks, compare_tasks);
    index_deinit(&indexes->tasks);
    indexes->last_rows.count = 0;
    for (uint32_t row = 0; row < trace->tasks.count; row++)
        TRY(index_task(trace, row));
    return NULL;
}

struct error *trace_finish_tasks(struct profile *profile)
{
    struct trace *trace = profile->trace;
    TRY(keep_last_rows(trace));
    size_t stored_count = trace->gaps.count ? 0 : trace->tasks.count; /* a renaming may have been lost */
    TRY(learn_from_samples(profile));
    AUTO_FREE struct lessons *lessons = calloc(trace->types.count + 1, sizeof(*lessons));
    TRY_ALLOC(lessons);
    for (size_t i = 0; i < trace->types.count; i++)
        lessons[i] = lessons_of(&trace->types.items[i]);
    VECTOR_EACH(event, &trace->events) {
        if (lessons[event->type].count)
            TRY(learn(profile, &lessons[event->type], event));
    }
    TRY(restore_process_names(profile, stored_count));
    TRY(trace_name_task(profile, 0, 0, text_of("<idle>")));
    return keep_last_rows(trace);
}
