#include "record/trace_source.h"

#include <pthread.h>

#include "collect/tracefs_ids.h"
#include "process/scheduler.h"

/* A CPU that does nothing but switch fills the largest in a tenth of a second. */
#define LARGEST_BUFFER_BYTES (8 * MIB)
#define SMALLEST_BUFFER_BYTES (2 * MIB)
#define ALL_BUFFERS_BYTES (256 * MIB)

#define FLUSH_BYTES (1 * MIB)

enum {
    MAX_THREAD_LISTINGS = 4
};

struct trace_source {
    struct trace_source_settings settings;
    int root_fd;
    struct tracefs_instance instance;
    struct tracefs_reader *reader;
    struct trace_choice choice;

    /* The journal's, once that has started. */
    struct trace_tasks tasks;
    struct trace_builder *builder;
    struct tracefs_pages pages;
    uint64_t settled_ns; /* of the last pages that have all been added */
    struct scheduler_history scheduler;

    pthread_mutex_t lock;
    struct trace_counts counts;
};

static uint32_t online_cpus(void)
{
    long count = sysconf(_SC_NPROCESSORS_ONLN);
    return (uint32_t)MAX(count, 1);
}

static size_t buffer_bytes(const struct trace_source_settings *settings)
{
    size_t share = ALL_BUFFERS_BYTES / online_cpus();
    return settings->cpu_buffer_bytes ? settings->cpu_buffer_bytes
                                      : MAX(MIN(share, LARGEST_BUFFER_BYTES), SMALLEST_BUFFER_BYTES);
}

/* Notes the threads of a process that are not yet known, and appends the ids that tracing has for them. */
static struct error *meet_process(struct trace_source *source, uint32_t pid, struct id_list *met)
{
    CLEANUP(id_list_deinit) struct id_list own = {0};
    CLEANUP(id_list_deinit) struct id_list traced = {0};
    TRY_ALLOC(VECTOR_PUSH(&own.ids, pid));
    error_free(proc_list_threads(pid, &own)); /* it may have ended */
    VECTOR_EACH(tid, &own.ids)
        TRY_ALLOC(VECTOR_PUSH(&traced.ids, *tid));
    TRY(tracefs_translate_ids(&source->instance, source->reader, traced.ids.items, traced.ids.count));
    for (size_t i = 0; i < traced.ids.count; i++) {
        uint32_t tid = traced.ids.items[i];
        if (!tid || map_get(&source->tasks.by_tid, tid))
            continue;
        char name[TASK_NAME_BYTES] = "";
        proc_read_name(pid, own.ids.items[i], name);
        TRY(trace_tasks_set(&source->tasks, tid, traced.ids.items[0], text_of(name)));
        TRY_ALLOC(VECTOR_PUSH(&met->ids, tid));
    }
    return NULL;
}

/* Those that end in the first moments would be gone by the time that their events are read. */
static struct error *meet_machine(struct trace_source *source)
{
    CLEANUP(id_list_deinit) struct id_list all = {0};
    CLEANUP(id_list_deinit) struct id_list met = {0};
    TRY(source->tasks.can_ask_proc ? proc_list_processes(&all) : NULL);
    VECTOR_EACH(pid, &all.ids)
        TRY(meet_process(source, *pid, &met));
    return NULL;
}

/* Until a thread is followed, those that it starts are not. But once any is, dwell can no longer translate ids. */
static struct error *follow_target(struct trace_source *source)
{
    const struct target *target = source->settings.target;
    for (int i = 0; i < (source->tasks.can_ask_proc ? MAX_THREAD_LISTINGS : 1); i++) {
        CLEANUP(id_list_deinit) struct id_list met = {0};
        TRY(target->is_command ? meet_process(source, source->settings.command_pid, &met) : NULL);
        VECTOR_EACH(pid, &target->pids.ids)
            TRY(meet_process(source, *pid, &met));
        if (!met.ids.count) /* to the kernel, an empty list means all */
            return i ? NULL : error_new("%s has exited", buffer_string(&target->description));
        TRY(tracefs_instance_follow(&source->instance, met.ids.items, met.ids.count));
    }
    return NULL;
}

static struct error *meet_tasks(struct trace_source *source)
{
    bool is_everything = source->settings.target->scope == SAMPLE_EVERYTHING;
    source->tasks.can_ask_proc = !proc_own_pid_namespace();
    if (!source->tasks.can_ask_proc)
        warnings_add(source->settings.notes,
                     "the trace will have the ids that threads have outside this PID namespace%s",
                     is_everything ? ", and will not say which process an older thread belongs to" : "");

    uint32_t own_pid = (uint32_t)getpid();
    TRY(tracefs_translate_ids(&source->instance, source->reader, &own_pid, 1));
    source->tasks.own_pid = own_pid;
    TRY(is_everything ? meet_machine(source) : follow_target(source));
    return is_everything ? trace_tasks_set(&source->tasks, own_pid, own_pid, text_of("dwell")) : NULL;
}

struct error *trace_source_create(const struct trace_source_settings *settings, struct trace_source **ret)
{
    CLEANUP(trace_source_destroy_pointer) struct trace_source *source = malloc(sizeof(*source));
    TRY_ALLOC(source);
    *source = (struct trace_source){
        .settings = *settings, .root_fd = -1, .instance = NO_TRACEFS_INSTANCE, .lock = PTHREAD_MUTEX_INITIALIZER};
    TRY(tracefs_open(&source->root_fd));
    size_t leftovers = tracefs_remove_leftovers(source->root_fd);
    if (leftovers)
        warnings_add(settings->notes, "removed %zu tracing instance%s that a killed dwell had left", leftovers,
                     leftovers == 1 ? "" : "s");
    TRY(tracefs_instance_init(&source->instance, source->root_fd, buffer_bytes(settings)));
    TRY(tracefs_reader_create(&source->instance, &source->reader));
    TRY(meet_tasks(source));
    TRY(trace_choice_make(&source->choice, settings->request, &source->instance, settings->notes));
    source->tasks.misses_news = source->choice.filters_tasks;
    struct trace_builder_settings builder = {
        .choice = &source->choice,
        .tasks = &source->tasks,
        .cpu_count = online_cpus(),
        .is_partial = source->choice.is_filtered || settings->target->scope != SAMPLE_EVERYTHING,
    };
    TRY(trace_builder_create(&builder, &source->builder));
    *ret = TAKE(source);
    return NULL;
}

void trace_source_destroy(struct trace_source *source)
{
    tracefs_reader_destroy_pointer(&source->reader);
    tracefs_instance_deinit(&source->instance);
    close_descriptor(&source->root_fd);
    trace_builder_destroy_pointer(&source->builder);
    trace_tasks_deinit(&source->tasks);
    trace_choice_deinit(&source->choice);
    buffer_deinit(&source->pages.bytes);
    buffer_deinit(&source->scheduler.words);
    free(source);
}

struct error *trace_source_start(struct trace_source *source)
{
    scheduler_history_note(&source->scheduler, scheduler_find(SCHED_EXT_FOLDER), 0);
    TRY(tracefs_instance_switch(&source->instance, true));
    return tracefs_reader_start(source->reader);
}

struct error *trace_source_stop(struct trace_source *source)
{
    TRY(tracefs_instance_switch(&source->instance, false));
    tracefs_reader_stop(source->reader);
    return NULL;
}

static struct error *conclude_batch(struct trace_source *source, struct profile *profile)
{
    TRY(trace_tasks_pass_on(&source->tasks, source->settled_ns, profile));
    scheduler_history_note(&source->scheduler, scheduler_find(SCHED_EXT_FOLDER),
                           trace_source_now_ns(source) - profile->trace->origin_ns);
    TRY_ALLOC(!source->scheduler.words.failed);
    pthread_mutex_lock(&source->lock);
    source->counts = trace_builder_counts(source->builder);
    pthread_mutex_unlock(&source->lock);
    return NULL;
}

static bool has_pages(const struct trace_source *source)
{
    return source->pages.next < source->pages.bytes.length;
}

static struct error *add_to_profile(void *context, struct profile *profile, uint64_t start_ns, bool is_last,
                                    struct source_state *ret)
{
    struct trace_source *source = context;
    TRY(trace_builder_begin(source->builder, profile, start_ns));
    if (!has_pages(source)) {
        TRY(tracefs_reader_take(source->reader, &source->pages));
        TRY(trace_builder_survey(source->builder, source->pages));
        TRY(trace_tasks_pass_on(&source->tasks, source->pages.settled_ns, profile));
    }
    struct tracefs_page page;
    while (profile->trace->records.length < FLUSH_BYTES && tracefs_pages_next(&source->pages, &page))
        TRY(trace_builder_add(source->builder, profile, &page));

    /* The last batch goes on until a reading of the buffers finds nothing. */
    ret->has_more = has_pages(source) || (is_last && source->pages.bytes.length);
    if (!has_pages(source))
        source->settled_ns = is_last && !ret->has_more ? UINT64_MAX : source->pages.settled_ns;
    ret->settled_ns = source->settled_ns - MIN(source->settled_ns, start_ns);
    TRY(ret->has_more ? NULL : conclude_batch(source, profile));
    return profile_intern_string(profile, buffer_text(&source->scheduler.words), &profile->trace->scheduler);
}

struct journal_source trace_source_for_journal(struct trace_source *source)
{
    return (struct journal_source){add_to_profile, source};
}

uint64_t trace_source_now_ns(const struct trace_source *source)
{
    return tracefs_reader_now_ns(source->reader);
}

struct trace_counts trace_source_counts(struct trace_source *source)
{
    pthread_mutex_lock(&source->lock);
    struct trace_counts counts = source->counts;
    pthread_mutex_unlock(&source->lock);
    return counts;
}

const char *trace_source_scheduler_changes(const struct trace_source *source)
{
    return source->scheduler.changes ? buffer_string(&source->scheduler.words) : NULL;
}
