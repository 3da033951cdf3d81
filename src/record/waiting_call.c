#include "record/waiting_call.h"

#include <sys/syscall.h>

#include "collect/kernel_names.h"

/* Newer than the oldest headers that dwell builds with. */
#ifndef SYS_futex_waitv
#define SYS_futex_waitv 449
#endif
#ifndef SYS_futex_wait
#define SYS_futex_wait 455
#endif

static const uint8_t calls[] = {
    [SYS_restart_syscall] = CALL_RESTART,
    [SYS_nanosleep] = CALL_SLEEP,
    [SYS_clock_nanosleep] = CALL_SLEEP,
    [SYS_rt_sigsuspend] = CALL_SLEEP,
    [SYS_rt_sigtimedwait] = CALL_SLEEP,
    [SYS_futex] = CALL_FUTEX,
    [SYS_futex_wait] = CALL_FUTEX_WAIT,
    [SYS_futex_waitv] = CALL_FUTEX_VECTOR,
    [SYS_ppoll] = CALL_POLL,
    [SYS_pselect6] = CALL_SELECT,
    [SYS_epoll_pwait] = CALL_EVENTS,
    [SYS_epoll_pwait2] = CALL_EVENTS,
    [SYS_io_uring_enter] = CALL_EVENTS,
    [SYS_wait4] = CALL_CHILD,
    [SYS_waitid] = CALL_CHILD,
    [SYS_clone] = CALL_CLONE,
    [SYS_clone3] = CALL_CLONE3,
    [SYS_read] = CALL_TRANSFER,
    [SYS_write] = CALL_TRANSFER,
    [SYS_readv] = CALL_TRANSFER,
    [SYS_writev] = CALL_TRANSFER,
    [SYS_pread64] = CALL_TRANSFER,
    [SYS_pwrite64] = CALL_TRANSFER,
    [SYS_preadv] = CALL_TRANSFER,
    [SYS_pwritev] = CALL_TRANSFER,
    [SYS_preadv2] = CALL_TRANSFER,
    [SYS_pwritev2] = CALL_TRANSFER,
    [SYS_sendfile] = CALL_TRANSFER,
    [SYS_splice] = CALL_TRANSFER,
    [SYS_tee] = CALL_TRANSFER,
    [SYS_vmsplice] = CALL_TRANSFER,
    [SYS_copy_file_range] = CALL_TRANSFER,
    [SYS_ioctl] = CALL_TRANSFER,
    [SYS_getdents64] = CALL_TRANSFER,
    [SYS_accept] = CALL_SOCKET,
    [SYS_accept4] = CALL_SOCKET,
    [SYS_connect] = CALL_SOCKET,
    [SYS_recvfrom] = CALL_SOCKET,
    [SYS_recvmsg] = CALL_SOCKET,
    [SYS_recvmmsg] = CALL_SOCKET,
    [SYS_sendto] = CALL_SOCKET,
    [SYS_sendmsg] = CALL_SOCKET,
    [SYS_sendmmsg] = CALL_SOCKET,
    [SYS_fsync] = CALL_DISK,
    [SYS_fdatasync] = CALL_DISK,
    [SYS_sync] = CALL_DISK,
    [SYS_syncfs] = CALL_DISK,
    [SYS_sync_file_range] = CALL_DISK,
    [SYS_msync] = CALL_DISK,
    [SYS_fallocate] = CALL_DISK,
    [SYS_readahead] = CALL_DISK,
    [SYS_io_submit] = CALL_DISK,
    [SYS_io_getevents] = CALL_DISK,
    [SYS_io_pgetevents] = CALL_DISK,
    [SYS_msgsnd] = CALL_QUEUE,
    [SYS_msgrcv] = CALL_QUEUE,
    [SYS_mq_timedsend] = CALL_QUEUE,
    [SYS_mq_timedreceive] = CALL_QUEUE,
    [SYS_semop] = CALL_SEMAPHORE,
    [SYS_semtimedop] = CALL_SEMAPHORE,
    [SYS_flock] = CALL_FLOCK,
    [SYS_fcntl] = CALL_FCNTL,
#ifdef __x86_64__ /* later architectures have only their successors */
    [SYS_pause] = CALL_SLEEP,
    [SYS_poll] = CALL_POLL,
    [SYS_select] = CALL_SELECT,
    [SYS_epoll_wait] = CALL_EVENTS,
    [SYS_vfork] = CALL_VFORK,
    [SYS_getdents] = CALL_TRANSFER,
#endif
};

enum waiting_call waiting_call_of(int32_t syscall)
{
    return syscall >= 0 && (size_t)syscall < ARRAY_SIZE(calls) ? calls[syscall] : CALL_OTHER;
}

bool kernel_address_is_static(uint64_t address)
{
    return address >= LOWEST_KERNEL_CODE;
}
