#include "cli/command.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/escape.h"

static void print_message(const char *message)
{
    CLEANUP(buffer_deinit) struct buffer escaped = {0};
    escape_terminal(&escaped, text_of(message));
    fprintf(stderr, "dwell: %s\n", escaped.failed ? "out of memory" : buffer_string(&escaped));
}

int command_fail(struct error *error)
{
    print_message(error->message);
    error_free(error);
    return STATUS_ERROR;
}

void command_note(const char *format, ...)
{
    char *message;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&message, format, arguments);
    va_end(arguments);
    if (length >= 0) {
        print_message(message);
        free(message);
    }
}
