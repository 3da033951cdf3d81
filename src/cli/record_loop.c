#include "cli/record_loop.h"

#include <errno.h>
#include <inttypes.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "cli/command.h"
#include "record/file_pattern.h"
#include "record/output_file.h"

struct period_file {
    struct period_file *next; /* in a queue */
    struct buffer name;
    struct output_file output;
    bool exports;
    struct stat written; /* as dwell left it */
};

struct queue {
    struct period_file *first, *last;
    uint64_t count;
};

struct loop_output {
    struct loop_output_settings settings;
    struct buffer pattern;
    struct file_pattern_values next; /* the journal's */

    pthread_t thread;
    bool has_thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct queue closed; /* this and the next are under the lock */
    bool ending;

    /* The thread's. */
    struct queue kept; /* without a limit, only the last */
    uint64_t written, failed;
};

static void file_destroy(struct period_file *file)
{
    output_file_deinit(&file->output);
    buffer_deinit(&file->name);
    free(file);
}
DEFINE_CLEANUP(struct period_file, file_destroy)

static void push(struct queue *queue, struct period_file *file)
{
    file->next = NULL;
    *(queue->count++ ? &queue->last->next : &queue->first) = file;
    queue->last = file;
}

static struct period_file *pop(struct queue *queue)
{
    struct period_file *file = queue->first;
    queue->first = file->next;
    queue->count--;
    return file;
}

static struct error *check_is_file(const char *path)
{
    bool is_stream = strcmp(path, "-") == 0 || output_file_is_stream(path);
    return is_stream ? error_new("a loop writes files, and %s is not one", path) : NULL;
}

static struct error *file_create(const struct loop_output *output, struct period_file **ret)
{
    CLEANUP(file_destroy_pointer) struct period_file *file = calloc(1, sizeof(*file));
    TRY_ALLOC(file);
    file->output.fd = -1;
    file_pattern_expand(&file->name, buffer_string(&output->pattern), output->next);
    TRY_ALLOC(!file->name.failed);
    TRY(check_is_file(buffer_string(&file->name)));
    TRY(output_file_init(&file->output, buffer_string(&file->name)));
    file->exports = export_is_wanted(&output->settings.export, file->output.path);
    *ret = TAKE(file);
    return NULL;
}

static struct error *open_file(void *context, uint64_t start_unix_ns, void **file_ret, int *fd_ret,
                               const char **path_ret)
{
    struct loop_output *output = context;
    CLEANUP(file_destroy_pointer) struct period_file *file = NULL;
    output->next.unix_ns = start_unix_ns;
    TRY(file_create(output, &file));
    /* With %n{M} the files take turns at their names, and no copy of the one before is wanted. */
    file->output.replaces = file_pattern_has_wrapped(buffer_string(&output->pattern), output->next.number++);
    TRY(file->exports ? NULL : output_file_put_in_place(&file->output));
    *fd_ret = file->output.fd;
    *path_ret = file->output.path;
    *file_ret = TAKE(file);
    return NULL;
}

static void close_file(void *context, void *closed)
{
    struct loop_output *output = context;
    struct period_file *file = closed;
    fstat(file->output.fd, &file->written);
    close(take_descriptor(&file->output.fd));
    pthread_mutex_lock(&output->lock);
    push(&output->closed, file);
    pthread_cond_signal(&output->changed);
    pthread_mutex_unlock(&output->lock);
}

/* Someone else's file may have taken the name, and even the inode. */
static void remove_if_ours(const struct period_file *file)
{
    struct stat now;
    const struct stat *then = &file->written;
    if (lstat(file->output.path, &now) != 0 || now.st_dev != then->st_dev || now.st_ino != then->st_ino ||
        now.st_size != then->st_size || memcmp(&now.st_mtim, &then->st_mtim, sizeof(now.st_mtim)) != 0)
        return;
    if (unlink(file->output.path) != 0)
        command_fail(error_system(errno, "--keep: cannot remove %s", file->output.path));
}

static void deliver(struct loop_output *output, struct period_file *file)
{
    if (file->exports) {
        bool exported = export_recording(&file->output, &output->settings.export);
        temporary_file_deinit(&file->output.temporary);
        malloc_trim(0);
        if (!exported) {
            output->failed++;
            file_destroy(file);
            return;
        }
        lstat(file->output.path, &file->written);
    }
    output->written++;
    push(&output->kept, file);
    if (output->kept.count <= MAX(output->settings.keep, 1))
        return;
    CLEANUP(file_destroy_pointer) struct period_file *oldest = pop(&output->kept);
    if (output->settings.keep)
        remove_if_ours(oldest);
}

static void *run(void *context)
{
    struct loop_output *output = context;
    pthread_setname_np(pthread_self(), "dwell export");
    pthread_mutex_lock(&output->lock);
    while (output->closed.count || !output->ending) {
        if (!output->closed.count) {
            pthread_cond_wait(&output->changed, &output->lock);
            continue;
        }
        struct period_file *file = pop(&output->closed);
        pthread_mutex_unlock(&output->lock);
        deliver(output, file);
        pthread_mutex_lock(&output->lock);
    }
    pthread_mutex_unlock(&output->lock);
    return NULL;
}

static struct error *choose_pattern(struct loop_output *output)
{
    const char *pattern = output->settings.pattern;
    TRY(check_is_file(pattern));
    if (file_pattern_tells_apart(pattern, output->settings.period_ns)) {
        buffer_printf(&output->pattern, "%s", pattern);
    } else {
        file_pattern_add_number(&output->pattern, pattern);
        command_note("the periods would share a name in %s, so they go to %s", pattern,
                     buffer_string(&output->pattern));
    }
    TRY_ALLOC(!output->pattern.failed);
    return NULL;
}

struct error *loop_output_create(const struct loop_output_settings *settings, uint32_t pid, struct loop_output **ret)
{
    CLEANUP(loop_output_destroy_pointer) struct loop_output *output = malloc(sizeof(*output));
    TRY_ALLOC(output);
    *output = (struct loop_output){.settings = *settings,
                                   .next = {.unix_ns = clock_now_ns(CLOCK_REALTIME), .pid = pid},
                                   .lock = PTHREAD_MUTEX_INITIALIZER,
                                   .changed = PTHREAD_COND_INITIALIZER};
    TRY(choose_pattern(output));
    CLEANUP(file_destroy_pointer) struct period_file *trial = NULL;
    TRY(file_create(output, &trial));
    int code = pthread_create(&output->thread, NULL, run, output);
    if (code)
        return error_system(code, "cannot start a thread");
    output->has_thread = true;
    *ret = TAKE(output);
    return NULL;
}

void loop_output_destroy(struct loop_output *output)
{
    loop_output_finish(output);
    while (output->kept.count)
        file_destroy(pop(&output->kept));
    buffer_deinit(&output->pattern);
    free(output);
}

struct period_files loop_output_files(struct loop_output *output)
{
    return (struct period_files){open_file, close_file, output};
}

bool loop_output_finish(struct loop_output *output)
{
    if (output->has_thread) {
        pthread_mutex_lock(&output->lock);
        output->ending = true;
        pthread_cond_signal(&output->changed);
        pthread_mutex_unlock(&output->lock);
        pthread_join(output->thread, NULL);
        output->has_thread = false;
        if (output->failed)
            command_note("%" PRIu64 " of the periods could not be exported; their recordings are kept", output->failed);
    }
    return !output->failed;
}

void loop_output_print(const struct loop_output *output)
{
    const char *last = output->kept.count ? output->kept.last->output.path : "";
    if (output->written == 1)
        command_note("wrote %s", last);
    else if (output->settings.keep && output->written > output->settings.keep)
        command_note("wrote %" PRIu64 " files and kept %" PRIu64 ", up to %s", output->written, output->settings.keep,
                     last);
    else
        command_note("wrote %" PRIu64 " files, up to %s; `dwell report` takes any of them, or several", output->written,
                     last);
}
