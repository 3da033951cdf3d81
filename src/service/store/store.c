/* The folder, the thread that writes, and the connections that queries borrow. */
#include "service/store/store.h"

#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/trust.h"
#include "service/store/adding.h"
#include "service/store/reading.h"
#include "service/store/upkeep.h"

#define DATABASE_NAME "dwell.db"
#define UPKEEP_INTERVAL_NS SECOND_NS

enum {
    MAX_BATCH = 64,
    MAX_IDLE_READERS = 4,
};

/* Lives on the stack of a thread that waits for it. Without a push, it asks for upkeep. */
struct job {
    struct addition *addition;
    struct job *next;
    sem_t done;
};

struct store {
    int folder_fd; /* which holds the lock */
    int file_fd;   /* closed after SQLite's, whose locks would go with it */
    char *path;
    struct engine *engine;
    struct writer writer; /* the thread's alone, while that runs */
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t mutex; /* for all that follows */
    pthread_cond_t wake;
    struct job *jobs, **jobs_end;
    bool is_closing;
    struct store_state state;
    struct database *idle_readers[MAX_IDLE_READERS];
    size_t idle_count;
};

static void publish_state(struct store *store)
{
    const struct writer *writer = &store->writer;
    pthread_mutex_lock(&store->mutex);
    store->state = (struct store_state){
        .series = writer->ledger.series,
        .stacks = writer->dictionary ? dictionary_size(writer->dictionary).stacks : store->state.stacks,
        .oldest_unix_ns = writer->ledger.oldest_unix_ns,
        .newest_unix_ns = writer->ledger.newest_unix_ns,
        .evicted_bytes = writer->ledger.evicted_bytes,
        .upkeep_failures = writer->failures,
    };
    pthread_mutex_unlock(&store->mutex);
}

/* Waits for jobs until `until_ns`. False once the store closes. */
static bool take_jobs(struct store *store, uint64_t until_ns, struct job *jobs[MAX_BATCH], size_t *count_ret)
{
    struct timespec until = {.tv_sec = (time_t)(until_ns / SECOND_NS), .tv_nsec = (long)(until_ns % SECOND_NS)};
    pthread_mutex_lock(&store->mutex);
    while (!store->jobs && !store->is_closing &&
           pthread_cond_clockwait(&store->wake, &store->mutex, CLOCK_MONOTONIC, &until) == 0)
        continue;
    for (*count_ret = 0; store->jobs && *count_ret < MAX_BATCH; store->jobs = store->jobs->next)
        jobs[(*count_ret)++] = store->jobs;
    if (!store->jobs)
        store->jobs_end = &store->jobs;
    bool goes_on = *count_ret || !store->is_closing;
    pthread_mutex_unlock(&store->mutex);
    return goes_on;
}

static void do_jobs(struct store *store, struct job **jobs, size_t count)
{
    struct addition *additions[MAX_BATCH];
    size_t addition_count = 0;
    for (size_t i = 0; i < count; i++) {
        struct addition *addition = jobs[i]->addition;
        if (addition->push)
            additions[addition_count++] = addition;
        for (bool idle = addition->push; !idle && !addition->error;)
            addition->error = upkeep_step(&store->writer, &idle);
    }
    if (addition_count)
        adding_commit(&store->writer, additions, addition_count);
    publish_state(store);
    for (size_t i = 0; i < count; i++)
        sem_post(&jobs[i]->done);
}

/* The pushes that arrive during one commit make up the next. */
static void *write_until_closed(void *context)
{
    struct store *store = context;
    struct job *jobs[MAX_BATCH];
    uint64_t upkeep_at_ns = 0;
    for (size_t count; take_jobs(store, upkeep_at_ns, jobs, &count);) {
        do_jobs(store, jobs, count);
        if (clock_now_ns(CLOCK_MONOTONIC) < upkeep_at_ns)
            continue;
        bool idle;
        CLEANUP(error_free_pointer) struct error *error = upkeep_step(&store->writer, &idle);
        store->writer.failures += error != NULL;
        upkeep_at_ns = error || idle ? clock_now_ns(CLOCK_MONOTONIC) + UPKEEP_INTERVAL_NS : 0;
        publish_state(store);
    }
    /* For the steady clock. Without it, data lives a minute longer at most. */
    error_free(writer_transact(&store->writer, NULL, NULL));
    return NULL;
}

/* The thread takes no signals, so a limit on the size of files is an error to it, and not SIGXFSZ. */
static struct error *start_thread(struct store *store)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int code = pthread_create(&store->thread, NULL, write_until_closed, store);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (code)
        return error_system(code, "starting the store's thread");
    pthread_setname_np(store->thread, "store");
    store->has_thread = true;
    return NULL;
}

/* A folder that is new must itself be on disk before anything in it is said to be. */
static struct error *make_folder(char *path)
{
    struct stat status;
    if (stat(path, &status) == 0)
        return NULL;
    char *slash = strrchr(path, '/');
    if (slash && slash != path) {
        *slash = '\0';
        TRY(make_folder(path));
        *slash = '/';
    }
    if (mkdir(path, 0700) < 0 && errno != EEXIST)
        return error_system(errno, "cannot make the folder %s", path);
    AUTO_CLOSE int folder = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    AUTO_CLOSE int parent = openat(folder, "..", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (parent >= 0)
        fsync(parent);
    return NULL;
}

static struct error *claim_folder(struct store *store, const char *folder)
{
    /* SQLite must not take a name that begins with "file:" for a URI. */
    if (asprintf(&store->path, "%s%s/" DATABASE_NAME, string_starts_with(folder, "file:") ? "./" : "", folder) < 0) {
        store->path = NULL;
        return error_no_memory();
    }
    struct trusted_path found;
    TRY(trusted_path_find(store->path, &found));
    AUTO_FREE char *copy = strdup(folder);
    TRY_ALLOC(copy);
    TRY(make_folder(copy));
    store->folder_fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (store->folder_fd < 0)
        return error_system(errno, "cannot open the folder %s", folder);
    if (flock(store->folder_fd, LOCK_EX | LOCK_NB) < 0)
        return errno == EWOULDBLOCK ? error_new("another dwell server is using %s", folder)
                                    : error_system(errno, "cannot lock %s", folder);
    /* SQLite would let all read the file, and gives the log the same mode. */
    store->file_fd = trusted_path_open(&found, O_RDWR | O_CREAT);
    if (store->file_fd < 0)
        return error_system(errno, "cannot open %s/" DATABASE_NAME, folder);
    return NULL;
}

struct error *store_open(const struct store_settings *settings, struct store **ret)
{
    if (settings->max_disk_bytes && settings->max_disk_bytes < STORE_MIN_DISK_BYTES)
        return error_new("the store needs at least %zu KiB of disk", STORE_MIN_DISK_BYTES / KIB);
    CLEANUP(store_close_pointer) struct store *store = calloc(1, sizeof(*store));
    TRY_ALLOC(store);
    *store = (struct store){.folder_fd = -1,
                            .file_fd = -1,
                            .mutex = PTHREAD_MUTEX_INITIALIZER,
                            .wake = PTHREAD_COND_INITIALIZER,
                            .jobs_end = &store->jobs};
    TRY(claim_folder(store, settings->folder));
    TRY(engine_create(budget_of(settings->max_disk_bytes).log_bytes, &store->engine));
    TRY(error_wrap(writer_init(&store->writer, settings, store->engine, store->path, store->file_fd), "%s",
                   store->path));
    publish_state(store);
    TRY(start_thread(store));
    *ret = TAKE(store);
    return NULL;
}

void store_close(struct store *store)
{
    if (store->has_thread) {
        pthread_mutex_lock(&store->mutex);
        store->is_closing = true;
        pthread_cond_signal(&store->wake);
        pthread_mutex_unlock(&store->mutex);
        pthread_join(store->thread, NULL);
    }
    while (store->idle_count)
        database_close(store->idle_readers[--store->idle_count]);
    writer_deinit(&store->writer);
    if (store->engine)
        engine_destroy(store->engine);
    close_descriptor(&store->file_fd);
    close_descriptor(&store->folder_fd);
    free(store->path);
    free(store);
}

static struct error *await_job(struct store *store, struct addition *addition)
{
    struct job job = {.addition = addition};
    sem_init(&job.done, false, 0);
    pthread_mutex_lock(&store->mutex);
    *store->jobs_end = &job;
    store->jobs_end = &job.next;
    pthread_mutex_unlock(&store->mutex);
    pthread_cond_signal(&store->wake);
    while (sem_wait(&job.done) < 0)
        continue;
    sem_destroy(&job.done);
    return addition->error; // NOLINT(clang-analyzer-core.StackAddressEscape): the thread has taken the job off the list
}

struct error *store_add(struct store *store, const struct store_push *push, bool *is_repeat_ret)
{
    CLEANUP(addition_deinit) struct addition addition = {.push = push};
    TRY(addition_prepare(&addition));
    TRY(push->entry_count ? await_job(store, &addition) : NULL);
    if (is_repeat_ret)
        *is_repeat_ret = addition.is_repeat;
    return NULL;
}

struct error *store_upkeep(struct store *store)
{
    return await_job(store, &(struct addition){0});
}

static struct error *borrow_reader(struct store *store, struct database **ret)
{
    pthread_mutex_lock(&store->mutex);
    *ret = store->idle_count ? store->idle_readers[--store->idle_count] : NULL;
    pthread_mutex_unlock(&store->mutex);
    return *ret ? NULL : database_open(store->engine, store->path, false, ret);
}

/* Passes on the query's error. */
static struct error *return_reader(struct store *store, struct database *reader, struct error *error)
{
    pthread_mutex_lock(&store->mutex);
    if (store->idle_count < MAX_IDLE_READERS)
        store->idle_readers[store->idle_count++] = TAKE(reader);
    pthread_mutex_unlock(&store->mutex);
    database_close_pointer(&reader);
    return error;
}

struct error *store_list(struct store *store, const struct store_query *query, uint64_t step_ns,
                         struct store_series_list *list)
{
    struct database *reader;
    TRY(borrow_reader(store, &reader));
    return return_reader(store, reader, reading_list(reader, query, step_ns, list));
}

struct error *store_merge(struct store *store, const struct store_query *query, const struct store_merging *merging,
                          struct profile **ret)
{
    struct database *reader;
    TRY(borrow_reader(store, &reader));
    return return_reader(store, reader, reading_merge(reader, query, merging, ret));
}

struct store_state store_state(struct store *store)
{
    pthread_mutex_lock(&store->mutex);
    struct store_state state = store->state;
    pthread_mutex_unlock(&store->mutex);
    static const char *const names[] = {DATABASE_NAME, DATABASE_NAME "-wal", DATABASE_NAME "-shm"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        struct stat status;
        if (fstatat(store->folder_fd, names[i], &status, 0) == 0)
            state.disk_bytes += (uint64_t)status.st_size;
    }
    return state;
}
