/*
 * The child process in which libdebuginfod runs. The library's own ways to stop (in elfutils 0.188) do not serve: its
 * callback comes once a second while a server is silent and never during a file:// copy, a download that the callback
 * cancels is cached as "no such file", and its size limit believes Content-Length. A process can be ended at once,
 * be given a limit on file size, and change its user. It also keeps libcurl out of dwell.
 */
#pragma once

#include <limits.h>

#include "base/error.h"

enum download_kind {
    DOWNLOAD_DEBUG_FILE,
    DOWNLOAD_EXECUTABLE,
    DOWNLOAD_SOURCE
};

struct download_request {
    enum download_kind kind;
    char build_id[129];
    char path[PATH_MAX]; /* of a source file */
};

enum download_state {
    DOWNLOAD_RUNNING, /* another reply follows */
    DOWNLOAD_DONE,    /* the text is the file's name in the cache */
    DOWNLOAD_ABSENT,
    DOWNLOAD_FAILED, /* the text says why */
    DOWNLOAD_BROKEN, /* likewise, and no other request will do better */
};

struct download_reply {
    enum download_state state;
    uint64_t received_bytes, total_bytes;
    char text[PATH_MAX];
};

/* Zeroed, it is not running. */
struct download_worker {
    pid_t pid;
    int socket_fd; /* takes one request at a time, and gives its replies, each as a packet */
};

MUST_CHECK struct error *download_worker_start(struct download_worker *worker, const char *cache_path);

/* The worker removes a file that it has not finished. It does so too if dwell dies. */
void download_worker_stop(struct download_worker *worker);
