#include "runtime/command_scan.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"

enum {
    SCRIPT_BYTES = 32 << 10, /* how much of a script is looked through */
    MAX_SCRIPT_DEPTH = 3,
    MAX_LOOKUPS = 64,
};

#define SEPARATORS " \t\r\n;&|()`\"'{}"

static const char *const shells[] = {"sh", "dash", "bash", "zsh", "ksh", "ash", "busybox", "fish", NULL};
static const char *const wrappers[] = {"env",     "timeout", "nice",   "ionice",  "chrt",    "taskset", "numactl",
                                       "setpriv", "setsid",  "stdbuf", "nohup",   "time",    "xargs",   "unshare",
                                       "nsenter", "chroot",  "flock",  "prlimit", "runuser", NULL};

bool word_is_among(const char *word, const char *const *list)
{
    while (*list && strcmp(word, *list) != 0)
        list++;
    return *list;
}

static bool is_runtime(const struct runtime_kind *kind, const char *path)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    error_free(elf_file_open(path, &file));
    return file && kind->recognises(file);
}

static void visit(const struct command_scan *scan, const char *previous, const char *word)
{
    if (scan->visit)
        scan->visit(scan->context, previous, word);
}

static void scan_words(struct command_scan *scan, char *text, unsigned depth);

/* NOLINTNEXTLINE(misc-no-recursion): MAX_SCRIPT_DEPTH deep */
static void scan_script(struct command_scan *scan, const char *path, unsigned depth)
{
    struct stat status;
    if (depth == MAX_SCRIPT_DEPTH || stat(path, &status) || !S_ISREG(status.st_mode))
        return;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    AUTO_FREE char *text = calloc(1, SCRIPT_BYTES + 1);
    if (fd < 0 || !text || read(fd, text, SCRIPT_BYTES) <= 0)
        return;
    for (char *line = text; line; line = strchr(line, '\n')) {
        line += strspn(line, " \t\n");
        if (*line == '#')
            memset(line, ' ', strcspn(line, "\n"));
    }
    scan_words(scan, text, depth + 1);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void look_up(struct command_scan *scan, const char *word, unsigned depth)
{
    if (scan->leads_to_runtime || *word == '-')
        return;
    bool is_path = strchr(word, '/');
    if (word_is_among(path_base_name(word), scan->programs) && !(is_path && file_is_folder(word))) {
        scan->leads_to_runtime = true;
        CLEANUP(error_free_pointer) struct error *error = program_find_executed(word, scan->binary);
        if (error)
            *scan->binary = '\0';
        return;
    }

    /* Most words of a script are not commands, so there only paths are looked up. */
    if ((depth && !is_path) || scan->lookup_count++ >= MAX_LOOKUPS)
        return;
    char script[PATH_MAX], binary[PATH_MAX];
    CLEANUP(error_free_pointer) struct error *unknown = program_find(word, script);
    CLEANUP(error_free_pointer) struct error *error = unknown ? NULL : program_find_executed(script, binary);
    if (unknown || error)
        return;
    const char *name = path_base_name(binary);
    if (strcmp(script, binary) != 0 ? word_is_among(name, shells) : text_ends_with(text_of(script), ".sh")) {
        scan_script(scan, script, depth);
    } else if (word_is_among(name, scan->programs) ? !file_is_folder(binary) : is_runtime(scan->kind, binary)) {
        scan->leads_to_runtime = true;
        snprintf(scan->binary, sizeof(scan->binary), "%s", binary);
    }
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static void scan_words(struct command_scan *scan, char *text, unsigned depth)
{
    char *rest;
    const char *previous = "";
    for (const char *word = strtok_r(text, SEPARATORS, &rest); word; word = strtok_r(NULL, SEPARATORS, &rest)) {
        visit(scan, previous, word);
        look_up(scan, word, depth);
        previous = word;
    }
}

void command_scan_run(struct command_scan *scan, char *const *command)
{
    const char *name = path_base_name(command[0]);
    bool is_shell = word_is_among(name, shells);
    visit(scan, "", command[0]);
    look_up(scan, command[0], 0);
    if (is_shell && command[1] && *command[1] != '-')
        scan_script(scan, command[1], 0);

    /* The arguments of any other program are not commands, as in `grep node`. */
    bool takes_commands = is_shell || word_is_among(name, wrappers);
    for (char *const *word = command + 1; *word; word++) {
        visit(scan, word[-1], *word);
        if (!takes_commands)
            continue;
        look_up(scan, *word, 0);
        AUTO_FREE char *copy = strpbrk(*word, SEPARATORS) ? strdup(*word) : NULL;
        if (copy)
            scan_words(scan, copy, 0);
    }
}
