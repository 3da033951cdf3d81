#include "hook/report_stack.h"

#include <errno.h>
#include <link.h>
#include <linux/futex.h>
#include <pthread.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/single_threaded.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hook/report_arch.h"

enum {
    STACK_GAP_BYTES = 128 << 20, /* the kernel maps nothing else this close below the first stack */
    DESCRIPTOR_WORDS = 256,      /* glibc's struct pthread has more, on arm64 with the spare TLS that follows it */
    DESCRIPTOR_REACH_BYTES = 16 << 10,
};

extern void *__libc_stack_end;

/* Every program that uses cgo exports this. */
extern const char go_marker __asm__("_cgo_topofstack") __attribute__((weak, visibility("default")));

static struct stack_range first_stack;
static bool has_go_storage;

static REPORT_THREAD_LOCAL struct {
    struct stack_range range; /* empty in the first thread */
    bool is_known;
} thread_stack;

/* Go is in the program itself, not in a library, and its one word is all of the program's thread-local storage. */
static bool find_go_storage(void)
{
    const ElfW(Phdr) *headers = (const void *)getauxval(AT_PHDR);
    uint64_t bias = 0;
    bool holds_go = false, has_one_word = false;
    for (const ElfW(Phdr) *header = headers; header < headers + getauxval(AT_PHNUM); header++) {
        if (header->p_type == PT_PHDR) /* it precedes those that load */
            bias = (uintptr_t)headers - header->p_vaddr;
        holds_go |= header->p_type == PT_LOAD && (uintptr_t)&go_marker - bias - header->p_vaddr < header->p_memsz;
        has_one_word |= header->p_type == PT_TLS && header->p_memsz == sizeof(uint64_t);
    }
    return holds_go && has_one_word;
}

void stack_init(void)
{
    has_go_storage = &go_marker && find_go_storage();
    struct rlimit limit = {0};
    syscall(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit);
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
        uint64_t reach = DESCRIPTOR_REACH_BYTES + ((low | size) % COPY_PAGE_BYTES ? 0 : STATIC_TLS_REACH_BYTES);
        if (low && low < self && size < self && low + size - self - sizeof(uint64_t[DESCRIPTOR_WORDS]) < reach)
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

static uint64_t page_end(uint64_t address)
{
    return (address | (COPY_PAGE_BYTES - 1)) + 1;
}

struct stack_range stack_in_use(uint64_t sp)
{
    struct stack_range home = stack_home(sp);
    return (struct stack_range){sp, stack_range_holds(home, sp) ? home.high : page_end(sp)};
}

/* A futex, because hardly any sandbox forbids those. For a shared one the kernel would copy a page that a fork shares.
 */
bool stack_page_is_readable(uint64_t address)
{
    const uint32_t unlikely = 0x9e3779b9;
    long result = syscall(SYS_futex, address & ~UINT64_C(3), FUTEX_WAIT_PRIVATE, unlikely, &(struct timespec){0});
    return result < 0 && (errno == EAGAIN || errno == ETIMEDOUT);
}

/* Wakes and moves no waiter. Unlike a wait, it returns at once if the two are equal. */
static bool half_word_is(uint64_t address, uint32_t half)
{
    return syscall(SYS_futex, address, FUTEX_CMP_REQUEUE_PRIVATE, 0, 0L, &(uint32_t){0}, half) == 0;
}

bool stack_word_is(uint64_t address, uint64_t word)
{
    return half_word_is(address, (uint32_t)word) && half_word_is(address + sizeof(uint32_t), (uint32_t)(word >> 32));
}

bool stack_has_go_storage(void)
{
    return has_go_storage;
}

uint64_t stack_reach(uint64_t address)
{
    return __libc_single_threaded ? address + UNKNOWN_STACK_BYTES : page_end(address);
}

size_t stack_copy(void *into, struct stack_range wanted, struct stack_range known)
{
    uint64_t end = stack_range_holds(known, wanted.low) ? known.high : wanted.low;
    while (end < wanted.high && stack_page_is_readable(end))
        end = page_end(end);
    size_t size = (end < wanted.high ? end : wanted.high) - wanted.low;
    copy_frames(into, wanted.low, size);
    return size;
}
