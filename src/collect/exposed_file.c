#include "collect/exposed_file.h"

#include <errno.h>
#include <linux/capability.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

/* Whatever stays open here is open to the user, so nothing else may. */
static bool close_all_but(unsigned low, unsigned high)
{
    return (low == 0 || close_range(0, low - 1, 0) == 0) &&
           (low + 1 == high || close_range(low + 1, high - 1, 0) == 0) && close_range(high + 1, ~0U, 0) == 0;
}

static _Noreturn void keep(int fd, int socket_fd)
{
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};
    char byte = 0;
    if (close_all_but((unsigned)MIN(fd, socket_fd), (unsigned)MAX(fd, socket_fd)) &&
        syscall(SYS_capset, &header, none) == 0 && prctl(PR_SET_DUMPABLE, 1) == 0 && write(socket_fd, &byte, 1) == 1)
        TEMP_FAILURE_RETRY(read(socket_fd, &byte, 1));
    _exit(0);
}

static struct error *start_keeper(struct exposed_file *file, int fd)
{
    int sockets[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets))
        return error_system(errno, "socketpair");
    AUTO_CLOSE int ours = sockets[0];
    pid_t pid = fork();
    if (pid == 0)
        keep(fd, sockets[1]);
    int cause = errno;
    close(sockets[1]);
    if (pid < 0)
        return error_system(cause, "cannot start a process");
    file->keeper_pid = pid;
    file->keeper_fd = take_descriptor(&ours);
    char ready;
    if (TEMP_FAILURE_RETRY(read(file->keeper_fd, &ready, 1)) != 1)
        return error_new("cannot give up capabilities in order to share a file with the command");
    return NULL;
}

static bool needs_keeper(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct own[_LINUX_CAPABILITY_U32S_3] = {0};
    syscall(SYS_capget, &header, own);
    bool outranks_children = geteuid() != 0 && (own[0].permitted || own[1].permitted);
    return (outranks_children || prctl(PR_GET_DUMPABLE) != 1) && getuid() == geteuid() && getgid() == getegid();
}

struct error *exposed_file_init(struct exposed_file *file, int fd)
{
    TRY(needs_keeper() ? start_keeper(file, fd) : NULL);
    char folder[PROC_PATH_BYTES];
    if (!proc_folder((uint32_t)(file->keeper_pid ? file->keeper_pid : getpid()), folder))
        return error_new("cannot share a file with the command, since /proc is not mounted");
    snprintf(file->path, sizeof(file->path), "%s/fd/%d", folder, fd);
    return NULL;
}

void exposed_file_deinit(struct exposed_file *file)
{
    if (!file->keeper_pid)
        return;
    kill(file->keeper_pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(file->keeper_pid, NULL, 0));
    close_descriptor(&file->keeper_fd);
    file->keeper_pid = 0;
}
