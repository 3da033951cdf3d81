/*
 * The start of the hook in a program that `dwell record` has launched.
 *
 * It comes before all other constructors, so as to see what they allocate. The libraries that stand in for functions
 * of the C library are not ready then (sanitizers), or lie (libfaketime). So the hook's calls go round them: these
 * hidden functions take the names, and pass on whatever integer arguments there are.
 */
#include "hook/hook.h"
#include "hook/lookup.h"
#include "hook/report.h"

/* clang-format off */
#define DIRECT_FUNCTIONS(X)                                                                      \
    X(clock_gettime) X(fcntl) X(getpid) X(getppid) X(getrlimit) X(gettid) X(madvise) X(mprotect) \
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

/* The C library has yet to set `environ`. */
static const char *find_channel(char **environment)
{
    for (; *environment; environment++) {
        const char *wanted = REPORT_CHANNEL_VARIABLE "=", *at = *environment;
        for (; *wanted && *wanted == *at; wanted++)
            at++;
        if (!*wanted)
            return at;
    }
    return NULL;
}

__attribute__((constructor)) static void start(int argument_count, char **arguments, char **environment)
{
    (void)argument_count;
    (void)arguments;
    bool is_whole = true;
    DIRECT_FUNCTIONS(FIND_DIRECT)
    hook_start(is_whole ? find_channel(environment) : NULL);
}
