#include "cli/record_beside.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/trust.h"
#include "hook/starter.h"
#include "record/file_pattern.h"

struct error *beside_log_to(const struct beside *beside, const char *pattern)
{
    CLEANUP(buffer_deinit) struct buffer path = {0};
    file_pattern_expand(&path, pattern, (struct file_pattern_values){clock_now_ns(CLOCK_REALTIME), .pid = beside->pid});
    TRY_ALLOC(!path.failed);
    struct trusted_path found;
    TRY(trusted_path_find(buffer_string(&path), &found));
    AUTO_CLOSE int fd = trusted_path_open(&found, O_WRONLY | O_CREAT | O_APPEND);
    return fd < 0 || dup2(fd, STDERR_FILENO) < 0 ? error_system(errno, "cannot write %s", buffer_string(&path)) : NULL;
}

struct error *beside_release(struct beside *beside, const char *channel_path)
{
    char stat[512] = "";
    AUTO_CLOSE int stat_fd = open("/proc/self/stat", O_RDONLY | O_CLOEXEC);
    if (stat_fd < 0 || read(stat_fd, stat, sizeof(stat) - 1) < 0)
        return error_system(errno, "/proc/self/stat");
    if (dprintf(STARTER_READY_FD, "%u,%d,%" PRIu64 ",%s", beside->pid, getpid(), starter_parse_ticks(stat),
                channel_path) < 0)
        return error_system(errno, "cannot answer libdwell.so");
    close(STARTER_READY_FD);

    if (fstat(STDERR_FILENO, &beside->stream) == 0 &&
        (S_ISFIFO(beside->stream.st_mode) || S_ISSOCK(beside->stream.st_mode)))
        beside->let_go = dup2(STDOUT_FILENO, STDERR_FILENO) >= 0; /* that is /dev/null */
    return NULL;
}

bool beside_is_exiting(const struct beside *beside, int signal_fd)
{
    struct signalfd_siginfo taken;
    return read(signal_fd, &taken, sizeof(taken)) == sizeof(taken) && taken.ssi_pid == beside->pid;
}

void beside_resume_messages(struct beside *beside)
{
    if (!beside->let_go)
        return;
    beside->let_go = false;
    AUTO_CLOSE int pid_fd = pidfd_open((pid_t)beside->pid, 0);
    AUTO_CLOSE int fd = pid_fd < 0 ? -1 : pidfd_getfd(pid_fd, STDERR_FILENO, 0);
    struct stat now;
    if (fd >= 0 && fstat(fd, &now) == 0 && now.st_dev == beside->stream.st_dev && now.st_ino == beside->stream.st_ino)
        dup2(fd, STDERR_FILENO);
}
