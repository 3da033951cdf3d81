#include "hook/starter.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hook/direct.h"
#include "hook/hook.h"

/* A recorder that has been stopped must not keep the program for ever. One that is only slow finishes without it. */
#define PATIENCE_SECONDS 120

static struct {
    pid_t program, pid;
    uint64_t ticks;
    char stat_path[32];
} recorder;

/* If the recording has ended, another process may have the recorder's pid. */
static bool recorder_is_running(void)
{
    char stat[512];
    int fd = open(recorder.stat_path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t length = read(fd, stat, sizeof(stat) - 1);
    close(fd);
    stat[length > 0 ? length : 0] = '\0';
    return starter_parse_ticks(stat) == recorder.ticks;
}

/* Safe in a signal handler, and does nothing in a child. */
static void finish_recording(void)
{
    if (!recorder.program || getpid() != recorder.program)
        return;
    int fd = (int)syscall(SYS_pidfd_open, recorder.pid, 0);
    if (fd < 0)
        return;
    if (recorder_is_running() && syscall(SYS_pidfd_send_signal, fd, SIGTERM, NULL, 0) == 0) {
        struct timespec left = {.tv_sec = PATIENCE_SECONDS}; /* the system call counts it down */
        TEMP_FAILURE_RETRY(syscall(SYS_ppoll, &(struct pollfd){fd, POLLIN}, 1, &left, NULL, 0));
    }
    close(fd);
}

static void finish_on_exit(int status, void *context)
{
    (void)status;
    (void)context;
    finish_recording();
}

/* Shells leave by these. The C library's own calls do not come here. */
HOOK_EXPORT void _exit(int status)
{
    finish_recording();
    for (;;)
        syscall(SYS_exit_group, status);
}

HOOK_EXPORT void _Exit(int status)
{
    _exit(status);
}

static bool take_number(const char **at, uint64_t *ret)
{
    for (*ret = 0; **at >= '0' && **at <= '9'; ++*at)
        *ret = *ret * 10 + (uint64_t)(**at - '0');
    return *ret && *(*at)++ == ',';
}

/* Returns the channel's path, or NULL. */
static const char *join(const char *answer)
{
    uint64_t program, pid;
    if (!take_number(&answer, &program) || !take_number(&answer, &pid) || !take_number(&answer, &recorder.ticks))
        return NULL;
    recorder.pid = (pid_t)pid;
    snprintf(recorder.stat_path, sizeof(recorder.stat_path), "/proc/%d/stat", recorder.pid);
    if (!recorder_is_running())
        return NULL;
    prctl(PR_SET_PTRACER, (unsigned long)pid); /* under Yama, waits have no stacks without it */
    if (program == (uint64_t)getpid()) {
        recorder.program = getpid();
        on_exit(finish_on_exit, NULL); /* the first to be registered, and so after all destructors */
        at_quick_exit(finish_recording);
    }
    return *answer ? answer : NULL;
}

static char **find_variable(char **environment, const char *prefix)
{
    while (*environment && strncmp(*environment, prefix, strlen(prefix)) != 0)
        environment++;
    return *environment ? environment : NULL;
}

/* This runs before the constructors of all other libraries. getenv() is not ready, and there are no threads. */
__attribute__((constructor)) static void start(int argument_count, char **arguments, char **environment)
{
    static char variable[256] = STARTER_VARIABLE "=";
    const size_t name_bytes = strlen(STARTER_VARIABLE "=");
    (void)argument_count;
    (void)arguments;
    if (!direct_bind()) {
        hook_start(NULL);
        return;
    }
    int saved_errno = errno;
    char **command = find_variable(environment, STARTER_COMMAND_VARIABLE "=");
    char **inherited = find_variable(environment, STARTER_VARIABLE "=");
    const char *answer = inherited ? *inherited + name_bytes : "";
    if (getauxval(AT_SECURE)) {
        answer = "";
    } else if (command && (*command)[strlen(STARTER_COMMAND_VARIABLE "=")]) {
        answer = variable + name_bytes;
        starter_spawn(strchr(*command, '=') + 1, environment, variable + name_bytes, sizeof(variable) - name_bytes);
        *command = variable;
        if (inherited)
            *inherited = variable;
    }
    hook_start(join(answer));
    errno = saved_errno;
}
