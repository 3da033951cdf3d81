#include "hook/direct.h"

#include <stddef.h>

#include "hook/lookup.h"

/* clang-format off */
#define DIRECT_FUNCTIONS(X)                                                                      \
    X(clock_gettime) X(fcntl) X(getpid) X(getppid) X(gettid) X(madvise) X(mprotect)              \
    X(pthread_getcpuclockid) X(readlink) X(stat) X(strncmp) X(strtoll) X(strtoul) X(syscall)
/* clang-format on */

typedef long any_function(long, long, long, long, long, long, long);

#define DEFINE_DIRECT(name)                                                    \
    static any_function *real_##name;                                          \
    any_function direct_##name __asm__(#name);                                 \
    long direct_##name(long a, long b, long c, long d, long e, long f, long g) \
    {                                                                          \
        return real_##name(a, b, c, d, e, f, g);                               \
    }

DIRECT_FUNCTIONS(DEFINE_DIRECT)

#define FIND_DIRECT(name) is_whole &= (real_##name = lookup_in_libc(#name)) != NULL;

bool direct_bind(void)
{
    bool is_whole = true;
    DIRECT_FUNCTIONS(FIND_DIRECT)
    return is_whole;
}
