#include "hook/hook.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <sys/mman.h>

#include "hook/blocks.h"
#include "hook/limits.h"
#include "hook/moves.h"
#include "hook/next.h"

/* By this a second copy of the hook knows that there is a first, and that it would count everything again. */
HOOK_EXPORT const char dwell_hook = 0;

/* The tables are large and sparse. */
static void refuse_huge_pages(void)
{
    HOOK_SHARED char __bss_start[], _end[];
    uintptr_t first_page = round_up_to_page((uintptr_t)__bss_start);
    int saved_errno = errno;
    madvise((void *)first_page, (uintptr_t)_end - first_page, MADV_NOHUGEPAGE);
    errno = saved_errno;
}

static void begin_child(void)
{
    report_forked();
    moves_forked();
    sampler_forked();
}

bool hook_start(const char *channel_path)
{
    uint64_t interval_bytes;
    next_prepare();
    if (!channel_path || next.is_second_hook || sampler_is_started() || !limits_leave_room() ||
        !report_connect(channel_path, &interval_bytes))
        return false;
    if (!next.is_malloc_preempted)
        report_greeting();
    refuse_huge_pages();
    pthread_atfork(NULL, NULL, begin_child);
    if (!interval_bytes)
        address_set_overflow(&sampled_blocks);
    sampler_start(interval_bytes);
    return true;
}

HOOK_EXPORT int dlclose(void *handle)
{
    next_prepare();
    int result = next.dlclose(handle);
    next_forget_late_operators();
    report_unloaded();
    return result;
}

/* AddressSanitizer ends a program in which it is not the first library, lest calls pass it by. Here none does. */
HOOK_EXPORT const char *sanitizer_options(void) __asm__("__asan_default_options");
const char *sanitizer_options(void)
{
    return "verify_asan_link_order=0";
}
