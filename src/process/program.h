/* From the name of a command to the file that runs. */
#pragma once

#include <limits.h>

#include "base/error.h"

enum {
    PROGRAM_INTERPRETER_LIMIT = 4 /* an interpreter may be a script itself */
};

/* The real path of a file, or else of a program on PATH. */
MUST_CHECK struct error *program_find(const char *name, char path[PATH_MAX]);

/* If `path` is a script, replaces it with the real path of the interpreter. */
MUST_CHECK struct error *program_follow_script(char path[PATH_MAX], bool *was_script_ret);

/* The binary that execvp() would end up in. */
MUST_CHECK struct error *program_find_executed(const char *name, char path[PATH_MAX]);
