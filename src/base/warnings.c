#include "base/warnings.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

void warnings_deinit(struct warnings *warnings)
{
    for (size_t i = 0; i < warnings->count; i++)
        free(warnings->messages[i]);
    *warnings = (struct warnings){0};
}

void warnings_add(struct warnings *warnings, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    if (warnings->count < WARNINGS_KEPT && vasprintf(&warnings->messages[warnings->count], format, arguments) >= 0)
        warnings->count++;
    else
        warnings->omitted++;
    va_end(arguments);
}
