/* Starting the recorder so that the program cannot tell: it gets no SIGCHLD, and its wait() finds no child. */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hook/starter.h"

static void complain(const char *message)
{
    char line[PATH_MAX];
    int length = snprintf(line, sizeof(line), "dwell: %s; the program runs unprofiled\n", message);
    TEMP_FAILURE_RETRY(write(STDERR_FILENO, line, (size_t)length));
}

/* A fork without handlers. A child that is to send no signal is found only by a wait with __WCLONE or __WALL. */
static pid_t split(int exit_signal)
{
    return (pid_t)syscall(SYS_clone, (unsigned long)exit_signal, NULL, NULL, NULL, 0UL);
}

static void close_from(int first)
{
    if (syscall(SYS_close_range, first, ~0U, 0) == 0)
        return;
    for (long fd = first, limit = sysconf(_SC_OPEN_MAX); fd < limit; fd++) /* before Linux 5.9 */
        close((int)fd);
}

/* Leaves the program's standard error, and the pipe as STARTER_READY_FD. */
static void arrange_descriptors(const int ends[2])
{
    int ready_fd = fcntl(ends[1], F_DUPFD, STARTER_READY_FD + 1);
    close(ends[0]);
    close(ends[1]);
    dup2(ready_fd, STARTER_READY_FD);
    close_from(STARTER_READY_FD + 1);
    close(STDIN_FILENO);
    close(STDOUT_FILENO);
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", O_RDWR);
    }
}

/* So that the recorder starts no recorder. */
static void drop_preloading(char **environment)
{
    char **kept = environment;
    for (char **entry = environment; *entry; entry++) {
        if (strstr(*entry, "LD_PRELOAD=") != *entry && strstr(*entry, STARTER_COMMAND_VARIABLE "=") != *entry)
            *kept++ = *entry;
    }
    *kept = NULL;
}

static bool find_dwell_beside(char path[static PATH_MAX])
{
    Dl_info library;
    if (!dladdr((void *)starter_spawn, &library) || !realpath(library.dli_fname, path))
        return false;
    char *name = strrchr(path, '/') + 1;
    return snprintf(name, (size_t)(path + PATH_MAX - name), "dwell") < path + PATH_MAX - name;
}

static _Noreturn void run_recorder(char *words, pid_t program, char **environment)
{
    char pid[16], path[PATH_MAX];
    snprintf(pid, sizeof(pid), "%d", program);
    char *arguments[] = {
        (char[]){"dwell"}, (char[]){"record"}, (char[]){"--asprof"}, words, (char[]){"--beside"}, pid, NULL};
    drop_preloading(environment);
    if (find_dwell_beside(path))
        execve(path, arguments, environment);
    execve(INSTALLED_DWELL, arguments, environment);
    complain("cannot run a dwell beside libdwell.so, or " INSTALLED_DWELL);
    _exit(1);
}

/* An exec makes a child an ordinary one, so the recorder is a grandchild, whose parent leaves it to init. */
static _Noreturn void run_go_between(char *words, pid_t program, char **environment, const int ends[2], bool stays)
{
    setsid(); /* Ctrl-C is for the program */
    arrange_descriptors(ends);
    pid_t pid = split(SIGCHLD);
    if (pid == 0)
        run_recorder(words, program, environment);
    if (pid < 0)
        complain("cannot start the recorder");
    close_from(0);
    if (stays && pid > 0)
        TEMP_FAILURE_RETRY(waitpid(pid, NULL, 0));
    _exit(0);
}

static bool adopts_orphans(void)
{
    int is_subreaper = 0;
    prctl(PR_GET_CHILD_SUBREAPER, &is_subreaper);
    return is_subreaper || getpid() == 1;
}

void starter_spawn(char *words, char **environment, char *answer, size_t answer_bytes)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0) {
        complain("cannot start the recorder");
        return;
    }
    bool stays = adopts_orphans();
    pid_t program = getpid(), go_between = split(0);
    if (go_between == 0)
        run_go_between(words, program, environment, ends, stays);
    close(ends[1]);
    if (go_between < 0)
        complain("cannot start the recorder");
    ssize_t length = TEMP_FAILURE_RETRY(read(ends[0], answer, answer_bytes - 1));
    answer[length > 0 ? length : 0] = '\0';
    close(ends[0]);
    if (go_between > 0 && !stays)
        TEMP_FAILURE_RETRY(waitpid(go_between, NULL, __WCLONE));
}
