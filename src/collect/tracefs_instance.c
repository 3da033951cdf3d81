#include "collect/tracefs_instance.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/clock.h"

#define NAME_FORMAT "dwell-%d-at-%" PRIu64
#define NAME_GLOB "dwell-+([0-9])-at-+([0-9])"
#define COMPLAINT_PREFIX "parse_error: "

enum {
    CREATION_TRIES = 8
};

/*
 * The kernel refuses to remove an instance while any of its files is open, and each owner keeps one open. So there is
 * no need to ask whether the pid in a name is alive, which reuse and PID namespaces would make a guess.
 */
size_t tracefs_remove_leftovers(int root_fd)
{
    struct dirent **entries;
    int count = scandirat(root_fd, "instances", &entries, NULL, NULL);
    if (count < 0)
        return 0;
    AUTO_CLOSE int folder = openat(root_fd, "instances", O_PATH | O_DIRECTORY | O_CLOEXEC);
    size_t removed = 0;
    for (int i = 0; i < count; i++) {
        const char *name = entries[i]->d_name;
        removed += fnmatch(NAME_GLOB, name, FNM_EXTMATCH) == 0 && unlinkat(folder, name, AT_REMOVEDIR) == 0;
        free(entries[i]);
    }
    free(entries);
    return removed;
}

/* Returns 0 or an errno value. */
static int create_and_hold(struct tracefs_instance *instance)
{
    char path[sizeof(instance->path)], held[sizeof(path) + sizeof("/free_buffer")];
    snprintf(path, sizeof(path), "instances/" NAME_FORMAT, getpid(), clock_now_ns(CLOCK_MONOTONIC));
    if (mkdirat(instance->root_fd, path, 0700))
        return errno;
    memcpy(instance->path, path, sizeof(path));
    snprintf(held, sizeof(held), "%s/free_buffer", path);
    instance->hold_fd = openat(instance->root_fd, held, O_WRONLY | O_CLOEXEC);
    if (instance->hold_fd >= 0)
        instance->fd = openat(instance->root_fd, path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    return instance->fd < 0 ? errno : 0;
}

static struct error *create(struct tracefs_instance *instance)
{
    /* Until it is held, another dwell may take it for a leftover. */
    int code = ENOENT;
    for (int i = 0; i < CREATION_TRIES && (code == ENOENT || code == ENODEV) && instance->hold_fd < 0; i++)
        code = create_and_hold(instance);
    if (code == EACCES || code == EPERM || code == EROFS)
        return error_system(code, "cannot create a tracing instance, which takes root (run dwell with sudo) and a "
                                  "tracefs that is not read-only");
    return code ? error_system(code, "cannot create a tracing instance") : NULL;
}

/*
 * An instance starts with the top level's options, whatever they are. record-cmd and record-tgid stay as they come,
 * since a change to either applies to the events of all instances.
 */
static struct error *set_options(const struct tracefs_instance *instance)
{
    static const char *const options[] = {
        "disable_on_free", /* when the held file closes, even by SIGKILL, tracing stops and the buffers are freed */
        "overwrite",       /* only then does a page say that events were lost before it */
        "event-fork",
        "markers",
    };
    for (size_t i = 0; i < ARRAY_SIZE(options); i++)
        TRY(error_wrap(tracefs_write(instance->fd, "trace_options", options[i]), "%s", options[i]));

    /* Some kernels lack these. */
    error_free(tracefs_write(instance->fd, "trace_options", "nostacktrace"));
    error_free(tracefs_write(instance->fd, "trace_options", "nouserstacktrace"));
    error_free(tracefs_write(instance->fd, "buffer_percent", "25")); /* how full a buffer is when its reader wakes */
    return NULL;
}

struct error *tracefs_instance_init(struct tracefs_instance *instance, int root_fd, size_t cpu_buffer_bytes)
{
    *instance = NO_TRACEFS_INSTANCE;
    instance->root_fd = root_fd;
    TRY(create(instance));
    TRY(tracefs_instance_switch(instance, false));
    TRY(set_options(instance));
    TRY(tracefs_write(instance->fd, "trace_clock", "mono"));
    char kib[24];
    snprintf(kib, sizeof(kib), "%zu", cpu_buffer_bytes / KIB);
    return error_wrap(tracefs_write(instance->fd, "buffer_size_kb", kib), "cannot have %s KiB for each CPU", kib);
}

void tracefs_instance_deinit(struct tracefs_instance *instance)
{
    close_descriptor(&instance->fd);
    close_descriptor(&instance->hold_fd);
    if (*instance->path)
        unlinkat(instance->root_fd, instance->path,
                 AT_REMOVEDIR); /* if someone is looking into it, the next run will */
    *instance = NO_TRACEFS_INSTANCE;
}

struct error *tracefs_instance_switch(const struct tracefs_instance *instance, bool on)
{
    return tracefs_write(instance->fd, "tracing_on", on ? "1" : "0");
}

struct error *tracefs_instance_enable(const struct tracefs_instance *instance, const struct tracepoint *point, bool on)
{
    return tracefs_write(instance->fd, tracepoint_path(point, "enable").text, on ? "1" : "0");
}

struct error *tracefs_instance_filter(const struct tracefs_instance *instance, const struct tracepoint *point,
                                      const char *filter)
{
    struct tracepoint_path path = tracepoint_path(point, "filter");
    CLEANUP(error_free_pointer) struct error *error = tracefs_write(instance->fd, path.text, filter ? filter : "0");
    if (!error)
        return NULL;

    /* The file now has the filter, a caret below it, and the complaint. */
    CLEANUP(buffer_deinit) struct buffer contents = {0};
    TRY(tracefs_read(instance->fd, path.text, &contents));
    const char *complaint = strstr(buffer_string(&contents), "\n" COMPLAINT_PREFIX);
    if (!complaint)
        return TAKE(error);
    complaint += strlen("\n" COMPLAINT_PREFIX);
    return error_new("%.*s", (int)strcspn(complaint, "\n"), complaint);
}

struct error *tracefs_instance_follow(const struct tracefs_instance *instance, const uint32_t *tids, size_t count)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (size_t i = 0; i < count; i++)
        buffer_printf(&text, "%u ", tids[i]);
    TRY_ALLOC(!text.failed);
    return tracefs_write(instance->fd, "set_event_pid", buffer_string(&text));
}
