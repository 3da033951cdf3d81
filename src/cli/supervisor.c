#include "cli/supervisor.h"

#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <sys/resource.h>
#include <sys/signalfd.h>

#include "cli/command.h"

#define SILENT_WAIT_MS 2000

/* As env(1) has them. */
enum {
    STATUS_DWELL_FAILED = 125,
    STATUS_CANNOT_RUN = 126,
    STATUS_NOT_FOUND = 127
};

struct supervisor supervisor_of(bool has_command)
{
    return (struct supervisor){.signal_fd = -1, .failure_status = has_command ? STATUS_DWELL_FAILED : STATUS_ERROR};
}

struct error *supervisor_prepare(struct supervisor *supervisor)
{
    setrlimit(RLIMIT_CORE, &(struct rlimit){0}); /* the rings hold other programs' stacks */
    return supervisor_catch_signals(supervisor);
}

struct error *supervisor_catch_signals(struct supervisor *supervisor)
{
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    struct rlimit files;
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});

    struct sigaction hang_up;
    sigemptyset(&supervisor->stop_signals);
    sigaddset(&supervisor->stop_signals, SIGINT);
    sigaddset(&supervisor->stop_signals, SIGTERM);
    if (sigaction(SIGHUP, NULL, &hang_up) == 0 && hang_up.sa_handler != SIG_IGN)
        sigaddset(&supervisor->stop_signals, SIGHUP);
    sigprocmask(SIG_BLOCK, &supervisor->stop_signals, NULL);
    supervisor->signal_fd = signalfd(-1, &supervisor->stop_signals, SFD_CLOEXEC | SFD_NONBLOCK);
    return supervisor->signal_fd < 0 ? error_system(errno, "signalfd") : NULL;
}

bool supervisor_is_signalled(const struct supervisor *supervisor)
{
    return poll(&(struct pollfd){supervisor->signal_fd, POLLIN}, 1, 0) > 0;
}

void supervisor_release_signals(struct supervisor *supervisor)
{
    for (struct signalfd_siginfo taken; read(supervisor->signal_fd, &taken, sizeof(taken)) > 0;)
        continue;
    sigprocmask(SIG_UNBLOCK, &supervisor->stop_signals, NULL);
}

struct error *supervisor_release_command(struct supervisor *supervisor)
{
    struct error *error = supervisor->launch.pid ? launch_release(&supervisor->launch) : NULL;
    if (error)
        supervisor->failure_status = error->code == ENOENT ? STATUS_NOT_FOUND : STATUS_CANNOT_RUN;
    return error;
}

static void terminate_command(pid_t pid)
{
    kill(pid, SIGTERM);
    AUTO_CLOSE int fd = pidfd_open(pid, 0);
    if (fd >= 0 && poll(&(struct pollfd){fd, POLLIN}, 1, SILENT_WAIT_MS) == 0)
        command_note("waiting for pid %d, which has had SIGTERM; Ctrl-C stops the waiting", pid);
}

int supervisor_wait(struct supervisor *supervisor, bool terminate)
{
    supervisor_release_signals(supervisor);
    if (!supervisor->launch.pid)
        return STATUS_DONE;
    if (terminate)
        terminate_command(supervisor->launch.pid);
    return launch_wait(&supervisor->launch);
}
