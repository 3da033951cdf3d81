/* System calls, sorted by what a thread that blocks in them waits for. */
#pragma once

#include "base/compiler.h"

enum waiting_call {
    CALL_OTHER,   /* the call alone says nothing */
    CALL_RESTART, /* goes on with an interrupted sleep, poll or futex wait, whose arguments are still in place */
    CALL_SLEEP,   /* until a time or a signal */
    CALL_FUTEX,
    CALL_FUTEX_WAIT,   /* futex_wait(), which has its arguments in another order */
    CALL_FUTEX_VECTOR, /* for any of several */
    CALL_POLL,
    CALL_SELECT,
    CALL_EVENTS, /* epoll and io_uring */
    CALL_CHILD,
    CALL_VFORK,
    CALL_CLONE,
    CALL_CLONE3,   /* its flags are not among its arguments */
    CALL_TRANSFER, /* its file tells */
    CALL_SOCKET,
    CALL_DISK,
    CALL_QUEUE, /* of messages */
    CALL_SEMAPHORE,
    CALL_FLOCK,
    CALL_FCNTL,
};

enum waiting_call waiting_call_of(int32_t syscall);

/* Whether a kernel address is in the kernel's or a module's image, and so may have a symbol. */
bool kernel_address_is_static(uint64_t address);
