#include "object/download_worker.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <inttypes.h>
#include <libgen.h>
#include <poll.h>
#include <pthread.h>
#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/text.h"
#include "object/elf_file.h"

#define DEFAULT_LIMIT_BYTES "2147483648"
#define REPORT_INTERVAL_NS (100 * MILLISECOND_NS)

enum {
    SOCKET_FD = STDIN_FILENO,
    DESCRIPTOR_LIMIT = 64, /* the worker starts with three, so the library's file gets a low one */
    STOP_WAIT_MS = 2000
};

#define FUNCTION(name) __typeof__(&debuginfod_##name) name

/* The library's callback and the thread that ends the process both need this, and the process does nothing else. */
static struct {
    FUNCTION(begin);
    FUNCTION(set_progressfn);
    FUNCTION(get_url);
    FUNCTION(find_debuginfo);
    FUNCTION(find_executable);
    FUNCTION(find_source);
    debuginfod_client *client;
    uint64_t limit_bytes;

    struct transfer {
        int fd; /* of the unfinished file; 0 until a server has begun to send */
        char path[PATH_MAX];
        uint64_t size_bytes, reported_ns;
    } transfer;
} self;

static void reply(enum download_state state, const char *text)
{
    struct download_reply message = {state};
    snprintf(message.text, sizeof(message.text), "%s", text);
    (void)send(SOCKET_FD, &message, sizeof(message), MSG_NOSIGNAL);
}

/* The library does not say where it writes. Its file is NAME.XXXXXX, and the only such one that is open to write. */
static int find_unfinished_file(char path_ret[PATH_MAX])
{
    for (int fd = STDERR_FILENO + 1; fd < DESCRIPTOR_LIMIT; fd++) {
        char link[32];
        snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
        ssize_t length = readlink(link, path_ret, PATH_MAX - 1);
        path_ret[MAX(length, 0)] = '\0';
        const char *name = path_base_name(path_ret), *suffix = strrchr(name, '.');
        bool is_download = string_starts_with(name, "debuginfo.") || string_starts_with(name, "executable.") ||
                           string_starts_with(name, "source");
        if (is_download && suffix && strlen(suffix) == strlen(".XXXXXX") && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR)
            return fd;
    }
    return 0;
}

static void *end_with_parent(void *unused)
{
    (void)unused;
    TEMP_FAILURE_RETRY(poll(&(struct pollfd){SOCKET_FD, POLLRDHUP}, 1, -1));
    char path[PATH_MAX];
    if (find_unfinished_file(path))
        unlink(path);
    _exit(0);
}

static int report_progress(debuginfod_client *client, long received, long total)
{
    /* Until there is a URL, the numbers count turns of a loop, or files cleaned from the cache. */
    if (!self.get_url(client))
        return 0;
    struct transfer *transfer = &self.transfer;
    struct stat status;
    if (!transfer->fd)
        transfer->fd = find_unfinished_file(transfer->path);
    if (transfer->fd && fstat(transfer->fd, &status) == 0)
        transfer->size_bytes = (uint64_t)status.st_size;
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (now_ns - transfer->reported_ns >= REPORT_INTERVAL_NS) {
        struct download_reply message = {DOWNLOAD_RUNNING, (uint64_t)MAX(received, 0), (uint64_t)MAX(total, 0)};
        (void)send(SOCKET_FD, &message, sizeof(message), MSG_NOSIGNAL | MSG_DONTWAIT);
        transfer->reported_ns = now_ns;
    }
    return 0;
}

static void reply_with_failure(int code)
{
    struct transfer *transfer = &self.transfer;
    char text[128];
    if (code == EFBIG || transfer->size_bytes >= self.limit_bytes) {
        snprintf(text, sizeof(text), "the file is above the limit of %" PRIu64 " bytes, which DEBUGINFOD_MAXSIZE sets",
                 self.limit_bytes);
        reply(DOWNLOAD_FAILED, text);
    } else if (code == ENOENT && transfer->fd) {
        /* The library has noted in its cache that there is no such file. */
        *strrchr(transfer->path, '.') = '\0';
        unlink(transfer->path);
        reply(DOWNLOAD_FAILED, "the download broke off");
    } else if (code == ENOENT) {
        reply(DOWNLOAD_ABSENT, "");
    } else if (code == ECONNREFUSED || code == EHOSTUNREACH || code == EINVAL) {
        reply(DOWNLOAD_FAILED, "cannot connect to the server in DEBUGINFOD_URLS; DEBUGINFOD_VERBOSE=1 shows why");
    } else if (code == ETIME) {
        reply(DOWNLOAD_FAILED, "the server is too slow for DEBUGINFOD_TIMEOUT or DEBUGINFOD_MAXTIME");
    } else {
        bool is_local = code == EACCES || code == EROFS || code == ENOSPC || code == ENOTDIR || code == EIO;
        snprintf(text, sizeof(text), "%s%s", is_local ? "cannot write to the cache: " : "", strerror(code));
        reply(DOWNLOAD_FAILED, text);
    }
}

/* The library checks nothing, and would give a bad file from its cache for ever. */
static const char *find_fault(const char *path, const char *build_id)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    CLEANUP(error_free_pointer) struct error *error = elf_file_open(path, &file);
    if (error || elf_file_incomplete(file))
        return "what the server sent is not a whole ELF file";
    return strcmp(elf_file_build_id(file), build_id) != 0 ? "the server sent a file with another build id" : NULL;
}

/* False if it has only removed a bad file that was in the cache already, and has not replied. */
static bool serve(const struct download_request *request, bool may_repeat)
{
    const unsigned char *id = (const unsigned char *)request->build_id;
    AUTO_FREE char *path = NULL;
    self.transfer = (struct transfer){0};
    AUTO_CLOSE int result = request->kind == DOWNLOAD_SOURCE
                                ? self.find_source(self.client, id, 0, request->path, &path)
                            : request->kind == DOWNLOAD_EXECUTABLE ? self.find_executable(self.client, id, 0, &path)
                                                                   : self.find_debuginfo(self.client, id, 0, &path);
    if (result < 0 || !path) {
        reply_with_failure(result < 0 ? -result : ENOMEM);
        return true;
    }
    const char *fault = request->kind == DOWNLOAD_SOURCE ? NULL : find_fault(path, request->build_id);
    if (fault && unlink(path) == 0 && may_repeat && !self.get_url(self.client))
        return false;
    reply(fault ? DOWNLOAD_FAILED : DOWNLOAD_DONE, fault ? fault : path);
    return true;
}

/* Under `sudo -E`, root's files in the user's cache would shut that user out of it. */
static struct error *become_owner_of(const char *cache_path)
{
    AUTO_FREE char *copy = strdup(cache_path);
    TRY_ALLOC(copy);
    struct stat status;
    for (char *path = copy; stat(path, &status) != 0; path = dirname(path))
        if (strlen(path) <= 1 && strchr("./", *path))
            return NULL;
    if (geteuid() != 0 || status.st_uid == 0)
        return NULL;
    const struct passwd *owner = getpwuid(status.st_uid);
    if (setgroups(0, NULL) != 0 || setgid(owner ? owner->pw_gid : status.st_gid) != 0 || setuid(status.st_uid) != 0)
        return error_system(errno, "cannot act as the owner of %s", cache_path);
    return NULL;
}

static struct error *set_limits(void)
{
    const char *chosen = getenv(DEBUGINFOD_MAXSIZE_ENV_VAR);
    long long limit = chosen ? strtoll(chosen, NULL, 10) : 0;
    if (limit <= 0) {
        TRY_ALLOC(setenv(DEBUGINFOD_MAXSIZE_ENV_VAR, DEFAULT_LIMIT_BYTES, true) == 0);
        limit = strtoll(DEFAULT_LIMIT_BYTES, NULL, 10);
    }
    self.limit_bytes = (uint64_t)limit;
    /* This fails only where the limit is lower already. */
    (void)setrlimit(RLIMIT_FSIZE, &(struct rlimit){self.limit_bytes, self.limit_bytes});
    /* A retry appends to what the failed attempt wrote, which gives a damaged file with the right build id. */
    TRY_ALLOC(setenv(DEBUGINFOD_RETRY_LIMIT_ENV_VAR, "0", true) == 0);
    return NULL;
}

#define LOAD(library, name) (self.name = (__typeof__(self.name))dlsym(library, "debuginfod_" #name))

static struct error *load_library(void)
{
    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);
    if (!library || !LOAD(library, begin) || !LOAD(library, set_progressfn) || !LOAD(library, get_url) ||
        !LOAD(library, find_debuginfo) || !LOAD(library, find_executable) || !LOAD(library, find_source))
        return error_new("DEBUGINFOD_URLS needs the package libdebuginfod1 (elfutils-debuginfod-client on Fedora): %s",
                         dlerror());
    self.client = self.begin();
    TRY_ALLOC(self.client);
    self.set_progressfn(self.client, report_progress);
    return NULL;
}

static struct error *run(const char *cache_path)
{
    TRY(become_owner_of(cache_path));
    TRY(set_limits());
    pthread_t thread;
    int code = pthread_create(&thread, NULL, end_with_parent, NULL);
    if (code)
        return error_system(code, "cannot start a thread");
    TRY(load_library());
    for (struct download_request request; recv(SOCKET_FD, &request, sizeof(request), 0) == sizeof(request);)
        if (!serve(&request, true))
            serve(&request, false);
    return NULL;
}

static _Noreturn void become_worker(int socket_fd, const char *cache_path)
{
    /* A pipe that dwell writes to must end when dwell does. */
    dup2(socket_fd, SOCKET_FD);
    dup2(STDERR_FILENO, STDOUT_FILENO);
    closefrom(STDERR_FILENO + 1);
    struct error *error = run(cache_path);
    if (error) {
        /* A socket that is closed with a request unread would lose the reply. */
        (void)recv(SOCKET_FD, &(char){0}, 1, 0);
        reply(DOWNLOAD_BROKEN, error->message);
    }
    _exit(0);
}

struct error *download_worker_start(struct download_worker *worker, const char *cache_path)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) != 0)
        return error_system(errno, "cannot start a process for downloads");
    AUTO_CLOSE int ours = ends[0];
    AUTO_CLOSE int theirs = ends[1];
    /* The worker never takes these, so Ctrl-C cannot leave half a file behind. */
    sigset_t blocked, before;
    sigemptyset(&blocked);
    for (const int *number = (const int[]){SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ, 0}; *number; number++)
        sigaddset(&blocked, *number);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    pid_t pid = fork();
    if (pid == 0) {
        close(ours);
        become_worker(theirs, cache_path);
    }
    int code = errno;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (pid < 0)
        return error_system(code, "cannot start a process for downloads");
    *worker = (struct download_worker){pid, take_descriptor(&ours)};
    return NULL;
}

void download_worker_stop(struct download_worker *worker)
{
    if (!worker->pid)
        return;
    shutdown(worker->socket_fd, SHUT_WR);
    if (TEMP_FAILURE_RETRY(poll(&(struct pollfd){worker->socket_fd, POLLRDHUP}, 1, STOP_WAIT_MS)) <= 0)
        kill(worker->pid, SIGKILL);
    close(worker->socket_fd);
    TEMP_FAILURE_RETRY(waitpid(worker->pid, NULL, 0));
    *worker = (struct download_worker){0};
}
