/* Opening the file behind a mapping, which may be deleted, replaced, or in another mount namespace. */
#pragma once

#include "process/proc.h"

struct mapped_file_clues {
    const struct mapping_report *mapping;
    uint32_t pid, parent_pid;
    uint64_t mapped_unix_ns; /* 0 if it is not known */
};

/* A read-only descriptor of that very file, which is a regular one, or -1. The target controls every path tried. */
int mapped_file_open(const struct mapped_file_clues *clues);

/* An O_PATH descriptor of the root of the process, or of its parent if it is gone. -1 if that is dwell's own root. */
int mapped_file_open_root(const struct mapped_file_clues *clues);
