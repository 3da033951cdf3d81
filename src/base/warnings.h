/* What went wrong without stopping the work, kept for the command to print. Past a limit it is only counted. */
#pragma once

#include "base/compiler.h"

#define WARNINGS_KEPT 8

/* A zeroed list is empty. The messages may quote outside bytes. */
struct warnings {
    char *messages[WARNINGS_KEPT];
    size_t count;
    uint64_t omitted; /* how many more there were */
};

void warnings_deinit(struct warnings *warnings);

/* Never fails: a message for which there is no memory counts as omitted. */
PRINTF_LIKE(2, 3) void warnings_add(struct warnings *warnings, const char *format, ...);
