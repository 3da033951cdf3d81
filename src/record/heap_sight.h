/* What can be seen of a program's heap, and by which means. `record` and `doctor` both speak from this. */
#pragma once

#include <limits.h>

#include "object/debug_file.h"

/* A zeroed one has seen nothing. */
struct heap_sight {
    bool is_known; /* some binary could be read */
    bool is_go, is_jvm, is_v8;
    bool pools_objects; /* Python, unless it has been told to use malloc */
    bool is_static, is_setuid, uses_musl;
    bool has_allocator;         /* that uprobes can find */
    char probed_path[PATH_MAX]; /* of a program that the hook cannot serve: the file with its allocator, if known */
};

struct heap_remark {
    const char *text; /* goes after the name of the program, and a colon */
    const char *fix;
};

enum {
    HEAP_REMARK_LIMIT = 6
};

/* For a program that would start with dwell's user and environment. */
void heap_sight_of_program(struct heap_sight *sight, struct elf_file *file, const struct debug_search *search);

MUST_CHECK struct error *heap_sight_of_process(struct heap_sight *sight, uint32_t pid,
                                               const struct debug_search *search);

/* Why the hook would not see this program's allocator, such as "it is linked statically"; or NULL. */
const char *heap_sight_hook_obstacle(const struct heap_sight *sight);

/* What is missing from a recording by any means. Returns how many remarks there are. */
size_t heap_sight_remarks(const struct heap_sight *sight, struct heap_remark remarks[HEAP_REMARK_LIMIT]);
