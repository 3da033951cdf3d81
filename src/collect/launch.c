#include "collect/launch.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

static _Noreturn void run_child(int socket_fd, char *const *command)
{
    char go;
    if (TEMP_FAILURE_RETRY(read(socket_fd, &go, 1)) == 1) {
        execvp(command[0], command);
        int cause = errno;
        send(socket_fd, &cause, sizeof(cause), MSG_NOSIGNAL);
    }
    _exit(127);
}

void inheritance_save(struct inheritance *inheritance)
{
    sigprocmask(SIG_BLOCK, NULL, &inheritance->blocked);
    getrlimit(RLIMIT_NOFILE, &inheritance->files);
    sigemptyset(&inheritance->ignored);
    for (int number = 1; number < NSIG; number++) {
        struct sigaction action;
        if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
            sigaddset(&inheritance->ignored, number);
    }
}

static void restore(const struct inheritance *inheritance)
{
    for (int number = 1; number < NSIG; number++)
        signal(number, sigismember(&inheritance->ignored, number) == 1 ? SIG_IGN : SIG_DFL);
    setrlimit(RLIMIT_NOFILE, &inheritance->files);
    sigprocmask(SIG_SETMASK, &inheritance->blocked, NULL);
}

static struct error *fork_child(struct launch *launch, char *const *command, const int *streams, char *const *variables,
                                const struct inheritance *inheritance)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
        return error_system(errno, "socketpair");
    AUTO_CLOSE int ours = sockets[0];
    AUTO_CLOSE int theirs = sockets[1];

    pid_t pid = fork();
    if (pid < 0)
        return error_system(errno, "cannot start %s", command[0]);
    if (pid == 0) {
        close(ours);
        for (int fd = 0; streams && fd <= STDERR_FILENO; fd++)
            dup2(streams[fd], fd);
        for (; variables && *variables; variables++)
            if (putenv(*variables) != 0)
                _exit(127);
        if (inheritance)
            restore(inheritance);
        run_child(theirs, command);
    }
    signal(SIGCHLD, SIG_DFL); /* if it were left ignored, the child's status would be thrown away */
    *launch = (struct launch){.pid = pid, .socket_fd = take_descriptor(&ours), .program = command[0]};
    return NULL;
}

struct error *launch_prepare(struct launch *launch, char *const *command, const int *streams, char *const *variables)
{
    return fork_child(launch, command, streams, variables, NULL);
}

struct error *launch_prepare_with(struct launch *launch, char *const *command, const struct inheritance *inheritance)
{
    return fork_child(launch, command, NULL, NULL, inheritance);
}

struct error *launch_release(struct launch *launch)
{
    AUTO_CLOSE int socket_fd = take_descriptor(&launch->socket_fd);
    if (send(socket_fd, "", 1, MSG_NOSIGNAL) != 1)
        return error_system(errno, "cannot start %s", launch->program);

    /* A successful exec closes the other end. */
    int cause;
    if (TEMP_FAILURE_RETRY(read(socket_fd, &cause, sizeof(cause))) == sizeof(cause))
        return error_system(cause, "%s", launch->program);
    return NULL;
}

int launch_wait(struct launch *launch)
{
    close_descriptor(&launch->socket_fd);
    launch->socket_fd = -1;
    int status = 0;
    TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, 0));
    launch->pid = 0;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
