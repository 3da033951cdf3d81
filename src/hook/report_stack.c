#include "hook/report_stack.h"

#include <errno.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "hook/report_x86_64.h"

enum {
    STACK_GAP_BYTES = 128 << 20, /* the kernel maps nothing else this close below the first stack */
    DESCRIPTOR_WORDS = 256,      /* glibc's struct pthread has more */
    DESCRIPTOR_REACH_BYTES = 16 << 10,
};

extern void *__libc_stack_end;

static struct stack_range first_stack;

static REPORT_THREAD_LOCAL struct {
    struct stack_range range; /* empty in the first thread */
    bool is_known;
} thread_stack;

void stack_init(void)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_STACK, &limit);
    uint64_t high = ((uintptr_t)__libc_stack_end + 64) & ~UINT64_C(7); /* argv, envp and auxv take more than that */
    first_stack.low = high - (limit.rlim_cur < STACK_GAP_BYTES ? limit.rlim_cur : STACK_GAP_BYTES);
    first_stack.high = high;
}

/*
 * pthread_getattr_np() locks and allocates. But a thread's descriptor lies at the top of its stack, and has the start
 * and size of that in adjacent words: the pair that ends just above the descriptor itself.
 */
static struct stack_range find_thread_stack(void)
{
    uint64_t self = pthread_self();
    const uint64_t *words = (const uint64_t *)self;
    for (size_t i = 0; i + 1 < DESCRIPTOR_WORDS; i++) {
        uint64_t low = words[i], size = words[i + 1];
        if (low && low < self && size < self &&
            low + size - self - sizeof(uint64_t[DESCRIPTOR_WORDS]) < DESCRIPTOR_REACH_BYTES)
            return (struct stack_range){low, self};
    }
    return (struct stack_range){0};
}

struct stack_range stack_home(uint64_t address)
{
    if (stack_range_holds(first_stack, address))
        return first_stack;
    if (!thread_stack.is_known) {
        thread_stack.range = find_thread_stack();
        __atomic_signal_fence(__ATOMIC_RELEASE);
        thread_stack.is_known = true;
    }
    return thread_stack.range.high ? thread_stack.range : first_stack;
}

struct stack_range stack_in_use(uint64_t sp)
{
    struct stack_range home = stack_home(sp);
    return (struct stack_range){sp, stack_range_holds(home, sp) ? home.high : (sp | (COPY_PAGE_BYTES - 1)) + 1};
}

/* A futex, because hardly any sandbox forbids those. */
bool stack_page_is_readable(uint64_t address)
{
    const uint32_t unlikely = 0x9e3779b9;
    int cause = self_wait((const uint32_t *)(address & ~UINT64_C(3)), unlikely, 0);
    return cause == EAGAIN || cause == ETIMEDOUT;
}

size_t stack_copy(void *into, struct stack_range wanted, struct stack_range known, const struct reporter *reporter)
{
    size_t size = wanted.high - wanted.low;
    bool begins_known = stack_range_holds(known, wanted.low);
    if (!begins_known || wanted.high > known.high) {
        /* This may run past the end of a stack, into memory that another thread is unmapping. */
        struct iovec local = {into, size}, remote = {(void *)wanted.low, size};
        long copied = syscall(SYS_process_vm_readv, reporter->inner_tid, &local, 1, &remote, 1, 0);
        if (copied > 0)
            return (size_t)copied;
        size = begins_known ? known.high - wanted.low : 0;
    }
    copy_frames(into, wanted.low, size);
    return size;
}
