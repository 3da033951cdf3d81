/*
 * mlockall(MCL_CURRENT) would lock the hook's tables and the channel too, or fail because they exceed the limit. So
 * this locks the program's mappings one by one. It makes plain system calls, since the C library's are points of
 * cancellation.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "abi/channel.h"
#include "hook/next.h"
#include "hook/report.h"

struct range {
    uintptr_t low, high;
};

struct survey {
    struct range own[2]; /* in order of address */
    bool locks;
    int lock_flags;
    uint64_t bytes;
};

static bool locks_future;

static void take_range(struct survey *survey, uintptr_t low, uintptr_t high)
{
    if (low >= high || (intptr_t)low < 0) /* the vsyscall page is the kernel's */
        return;
    survey->bytes += high - low;
    if (survey->locks) /* mlockall, too, passes over what cannot be brought into memory */
        syscall(SYS_mlock2, low, high - low, survey->lock_flags);
}

static void take_mapping(struct survey *survey, uintptr_t low, uintptr_t high)
{
    for (const struct range *own = survey->own; own < survey->own + 2; own++) {
        take_range(survey, low, own->low < high ? own->low : high);
        low = own->high > low ? own->high : low;
    }
    take_range(survey, low, high);
}

/* Each line begins "LOW-HIGH ". */
static bool survey_mappings(struct survey *survey)
{
    long fd = syscall(SYS_openat, AT_FDCWD, "/proc/self/maps", O_RDONLY | O_CLOEXEC), length = -1;
    char text[512];
    uintptr_t bounds[2] = {0};
    for (size_t field = 0; fd >= 0 && (length = syscall(SYS_read, fd, text, sizeof(text))) > 0;) {
        for (const char *at = text; at < text + length; at++) {
            if (*at == '\n') {
                take_mapping(survey, bounds[0], bounds[1]);
                field = bounds[0] = bounds[1] = 0;
            } else if (*at == '-' || *at == ' ') {
                field++;
            } else if (field < 2) {
                bounds[field] = bounds[field] << 4 | (uintptr_t)(*at <= '9' ? *at - '0' : *at - 'a' + 10);
            }
        }
    }
    if (fd >= 0)
        syscall(SYS_close, fd);
    return length == 0;
}

static struct range whole_pages(const void *low, const void *high)
{
    return (struct range){(uintptr_t)low, round_up_to_page((uintptr_t)high)};
}

static struct survey begin_survey(int flags)
{
    HOOK_SHARED char __ehdr_start[], _end[];
    const struct channel_memory *memory = report_channel();
    struct range library = whole_pages(__ehdr_start, _end), channel = whole_pages(memory, memory ? memory + 1 : NULL);
    struct survey survey = {.lock_flags = flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0};
    survey.own[channel.low < library.low] = library;
    survey.own[channel.low >= library.low] = channel;
    return survey;
}

/* The kernel judges the flags and the caller's rights. With MCL_ONFAULT it brings nothing into memory. */
static int lock_current(struct survey *survey, int flags)
{
    if (next.mlockall(flags | MCL_ONFAULT) == 0) {
        for (const struct range *own = survey->own; own < survey->own + 2; own++)
            syscall(SYS_munlock, own->low, own->high - own->low);
    } else {
        struct rlimit limit;
        if (errno != ENOMEM || next.getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || survey->bytes > limit.rlim_cur)
            return -1;
        if (locks_future && !(flags & MCL_FUTURE))
            syscall(SYS_munlockall); /* nothing else ends that */
    }
    if (flags & MCL_FUTURE)
        next.mlockall(flags & ~MCL_CURRENT);
    survey->locks = true;
    survey_mappings(survey);
    return 0;
}

HOOK_EXPORT int mlockall(int flags)
{
    next_prepare();
    int saved_errno = errno;
    struct survey survey = begin_survey(flags);
    int result = flags & MCL_CURRENT && survey_mappings(&survey) ? lock_current(&survey, flags) : next.mlockall(flags);
    if (result == 0) {
        locks_future = flags & MCL_FUTURE;
        errno = saved_errno;
    }
    return result;
}
