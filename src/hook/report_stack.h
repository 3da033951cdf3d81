/*
 * Reading the caller's stack without ever faulting. Only the thread's own stack, from the stack pointer up, is known to
 * be there. Of anything else, such as a coroutine's or a signal stack, the kernel is asked. These may change errno.
 */
#pragma once

#include <stddef.h>

#include "hook/report_self.h"

enum {
    UNKNOWN_STACK_BYTES = 32 << 10, /* the most that is copied from a stack whose top is not known */
};

struct stack_range {
    uint64_t low, high;
};

static inline bool stack_range_holds(struct stack_range range, uint64_t address)
{
    return address - range.low < range.high - range.low;
}

/* Once, before the rest. */
void stack_init(void);

/* The first thread's stack or the calling thread's, whichever holds `address`. Failing that, the one that it began on.
 */
struct stack_range stack_home(uint64_t address);

/* The part of the thread's stack that is in use, or else the rest of the page. `sp` is the present stack pointer. */
struct stack_range stack_in_use(uint64_t sp);

bool stack_page_is_readable(uint64_t address);

/* The kernel compares them, so this is safe even while another thread unmaps `address`. */
bool stack_word_is(uint64_t address, uint64_t word);

/* Whether the word at GO_TLS_AT is Go's. Any other may point at memory that another thread is about to unmap. */
bool stack_has_go_storage(void);

/*
 * How far to copy from a frame on a stack whose top is not known. Past that top is memory that another thread may unmap
 * at any moment. process_vm_readv() would survive that, but a seccomp filter may end the program for calling it.
 */
uint64_t stack_reach(uint64_t address);

/* Copies as much from the start of `wanted` as can be read, and returns that size. `known` is from stack_in_use(). */
size_t stack_copy(void *into, struct stack_range wanted, struct stack_range known);
