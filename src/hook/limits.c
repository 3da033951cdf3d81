#include "hook/limits.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "hook/next.h"
#include "hook/sampler.h"

#define ALLOWANCE_BYTES ((rlim_t)122 << 20) /* the channel, and the hook's own tables */
#define ROOMY_BYTES ((rlim_t)1 << 30)

/* The kernel counts whole pages, so the lowest bits of a limit are free to say that it has been raised. */
enum {
    MARK_MODULUS = 64,
    MARK = 43,
};

_Static_assert(sizeof(struct channel_memory) < ALLOWANCE_BYTES, "the allowance covers it");

static bool is_raised(rlim_t limit)
{
    return limit % MARK_MODULUS == MARK && limit > ALLOWANCE_BYTES;
}

static rlim_t as_set(rlim_t limit)
{
    return is_raised(limit) ? limit - ALLOWANCE_BYTES - MARK : limit;
}

/* What the hard limit would have allowed without the allowance must still succeed. */
static rlim_t with_allowance(rlim_t limit, rlim_t hard)
{
    if (limit > INT64_MAX)
        return limit;
    rlim_t raised = limit - limit % MARK_MODULUS + ALLOWANCE_BYTES + MARK;
    return raised > hard && limit <= as_set(hard) ? hard : raised;
}

static struct rlimit present_limit(void)
{
    struct rlimit limit = {.rlim_cur = RLIM_INFINITY, .rlim_max = RLIM_INFINITY};
    syscall(SYS_prlimit64, 0, RLIMIT_AS, NULL, &limit);
    return limit;
}

bool limits_leave_room(void)
{
    rlim_t limit = present_limit().rlim_cur;
    return is_raised(limit) || limit >= ROOMY_BYTES;
}

/* Returns `limit` itself, or `spare`. */
static const struct rlimit *to_kernel(__rlimit_resource_t resource, const struct rlimit *limit, struct rlimit *spare)
{
    if (resource != RLIMIT_AS || !limit || !sampler_is_started() || limit->rlim_cur > limit->rlim_max)
        return limit;
    rlim_t hard = present_limit().rlim_max;
    spare->rlim_cur = with_allowance(limit->rlim_cur, hard);
    spare->rlim_max = with_allowance(limit->rlim_max, hard);
    return spare;
}

static int from_kernel(int result, __rlimit_resource_t resource, struct rlimit *limit)
{
    if (result == 0 && resource == RLIMIT_AS && limit)
        *limit = (struct rlimit){.rlim_cur = as_set(limit->rlim_cur), .rlim_max = as_set(limit->rlim_max)};
    return result;
}

HOOK_EXPORT int getrlimit(__rlimit_resource_t resource, struct rlimit *ret)
{
    next_prepare();
    return from_kernel(next.getrlimit(resource, ret), resource, ret);
}

HOOK_EXPORT int setrlimit(__rlimit_resource_t resource, const struct rlimit *limit)
{
    next_prepare();
    return next.setrlimit(resource, to_kernel(resource, limit, &(struct rlimit){0}));
}

HOOK_EXPORT int prlimit(pid_t pid, __rlimit_resource_t resource, const struct rlimit *limit, struct rlimit *old_ret)
{
    next_prepare();
    struct rlimit spare;
    int result = next.prlimit(pid, resource, pid ? limit : to_kernel(resource, limit, &spare), old_ret);
    return from_kernel(result, resource, old_ret);
}

HOOK_EXPORT __typeof__(getrlimit64) getrlimit64 __attribute__((alias("getrlimit")));
HOOK_EXPORT __typeof__(setrlimit64) setrlimit64 __attribute__((alias("setrlimit")));
HOOK_EXPORT __typeof__(prlimit64) prlimit64 __attribute__((alias("prlimit")));
