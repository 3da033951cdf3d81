#include "record/ending.h"

#include <errno.h>
#include <sys/epoll.h>
#include <sys/pidfd.h>

static struct error *watch(const struct ending *ending, int fd)
{
    struct epoll_event interest = {.events = EPOLLIN, .data.fd = fd};
    return epoll_ctl(ending->epoll_fd, EPOLL_CTL_ADD, fd, &interest) ? error_system(errno, "epoll_ctl") : NULL;
}

struct error *ending_init(struct ending *ending, int signal_fd, pid_t command_pid)
{
    *ending = (struct ending){.epoll_fd = epoll_create1(EPOLL_CLOEXEC), .signal_fd = signal_fd, .command_fd = -1};
    if (ending->epoll_fd < 0)
        return error_system(errno, "epoll_create1");
    TRY(watch(ending, signal_fd));
    if (!command_pid)
        return NULL;
    ending->command_fd = pidfd_open(command_pid, 0);
    return ending->command_fd < 0 ? error_system(errno, "pidfd_open") : watch(ending, ending->command_fd);
}

void ending_deinit(struct ending *ending)
{
    VECTOR_EACH(fd, &ending->target_fds)
        close(*fd);
    vector_deinit(&ending->target_fds);
    close_descriptor(&ending->command_fd);
    close_descriptor(&ending->epoll_fd);
}

struct error *ending_watch_target(struct ending *ending, uint32_t pid)
{
    if (ending->command_fd >= 0)
        return NULL;
    AUTO_CLOSE int fd = pidfd_open((pid_t)pid, 0);
    if (fd < 0)
        return error_system(errno == EINVAL ? ESRCH : errno, "pid %u", pid); /* EINVAL: it is being reaped */
    TRY(watch(ending, fd));
    TRY_ALLOC(VECTOR_PUSH(&ending->target_fds, fd));
    take_descriptor(&fd);
    return NULL;
}

static void forget_target(struct ending *ending, int fd)
{
    VECTOR_EACH(item, &ending->target_fds) {
        if (*item == fd)
            *item = ending->target_fds.items[--ending->target_fds.count];
    }
    epoll_ctl(ending->epoll_fd, EPOLL_CTL_DEL, fd, NULL);
    close(fd);
}

enum ending_cause ending_check(struct ending *ending)
{
    for (struct epoll_event ready; epoll_wait(ending->epoll_fd, &ready, 1, 0) == 1;) {
        if (ready.data.fd == ending->signal_fd)
            return ENDING_SIGNAL;
        if (ready.data.fd == ending->command_fd)
            return ENDING_COMMAND_EXITED;
        forget_target(ending, ready.data.fd);
        if (!ending->target_fds.count)
            return ENDING_TARGETS_EXITED;
    }
    return ENDING_NOT_YET;
}
