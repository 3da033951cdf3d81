/* What the name of a function on a stack says about a wait. */
#pragma once

#include "base/compiler.h"

enum name_clue {
    CLUE_NONE,

    /* In the kernel or out of it. */
    CLUE_SLEEP,
    CLUE_POLL,
    CLUE_FUTEX,
    CLUE_CONDITION,
    CLUE_CHILD,

    /* In the kernel, on a waiter's stack. */
    CLUE_DISK,
    CLUE_NETWORK,
    CLUE_PIPE,
    CLUE_FILE_LOCK,
    CLUE_FAULT,
    CLUE_STOPPED,

    /* In the kernel, on a waker's. */
    CLUE_TRACING,
    CLUE_INTERRUPT,     /* what follows is not the thread's doing */
    CLUE_INTERRUPT_END, /* what follows is again */
    CLUE_SOFTIRQ,
    CLUE_LOOPBACK, /* delivers the packets that this CPU has sent to the machine itself */

    /* In user space. */
    CLUE_LOCK,
    CLUE_PTHREAD_MUTEX,
    CLUE_PTHREAD_RWLOCK,
    CLUE_RUST_RWLOCK,
    CLUE_PARKING_MUTEX, /* its waiters sleep on words of their own */
    CLUE_PARKING_RWLOCK,
    CLUE_ONCE, /* a lock, in a function that also runs its caller's code */
};

enum name_clue name_clue_in_kernel(const char *name);

/* The name may be mangled in any scheme, or be as in the source. */
enum name_clue name_clue_in_user_space(const char *name);

/* Whose work the kernel is doing at some depth of a thread's stack. Zeroed, it is the thread's own. */
struct kernel_context {
    bool in_interrupt;
    bool in_others_softirq;
};

/* Takes in one more frame, from the outermost inwards. */
void kernel_context_enter(struct kernel_context *context, enum name_clue clue);
