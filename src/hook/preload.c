/* The start of the hook in a program that `dwell record` has launched. */
#include <stddef.h>

#include "hook/direct.h"
#include "hook/hook.h"
#include "hook/report.h"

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
    hook_start(direct_bind() ? find_channel(environment) : NULL);
}
