/* The diagnosis of a file that the user names. */
#include "analysis/diagnosis_binary.h"
#include "analysis/diagnosis_heap.h"
#include "analysis/diagnosis_runtime.h"
#include "process/program.h"

static struct error *follow_scripts(struct checklist *list, char path[PATH_MAX])
{
    for (unsigned depth = 0; depth <= PROGRAM_INTERPRETER_LIMIT; depth++) {
        char script[PATH_MAX];
        bool was_script;
        memcpy(script, path, strlen(path) + 1);
        TRY(error_wrap(program_follow_script(path, &was_script), "%s: its interpreter", script));
        if (!was_script)
            return NULL;
        checklist_add(list, "script", VERDICT_NOTE, "%s is a script: a profile shows the functions of its interpreter",
                      script);
    }
    return error_new("%s: a script whose interpreters are all scripts", path);
}

struct error *diagnose_program(struct diagnosis *diagnosis, const char *name, const struct debug_search *search)
{
    char path[PATH_MAX];
    diagnosis->subject = SUBJECT_BINARY;
    TRY(program_find(name, path));
    TRY(follow_scripts(&diagnosis->checklist, path));
    TRY_ALLOC(diagnosis->title = strdup(path));

    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    struct binary_diagnosis *binary;
    TRY(elf_file_open(path, &file));
    TRY(diagnosis_add_binary(diagnosis, text_of(path), &binary));
    TRY(diagnosis_survey_binary(binary, file, -1, search));
    diagnosis_check_program_runtime(&diagnosis->checklist, file);
    diagnosis_check_program_heap(&diagnosis->checklist, file, search);
    return diagnosis_judge_binaries(diagnosis);
}
