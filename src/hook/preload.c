/* The start of the hook in a program that `dwell record` has launched. */
#include <string.h>

#include "hook/hook.h"
#include "hook/report.h"

/* This runs before the constructors of all other libraries, so as to see what they allocate. getenv() is not ready. */
__attribute__((constructor)) static void start(int argument_count, char **arguments, char **environment)
{
    static const char prefix[] = REPORT_CHANNEL_VARIABLE "=";
    (void)argument_count;
    (void)arguments;
    while (*environment && strncmp(*environment, prefix, strlen(prefix)) != 0)
        environment++;
    hook_start(*environment ? *environment + strlen(prefix) : NULL);
}
