#include "record/admissions.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

/* The kernel announces an exec before the new program has its command line. */
#define LOADING_NS (50 * MILLISECOND_NS)

/* An exiting process is still sampled for a while. */
#define EXITING_NS SECOND_NS

enum verdict {
    UNDECIDED,
    WANTED,
    REFUSED,
    UNKNOWABLE, /* events were missed, and it has gone */
};

struct admission {
    uint32_t pid, parent_pid;
    uint64_t since_ns;  /* its fork or its last exec */
    uint64_t exited_ns; /* of its first thread, or 0 */
    uint64_t space_id;  /* of its last sample since then, or 0 */
    char *executable;   /* or NULL */
    enum verdict verdict;
    bool is_fork, was_wanted;
};

static void admission_destroy(struct admission *process)
{
    free(process->executable);
    free(process);
}

void admissions_deinit(struct admissions *admissions)
{
    MAP_EACH(entry, &admissions->processes)
        admission_destroy(entry->value);
    map_deinit(&admissions->processes);
}

static uint64_t elapsed_ns(const struct admissions *admissions, uint64_t time_ns)
{
    return time_ns - MIN(time_ns, admissions->start_ns);
}

/* The kernel may have set the bit for a later exec or fork. Then that event is still to come, and sets it again. */
static void set_followed(struct admissions *admissions, uint32_t pid, bool followed)
{
    uint32_t *word = &admissions->followed[pid % PID_LIMIT / 32], bit = 1U << pid % 32;
    if (followed)
        __atomic_fetch_or(word, bit, __ATOMIC_RELAXED);
    else
        admissions->has_refused |= __atomic_fetch_and(word, ~bit, __ATOMIC_RELAXED) & bit;
}

static struct error *find_or_add(struct admissions *admissions, uint32_t pid, uint64_t since_ns, struct admission **ret)
{
    *ret = map_get(&admissions->processes, pid);
    if (*ret)
        return NULL;
    AUTO_FREE struct admission *process = malloc(sizeof(*process));
    TRY_ALLOC(process && map_put(&admissions->processes, pid, process));
    *process = (struct admission){.pid = pid, .since_ns = since_ns};
    *ret = TAKE(process);
    return NULL;
}

static void retire(const struct admissions *admissions, struct admission *process, uint64_t time_ns)
{
    if (process->was_wanted)
        admissions->chooser.note_exit(admissions->chooser.context, process->pid, elapsed_ns(admissions, time_ns));
    admission_destroy(process);
}

static struct error *ask(const struct admissions *admissions, struct admission *process, uint64_t time_ns)
{
    struct candidate candidate = {.pid = process->pid,
                                  .parent_pid = process->parent_pid,
                                  .time_ns = elapsed_ns(admissions, time_ns),
                                  .executable = process->executable,
                                  .is_fork = process->is_fork};
    bool wanted = false;
    TRY(admissions->chooser.choose(admissions->chooser.context, &candidate, &wanted));
    process->verdict = wanted ? WANTED : REFUSED;
    process->was_wanted |= wanted;
    return NULL;
}

static struct error *decide(struct admissions *admissions, struct admission *process, uint64_t time_ns)
{
    TRY(ask(admissions, process, time_ns));
    set_followed(admissions, process->pid, process->verdict == WANTED);
    return NULL;
}

/* Its children may be gone before they are asked about, and are then known by this. */
static void read_executable(struct admission *process)
{
    char folder[PROC_PATH_BYTES], link[PROC_PATH_BYTES + sizeof("/exe")], path[PATH_MAX];
    if (!proc_folder(process->pid, folder))
        return;
    snprintf(link, sizeof(link), "%s/exe", folder);
    ssize_t length = readlink(link, path, sizeof(path));
    free(process->executable);
    process->executable = length > 0 ? strndup(path, (size_t)length) : NULL;
}

struct error *admissions_review(struct admissions *admissions, uint64_t now_ns)
{
    CLEANUP(id_list_deinit) struct id_list pids = {0};
    TRY(proc_list_processes(&pids));
    id_list_sort(&pids);
    VECTOR_EACH(pid, &pids.ids) {
        struct admission *process;
        TRY(find_or_add(admissions, *pid, now_ns, &process));
        if (!process->executable || admissions->missed_events)
            read_executable(process);
        process->is_fork &= process->verdict == UNDECIDED;
        TRY(decide(admissions, process, process->verdict == UNDECIDED ? process->since_ns : now_ns));
    }
    MAP_EACH(entry, &admissions->processes) {
        struct admission *process = entry->value;
        if (!process->exited_ns && !id_list_has(&pids, process->pid))
            process->exited_ns = now_ns;
    }
    admissions->missed_events = false;
    return NULL;
}

static struct error *note_fork(struct admissions *admissions, const struct event *event)
{
    struct admission *child = map_remove(&admissions->processes, event->pid);
    if (child)
        retire(admissions, child, child->exited_ns ? child->exited_ns : event->time_ns);
    TRY(find_or_add(admissions, event->pid, event->time_ns, &child));
    child->parent_pid = event->parent.pid;
    child->is_fork = true;
    const struct admission *parent = map_get(&admissions->processes, event->parent.pid);
    if (parent && parent->verdict != REFUSED)
        set_followed(admissions, event->pid, true);
    if (parent && parent->executable)
        TRY_ALLOC(child->executable = strdup(parent->executable));
    return NULL;
}

static struct error *note_exec(struct admissions *admissions, const struct event *event)
{
    struct admission *process;
    TRY(find_or_add(admissions, event->pid, event->time_ns, &process));
    free(process->executable);
    *process = (struct admission){.pid = event->pid,
                                  .parent_pid = process->parent_pid,
                                  .since_ns = event->time_ns,
                                  .was_wanted = process->was_wanted};
    set_followed(admissions, event->pid, true);
    return NULL;
}

/* A program's own code is mapped before its interpreter's. */
static struct error *note_mapping(const struct admissions *admissions, const struct event *event)
{
    struct admission *process = map_get(&admissions->processes, event->pid);
    if (process && !process->executable && !process->is_fork && process->verdict == UNDECIDED)
        TRY_ALLOC(process->executable = strdup(event->mapping.path));
    return NULL;
}

/*
 * The events that were missed may have been an exec, or the pid's passing to another process. Only a sample from the
 * same address space as the last rules that out. Otherwise it takes /proc to say whose the sample is.
 */
static void doubt_identity(struct admission *process, uint64_t space_id, uint64_t time_ns)
{
    if (process->verdict == UNKNOWABLE || (process->space_id && (!space_id || space_id == process->space_id)))
        return;
    AUTO_FREE char *earlier = TAKE(process->executable);
    read_executable(process);
    if (process->verdict != UNDECIDED)
        process->since_ns = MAX(process->since_ns, time_ns);
    process->is_fork &= earlier && process->executable && strcmp(earlier, process->executable) == 0;
    process->verdict = process->executable ? UNDECIDED : UNKNOWABLE;
}

static struct error *admit_sample(struct admissions *admissions, const struct event *event, bool *passes_ret)
{
    struct admission *process;
    uint64_t began_ns = event->kind == EVENT_WAIT ? event->wait.times.since_ns : event->time_ns;
    TRY(find_or_add(admissions, event->pid, began_ns, &process));
    if (admissions->missed_events)
        doubt_identity(process, event->sample.space_id, began_ns);
    process->space_id = event->sample.space_id ?: process->space_id;
    bool is_provisional = process->verdict == UNDECIDED && event->sample.outcome == WALK_IN_EXEC;
    if (process->verdict == UNDECIDED)
        TRY(ask(admissions, process, process->since_ns));
    *passes_ret = process->verdict == WANTED;
    if (is_provisional)
        process->verdict = UNDECIDED;
    else if (process->verdict == UNKNOWABLE)
        admissions->lost_samples++;
    else if (!*passes_ret)
        set_followed(admissions, process->pid, false);
    return NULL;
}

struct error *admissions_filter(struct admissions *admissions, const struct event *event, bool *passes_ret)
{
    *passes_ret = true;
    bool is_of_gap = event->kind == EVENT_GAP_BEGINS || event->kind == EVENT_GAP_ENDS;
    admissions->missed_events |= is_of_gap;
    if (is_of_gap || (int32_t)event->pid <= 0)
        return NULL; /* of no process, or one outside dwell's PID namespace */
    struct admission *process = map_get(&admissions->processes, event->pid);
    switch (event->kind) {
    case EVENT_SAMPLE:
    case EVENT_WAIT:
        return admit_sample(admissions, event, passes_ret);
    case EVENT_FORK:
        return event->pid == event->tid ? note_fork(admissions, event) : NULL;
    case EVENT_EXEC:
        return note_exec(admissions, event);
    case EVENT_MAPPING:
        return note_mapping(admissions, event);
    case EVENT_EXIT:
        if (process && (event->pid == event->tid || process->exited_ns))
            process->exited_ns = event->time_ns;
        return NULL;
    default:
        *passes_ret = !event_is_sample(event) || (process && process->was_wanted);
        return NULL;
    }
}

struct sweep {
    const struct admissions *admissions;
    uint64_t now_ns;
};

/* The first thread can exit before the others. One that was never wanted is simply found again by its next sample. */
static bool drop_if_gone(void *value, void *context)
{
    const struct sweep *sweep = context;
    struct admission *process = value;
    if (!process->exited_ns || process->exited_ns + EXITING_NS > sweep->now_ns ||
        (process->was_wanted && !proc_has_exited(process->pid)))
        return false;
    retire(sweep->admissions, process, process->exited_ns + EXITING_NS);
    return true;
}

struct error *admissions_sweep(struct admissions *admissions, uint64_t now_ns)
{
    if (admissions->missed_events)
        TRY(admissions_review(admissions, now_ns));
    map_remove_if(&admissions->processes, drop_if_gone, &(struct sweep){admissions, now_ns});
    MAP_EACH(entry, &admissions->processes) {
        struct admission *process = entry->value;
        if (process->verdict == UNDECIDED && !process->exited_ns && process->since_ns + LOADING_NS < now_ns)
            TRY(decide(admissions, process, process->since_ns));
    }
    return NULL;
}
