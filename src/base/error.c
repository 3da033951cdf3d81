#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static const struct error no_memory = {.code = ENOMEM, .message = (char *)"out of memory"};

struct error *error_no_memory(void)
{
    return (struct error *)&no_memory;
}

PRINTF_LIKE(3, 0) static struct error *compose(int code, const char *cause, const char *format, va_list arguments)
{
    char *text;
    if (vasprintf(&text, format, arguments) < 0)
        return error_no_memory();

    size_t size = strlen(text) + (cause ? strlen(cause) + 2 : 0) + 1;
    struct error *error = malloc(sizeof(*error) + size);
    if (error) {
        *error = (struct error){.code = code, .message = (char *)(error + 1)};
        snprintf(error->message, size, "%s%s%s", text, cause ? ": " : "", cause ? cause : "");
    }
    free(text);
    return error ? error : error_no_memory();
}

struct error *error_new(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    struct error *error = compose(0, NULL, format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_system(int code, const char *format, ...)
{
    char cause[128];
    va_list arguments;
    va_start(arguments, format);
    struct error *error = compose(code, strerror_r(code, cause, sizeof(cause)), format, arguments);
    va_end(arguments);
    return error;
}

struct error *error_wrap(struct error *error, const char *format, ...)
{
    if (!error)
        return NULL;
    va_list arguments;
    va_start(arguments, format);
    struct error *wrapped = compose(error->code, error->message, format, arguments);
    va_end(arguments);
    error_free(error);
    return wrapped;
}

void error_free(struct error *error)
{
    if (error != &no_memory)
        free(error);
}
