/* The names of system calls, from the kernel headers that dwell was built with. */
#pragma once

#include "base/compiler.h"

enum {
    SYSCALL_NAME_BYTES = 48
};

/* Writes a name such as "read" or "read (32-bit)", or "syscall_470" for a number that those headers do not have. */
void syscall_name_format(uint32_t number, bool is_32_bit, char name[static SYSCALL_NAME_BYTES]);
