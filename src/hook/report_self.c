/*
 * A program may shut itself in with seccomp or chroot at any time after its start. So, unless it enters another
 * namespace, a new thread makes no system call here, and a new process only asks for ids.
 */
#include "hook/report_self.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SECOND_NS INT64_C(1000000000)

static struct {
    bool *is_known; /* on a page that a fork wipes */
    uint32_t forks; /* among its ancestors, plus 1 */
    uint32_t pid;
    bool is_nested; /* in a PID namespace below dwell's */
    int64_t clock_offset_ns, clock_gap_ns;
} process;

static REPORT_THREAD_LOCAL struct {
    struct reporter reporter;
    uint32_t forks; /* the process's, when that was filled in */
    uint64_t last_ns;
} thread;

static int64_t read_clock_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * SECOND_NS + now.tv_nsec;
}

/* It is the same to the nanosecond until the time of day is set, or the time namespace changes. */
static int64_t clock_gap_ns(void)
{
    for (;;) {
        int64_t before_ns = read_clock_ns(CLOCK_MONOTONIC_COARSE), unix_ns = read_clock_ns(CLOCK_REALTIME_COARSE);
        if (read_clock_ns(CLOCK_MONOTONIC_COARSE) == before_ns)
            return unix_ns - before_ns;
    }
}

/* By plain system calls, since the C library's are points of cancellation. */
static void read_clock_offset(void)
{
    static const char label[] = "monotonic";
    char text[128] = "", *at = text + strlen(label);
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/timens_offsets", O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return;
    syscall(SYS_read, fd, text, sizeof(text) - 1);
    syscall(SYS_close, fd);
    if (strncmp(text, label, strlen(label)) != 0)
        return;
    int64_t seconds = strtoll(at, &at, 10);
    process.clock_offset_ns = seconds * SECOND_NS + strtoll(at, NULL, 10);
}

/* The link reads "PID/task/TID", as numbered in the namespace that /proc was mounted for. */
static void translate_ids(const struct channel_control *control, struct reporter *reporter)
{
    struct stat proc;
    char link[64] = "", *at;
    if (stat("/proc/self", &proc) != 0 || proc.st_dev != control->proc_device ||
        readlink("/proc/thread-self", link, sizeof(link) - 1) <= 0)
        return;
    reporter->pid = (uint32_t)strtoul(link, &at, 10);
    reporter->tid = (uint32_t)strtoul(at + strlen("/task/"), NULL, 10);
}

static void identify_thread(const struct channel_control *control, uint32_t inner_tid)
{
    /* A thread that starts after /proc has gone out of reach passes for the first. */
    struct reporter reporter = {
        .pid = process.pid,
        .tid = process.is_nested ? process.pid : inner_tid,
    };
    if (process.is_nested)
        translate_ids(control, &reporter);
    thread.reporter = reporter;
    __atomic_signal_fence(__ATOMIC_RELEASE);
    thread.forks = process.forks;
}

static void identify_process(const struct channel_control *control)
{
    int64_t gap_ns = clock_gap_ns();
    if (gap_ns != process.clock_gap_ns)
        read_clock_offset();
    process.clock_gap_ns = gap_ns;
    process.pid = process.is_nested ? 0 : (uint32_t)getpid();
    process.forks++;
    identify_thread(control, (uint32_t)gettid()); /* after a bare clone, the C library still has the parent's */
    process.pid = thread.reporter.pid;
    __atomic_store_n(process.is_known, true, __ATOMIC_RELEASE);
}

bool self_init(const struct channel_control *control)
{
    bool *page =
        (void *)syscall(SYS_mmap, NULL, sizeof(*page), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1L, 0L);
    if (page == MAP_FAILED || madvise(page, sizeof(*page), MADV_WIPEONFORK) != 0)
        return false;
    struct stat pids;
    process.is_known = page;
    process.is_nested = stat("/proc/self/ns/pid", &pids) == 0 && pids.st_ino != control->pid_namespace;
    identify_process(control);
    return true;
}

bool self_refresh(const struct channel_control *control)
{
    if (__atomic_load_n(process.is_known, __ATOMIC_ACQUIRE))
        return false;
    process.is_nested |= getppid() == 0; /* a parent outside the namespace has no id in it */
    identify_process(control);
    return true;
}

/* The id of a thread's CPU clock is made of the thread's own, which the C library keeps. */
static uint32_t remembered_tid(void)
{
    clockid_t clock;
    return pthread_getcpuclockid(pthread_self(), &clock) == 0 ? ~(uint32_t)clock >> 3 : (uint32_t)gettid();
}

const struct reporter *self_reporter(const struct channel_control *control)
{
    if (thread.forks != process.forks)
        identify_thread(control, remembered_tid());
    return &thread.reporter;
}

uint64_t self_now_ns(void)
{
    uint64_t now_ns = (uint64_t)(read_clock_ns(CLOCK_MONOTONIC) - process.clock_offset_ns);
    return thread.last_ns = now_ns > thread.last_ns ? now_ns : thread.last_ns + 1;
}

int self_wait(const uint32_t *word, uint32_t expected, long timeout_ns)
{
    return syscall(SYS_futex, word, FUTEX_WAIT, expected, &(struct timespec){.tv_nsec = timeout_ns}) ? errno : 0;
}

void self_wake(uint32_t *word)
{
    syscall(SYS_futex, word, FUTEX_WAKE, 1);
}
