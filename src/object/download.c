#include "object/download.h"

#include <elfutils/debuginfod.h>
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "object/debug_file.h"

#define WATCH_INTERVAL_NS (100 * MILLISECOND_NS)

static const char *nonempty_variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

bool download_has_servers(void)
{
    const char *urls = getenv(DEBUGINFOD_URLS_ENV_VAR);
    return urls && urls[strspn(urls, " ")];
}

static char *joined(const char *folder, const char *name)
{
    char *path;
    return asprintf(&path, "%s/%s", folder, name) < 0 ? NULL : path;
}

char *download_cache_path(void)
{
    const char *chosen = nonempty_variable(DEBUGINFOD_CACHE_PATH_ENV_VAR), *xdg = nonempty_variable("XDG_CACHE_HOME");
    if (chosen)
        return strdup(chosen);
    const char *home = getenv("HOME");
    home = home ? home : "";
    AUTO_FREE char *old_place = joined(home, ".debuginfod_client_cache");
    if (!old_place || access(old_place, F_OK) == 0)
        return TAKE(old_place);
    return xdg ? joined(xdg, "debuginfod_client") : joined(home, ".cache/debuginfod_client");
}

void downloader_deinit(struct downloader *downloader)
{
    download_worker_stop(&downloader->worker);
    error_free(TAKE(downloader->first_failure));
    free(TAKE(downloader->abandoned));
}

static void note_failure(struct downloader *downloader, struct error *error)
{
    if (downloader->failed_count++)
        error_free(error);
    else
        downloader->first_failure = error;
}

/* Takes one message, if there is one in time. A worker that has died counts as having said so. */
static bool receive(const struct download_worker *worker, uint64_t wait_ns, struct download_reply *reply)
{
    struct pollfd waiting = {worker->socket_fd, POLLIN};
    if (ppoll(&waiting, 1, &(struct timespec){.tv_nsec = (long)wait_ns}, NULL) <= 0)
        return false;
    if (recv(worker->socket_fd, reply, sizeof(*reply), 0) != sizeof(*reply))
        *reply = (struct download_reply){DOWNLOAD_BROKEN, .text = "libdebuginfod ended without an answer"};
    reply->text[sizeof(reply->text) - 1] = '\0';
    return true;
}

/* False if the wait was given up. */
static bool await_result(struct downloader *downloader, const char *label, struct download_reply *reply)
{
    struct download_budget *budget = downloader->budget;
    uint64_t last_ns = clock_now_ns(CLOCK_MONOTONIC);
    *reply = (struct download_reply){DOWNLOAD_RUNNING};
    while (reply->state == DOWNLOAD_RUNNING) {
        struct download_progress progress = {label, reply->received_bytes, reply->total_bytes};
        if (budget->spent_ns >= budget->limit_ns || !downloader->watch(downloader->context, &progress))
            return false;
        receive(&downloader->worker, MIN(budget->limit_ns - budget->spent_ns, WATCH_INTERVAL_NS), reply);
        uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
        budget->spent_ns += now_ns - last_ns;
        last_ns = now_ns;
    }
    return true;
}

static struct error *send_request(struct download_worker *worker, const struct download_request *request)
{
    if (!worker->pid) {
        AUTO_FREE char *cache = download_cache_path();
        TRY_ALLOC(cache);
        TRY(download_worker_start(worker, cache));
    }
    /* If the worker has ended, the reply says why. */
    (void)send(worker->socket_fd, request, sizeof(*request), MSG_NOSIGNAL);
    return NULL;
}

static void give_up(struct downloader *downloader)
{
    downloader->budget->given_up = true;
    download_worker_stop(&downloader->worker);
}

/* The file's name in the cache, for the caller to free, or NULL. */
static char *fetch(struct downloader *downloader, enum download_kind kind, const char *build_id, const char *path,
                   const char *label)
{
    struct download_request request = {kind};
    if (downloader->budget->given_up ||
        (size_t)snprintf(request.build_id, sizeof(request.build_id), "%s", build_id) >= sizeof(request.build_id) ||
        (size_t)snprintf(request.path, sizeof(request.path), "%s", path) >= sizeof(request.path))
        return NULL;
    struct download_reply reply;
    struct error *error = send_request(&downloader->worker, &request);
    if (error) {
        note_failure(downloader, error);
        give_up(downloader);
    } else if (!await_result(downloader, label, &reply)) {
        downloader->abandoned = strdup(label);
        give_up(downloader);
    } else if (reply.state == DOWNLOAD_BROKEN) {
        note_failure(downloader, error_new("%s", reply.text));
        give_up(downloader);
    } else if (reply.state == DOWNLOAD_FAILED) {
        note_failure(downloader, error_new("%s: %s", label, reply.text));
    } else if (reply.state == DOWNLOAD_DONE) {
        downloader->fetched_count++;
        return strdup(reply.text);
    }
    return NULL;
}

struct elf_file *download_elf(struct downloader *downloader, enum download_kind kind, const char *build_id,
                              const char *label)
{
    if (!downloader || !debug_is_build_id(build_id))
        return NULL;
    AUTO_FREE char *cache = download_cache_path();
    struct elf_file *file =
        cache ? debug_file_find_cached(cache, build_id, kind == DOWNLOAD_EXECUTABLE ? "executable" : "debuginfo")
              : NULL;
    if (file)
        return file;
    AUTO_FREE char *path = fetch(downloader, kind, build_id, "", label);
    return path ? debug_file_open_matching(path, build_id) : NULL;
}

char *download_source(struct downloader *downloader, const char *build_id, const char *path)
{
    if (!downloader || !debug_is_build_id(build_id) || path[0] != '/')
        return NULL;
    return fetch(downloader, DOWNLOAD_SOURCE, build_id, path, path_base_name(path));
}
