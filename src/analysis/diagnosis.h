/* What a machine, a binary or a process allows dwell to do, and how to get what it does not. Nothing is changed. */
#pragma once

#include "analysis/diagnosis_code.h"
#include "base/vector.h"
#include "object/debug_file.h"

enum verdict {
    VERDICT_OK,
    VERDICT_NOTE,    /* worth knowing, but there is nothing to do for the sake of a CPU profile */
    VERDICT_FINDING, /* profiles will be worse for it */
};

struct check {
    const char *name; /* a JSON key, such as "locked_memory" */
    enum verdict verdict;
    char *text;
    char *fix;     /* a command, or what to build with; or NULL. It never holds a path from outside. */
    bool gathered; /* a check of the whole process says the same for all its binaries */
};

/* A zeroed list is empty. A failed allocation marks it for good. */
struct checklist {
    VECTOR(struct check) checks;
    bool failed;
};

PRINTF_LIKE(4, 5)
void checklist_add(struct checklist *list, const char *name, enum verdict verdict, const char *format, ...);

/* Gives the last check its fix. */
PRINTF_LIKE(2, 3) void checklist_fix(struct checklist *list, const char *format, ...);

/* NULL if there is none of that name. */
struct check *checklist_find(const struct checklist *list, const char *name);

struct binary_diagnosis {
    char *path;
    bool deleted;
    struct checklist checklist;

    bool surveyed; /* otherwise the rest is zero, and a check says why */
    char *build_id;
    char *debug_path; /* or NULL */
    char *package;    /* the Debian package that installed it, or NULL; looked up only if it is stripped */
    struct code_survey code;
};

enum diagnosis_subject {
    SUBJECT_MACHINE,
    SUBJECT_BINARY,
    SUBJECT_PROCESS
};

/* Each diagnose_ function fills a zeroed one, which is to be released even after an error. */
struct diagnosis {
    enum diagnosis_subject subject;
    char *title;
    const char *collector; /* of a machine: "bpf", "perf", or NULL if `record` cannot work */
    struct checklist checklist;
    VECTOR(struct binary_diagnosis) binaries;
};

void diagnosis_deinit(struct diagnosis *diagnosis);

/* Gathered checks are not counted twice. */
size_t diagnosis_count_findings(const struct diagnosis *diagnosis);

MUST_CHECK struct error *diagnose_machine(struct diagnosis *diagnosis);

/* `name` is a path, or a program on PATH. For a script, its interpreter is examined. */
MUST_CHECK struct error *diagnose_program(struct diagnosis *diagnosis, const char *name,
                                          const struct debug_search *search);

/* Reads /proc, and a runtime's memory, so the process is not disturbed. */
MUST_CHECK struct error *diagnose_process(struct diagnosis *diagnosis, uint32_t pid, const struct debug_search *search);
