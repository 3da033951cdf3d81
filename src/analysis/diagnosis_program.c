/* The diagnosis of a file that the user names. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "analysis/diagnosis_binary.h"

enum {
    FIRST_LINE_BYTES = 256, /* as much as the kernel reads of a script */
    INTERPRETER_LIMIT = 4,  /* an interpreter may be a script itself */
};

static bool is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

/* The real path of a file, or of a program on PATH. */
static struct error *resolve(const char *name, char path[PATH_MAX])
{
    if (realpath(name, path))
        return NULL;
    if (errno != ENOENT || strchr(name, '/'))
        return error_system(errno, "%s", name);
    for (const char *folders = getenv("PATH"); folders && *folders;) {
        size_t length = strcspn(folders, ":");
        char candidate[PATH_MAX];
        int size = snprintf(candidate, sizeof(candidate), "%.*s/%s", (int)length, folders, name);
        if (length && (size_t)size < sizeof(candidate) && is_regular(candidate) && access(candidate, X_OK) == 0 &&
            realpath(candidate, path))
            return NULL;
        folders += length + (folders[length] == ':');
    }
    return error_new("%s: no such file, nor a program on PATH", name);
}

/* The program that a script's first line names, which points into `line`; NULL if the file is no script. */
static const char *find_interpreter(const char *path, char line[FIRST_LINE_BYTES + 1])
{
    AUTO_CLOSE int fd = is_regular(path) ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
    ssize_t size = fd < 0 ? 0 : read(fd, line, FIRST_LINE_BYTES);
    line[MAX(size, 0)] = '\0';
    line[strcspn(line, "\n")] = '\0';
    if (!string_starts_with(line, "#!"))
        return NULL;

    char *rest;
    const char *word = strtok_r(line + 2, " \t", &rest);
    if (word && strcmp(path_base_name(word), "env") == 0) {
        do
            word = strtok_r(NULL, " \t", &rest);
        while (word && (word[0] == '-' || strchr(word, '=')));
    }
    return word;
}

static struct error *follow_scripts(struct checklist *list, char path[PATH_MAX])
{
    for (unsigned depth = 0; depth <= INTERPRETER_LIMIT; depth++) {
        char line[FIRST_LINE_BYTES + 1], script[PATH_MAX];
        const char *interpreter = find_interpreter(path, line);
        if (!interpreter)
            return NULL;
        memcpy(script, path, strlen(path) + 1);
        TRY(error_wrap(resolve(interpreter, path), "%s: its interpreter", script));
        checklist_add(list, "script", VERDICT_NOTE, "%s is a script: a profile shows the functions of its interpreter",
                      script);
    }
    return error_new("%s: a script whose interpreters are all scripts", path);
}

struct error *diagnose_program(struct diagnosis *diagnosis, const char *name, const struct debug_search *search)
{
    char path[PATH_MAX];
    diagnosis->subject = SUBJECT_BINARY;
    TRY(resolve(name, path));
    TRY(follow_scripts(&diagnosis->checklist, path));
    TRY_ALLOC(diagnosis->title = strdup(path));

    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    struct binary_diagnosis *binary;
    TRY(elf_file_open(path, &file));
    TRY(diagnosis_add_binary(diagnosis, text_of(path), &binary));
    TRY(diagnosis_survey_binary(binary, file, -1, search));
    return diagnosis_judge_binaries(diagnosis);
}
