/* What to tell a user about a Go program. */
#pragma once

#include "object/elf_file.h"

struct go_release {
    char version[32];    /* such as "1.22.3"; empty if the file does not say */
    const char *missing; /* NULL if its table gives names, lines and stacks; else why not, and what would help */
};

/* False if the file holds no Go code. */
bool go_release_of(struct elf_file *file, struct go_release *ret);
