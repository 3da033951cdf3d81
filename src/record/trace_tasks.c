#include "record/trace_tasks.h"

#include <sched.h>

enum {
    MAX_KEPT_TASKS = 1 << 17
};

struct traced_task {
    uint32_t tid, pid;
    uint32_t losses; /* how many there had been when it was last heard of */
    char name[TASK_NAME_BYTES];
    bool has_changed, has_made_threads;
};

struct task_news {
    uint64_t time_ns;
    uint32_t maker, tid; /* the second is 0 if the event does not say */
    bool is_birth, is_thread;
    char name[TASK_NAME_BYTES];
};

void trace_tasks_deinit(struct trace_tasks *tasks)
{
    MAP_EACH(entry, &tasks->by_tid)
        free(entry->value);
    map_deinit(&tasks->by_tid);
    vector_deinit(&tasks->changed);
    vector_deinit(&tasks->news);
}

bool trace_tasks_learn_from(const struct tracepoint *point)
{
    return tracepoint_matches(point, "task:task_newtask") || tracepoint_matches(point, "task:task_rename");
}

static void copy_name(char into[TASK_NAME_BYTES], struct text name)
{
    size_t length = MIN(name.length, (size_t)TASK_NAME_BYTES - 1);
    memcpy(into, name.bytes, length);
    into[length] = 0;
}

struct error *trace_tasks_set(struct trace_tasks *tasks, uint32_t tid, uint32_t pid, struct text name)
{
    struct traced_task *task = map_get(&tasks->by_tid, tid);
    if (!task) {
        AUTO_FREE struct traced_task *added = calloc(1, sizeof(*added));
        TRY_ALLOC(added && map_put(&tasks->by_tid, tid, added));
        task = TAKE(added);
    }
    TRY_ALLOC(task->has_changed || VECTOR_PUSH(&tasks->changed, task));
    task->tid = tid;
    task->pid = pid;
    task->losses = tasks->losses;
    task->has_changed = true;
    copy_name(task->name, name);
    return NULL;
}

struct error *trace_tasks_find_process(struct trace_tasks *tasks, uint32_t tid, uint32_t *ret)
{
    const struct traced_task *task = map_get(&tasks->by_tid, tid);
    *ret = task ? task->pid : 0;
    if ((task && task->losses == tasks->losses) || !tid || !tasks->can_ask_proc)
        return NULL;
    char name[TASK_NAME_BYTES];
    copy_name(name, text_of(task ? task->name : ""));
    uint32_t pid = proc_process_of(tid);
    if (pid && proc_read_name(pid, tid, name))
        *ret = pid;
    return trace_tasks_set(tasks, tid, *ret, text_of(name));
}

struct error *trace_tasks_hear(struct trace_tasks *tasks, const struct trace_type *type, uint32_t tid, uint64_t time_ns,
                               struct text record)
{
    const struct trace_field *clone_flags = trace_type_field(type, "clone_flags");
    struct task_news news = {
        .time_ns = time_ns,
        .maker = tid,
        .tid = (uint32_t)trace_field_number(trace_type_field(type, "pid"), record),
        .is_birth = clone_flags,
        .is_thread = trace_field_number(clone_flags, record) & CLONE_THREAD,
    };
    copy_name(news.name, trace_field_text(trace_type_field(type, news.is_birth ? "comm" : "newcomm"), record));
    TRY_ALLOC(VECTOR_PUSH(&tasks->news, news));
    return NULL;
}

static struct error *apply_birth(struct trace_tasks *tasks, const struct task_news *news)
{
    struct traced_task *maker = map_get(&tasks->by_tid, news->maker);
    if (maker)
        maker->has_made_threads |= news->is_thread;
    uint32_t pid = !news->is_thread ? news->tid : maker ? maker->pid : 0;
    return trace_tasks_set(tasks, news->tid, pid, text_of(news->name));
}

/* Some kernels since 6.13 do not say which thread was renamed. One that makes threads may well be naming those. */
static struct error *apply_renaming(struct trace_tasks *tasks, const struct task_news *news)
{
    uint32_t tid = news->tid ? news->tid : news->maker;
    const struct traced_task *task = map_get(&tasks->by_tid, tid);
    uint32_t pid = task ? task->pid : 0;
    if (news->tid || (task && !task->has_made_threads))
        return trace_tasks_set(tasks, tid, pid, text_of(news->name));
    char name[TASK_NAME_BYTES];
    bool is_there = pid && tasks->can_ask_proc && proc_read_name(pid, tid, name);
    return is_there ? trace_tasks_set(tasks, tid, pid, text_of(name)) : NULL;
}

static int compare_news(const void *a, const void *b)
{
    return COMPARE(((const struct task_news *)a)->time_ns, ((const struct task_news *)b)->time_ns);
}

/* Most will have ended, and /proc is asked again about the others. */
static bool forget_unless_own(void *value, void *context)
{
    if (((struct traced_task *)value)->pid == ((struct trace_tasks *)context)->own_pid)
        return false;
    free(value);
    return true;
}

struct error *trace_tasks_pass_on(struct trace_tasks *tasks, uint64_t settled_ns, struct profile *profile)
{
    VECTOR_SORT(&tasks->news, compare_news);
    size_t kept = 0;
    VECTOR_EACH(news, &tasks->news) {
        if (news->time_ns >= settled_ns && news->maker != tasks->own_pid) /* whose process is known already */
            tasks->news.items[kept++] = *news;
        else
            TRY(news->is_birth ? apply_birth(tasks, news) : apply_renaming(tasks, news));
    }
    tasks->news.count = kept;

    VECTOR_EACH(task, &tasks->changed) {
        (*task)->has_changed = false;
        TRY(trace_name_task(profile, (*task)->tid, (*task)->pid, text_of(tasks->misses_news ? "" : (*task)->name)));
    }
    tasks->changed.count = 0;
    if (tasks->by_tid.count > MAX_KEPT_TASKS)
        map_remove_if(&tasks->by_tid, forget_unless_own, tasks);
    return NULL;
}
