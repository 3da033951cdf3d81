#include "collect/syscall_name.h"

#include <asm/unistd.h> /* which defines some numbers by others */
#include <stdio.h>

#include "profile/tally.h"

static const char *const names_64_bit[] = {
#include "src/collect/syscall_names_64.h"
};

static const char *const names_32_bit[] = {
#include "src/collect/syscall_names_32.h"
#ifdef __aarch64__
    NULL,
#endif
};

void syscall_name_format(uint32_t number, bool is_32_bit, char name[static SYSCALL_NAME_BYTES])
{
    const char *const *names = is_32_bit ? names_32_bit : names_64_bit;
    size_t count = is_32_bit ? ARRAY_SIZE(names_32_bit) : ARRAY_SIZE(names_64_bit);
    const char *suffix = is_32_bit ? SYSCALL_32_BIT_SUFFIX : "";
    if (number < count && names[number])
        snprintf(name, SYSCALL_NAME_BYTES, "%s%s", names[number], suffix);
    else
        snprintf(name, SYSCALL_NAME_BYTES, "syscall_%d%s", (int32_t)number, suffix);
}
