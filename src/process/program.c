#include "process/program.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/text.h"

enum {
    FIRST_LINE_BYTES = 256 /* as much as the kernel reads of a script */
};

static bool is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

static struct error *search_path(const char *name, char path[PATH_MAX])
{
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

struct error *program_find(const char *name, char path[PATH_MAX])
{
    if (realpath(name, path))
        return NULL;
    return errno != ENOENT || strchr(name, '/') ? error_system(errno, "%s", name) : search_path(name, path);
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

struct error *program_follow_script(char path[PATH_MAX], bool *was_script_ret)
{
    char line[FIRST_LINE_BYTES + 1];
    const char *interpreter = find_interpreter(path, line);
    *was_script_ret = interpreter;
    return interpreter ? program_find(interpreter, path) : NULL;
}

struct error *program_find_executed(const char *name, char path[PATH_MAX])
{
    TRY(strchr(name, '/') ? program_find(name, path) : search_path(name, path));
    bool was_script = true;
    for (unsigned depth = 0; was_script && depth < PROGRAM_INTERPRETER_LIMIT; depth++)
        TRY(program_follow_script(path, &was_script));
    return NULL;
}
