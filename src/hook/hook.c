#include "hook/hook.h"

#include <dlfcn.h>
#include <pthread.h>

#include "hook/blocks.h"
#include "hook/moves.h"
#include "hook/next.h"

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
    if (!channel_path || sampler_is_started() || !report_connect(channel_path, &interval_bytes))
        return false;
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
