#include "collect/late_close.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/compiler.h"

static int compare_descriptors(const void *left, const void *right)
{
    return COMPARE(*(const int *)left, *(const int *)right);
}

/* The parent has threads, so this keeps to system calls. `gate_fd` ends once the parent has closed its copies. */
static _Noreturn void hold(const int *fds, size_t count, int gate_fd)
{
    prctl(PR_SET_NAME, "dwell closing");
    dup2(gate_fd, STDIN_FILENO);
    unsigned first = STDIN_FILENO + 1;
    for (size_t i = 0; i < count; first = (unsigned)fds[i++] + 1)
        close_range(first, (unsigned)fds[i] - 1, 0);
    char byte;
    /* Before Linux 5.9 there is no close_range(), and the gate's other end is still open here. */
    bool is_alone = close_range(first, ~0U, 0) == 0 && chdir("/") == 0;
    _exit(is_alone && read(STDIN_FILENO, &byte, 1) < 0);
}

void late_close(int *fds, size_t count)
{
    qsort(fds, count, sizeof(*fds), compare_descriptors);
    int gate[2];
    bool has_gate = pipe2(gate, O_CLOEXEC) == 0;
    pid_t child = has_gate ? _Fork() : -1;
    if (child == 0) {
        if (_Fork() == 0)
            hold(fds, count, gate[0]);
        _exit(0);
    }
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    for (size_t i = 0; i < count; i++)
        close(fds[i]);
    for (size_t i = 0; has_gate && i < ARRAY_SIZE(gate); i++)
        close(gate[i]);
}
