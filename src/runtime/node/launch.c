#include "runtime/node/launch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/file.h"
#include "object/symbol_table.h"
#include "runtime/command_scan.h"
#include "runtime/node/node.h"

enum {
    NEAR_PIDS = 4096,          /* how many processes a command is taken to start */
    USUAL_PID_LIMIT = 1 << 15, /* if the kernel does not say */
    OLDEST_LIBRARY = 93,       /* libnode.so.93 is Node 16 */
};

#define OLDEST_EXPORT "node_api_symbol_for" /* came with Node 16.15 */
#define NO_NAMES "JavaScript will have no names, since "

static const char *const programs[] = {"node", "nodejs", "npm", "npx", "yarn", "pnpm", "corepack", NULL};
static const char *const user_changers[] = {"runuser", "setpriv", "su", "gosu", "su-exec", "setuidgid", NULL};
static const char *const sandboxes[] = {"chroot", "nsenter", "bwrap", "firejail", "nsjail", "minijail0", NULL};

/* What the words of the command suggest. */
struct signs {
    bool asks_for_logs, uses_snapshot;
    bool changes_user, changes_root, changes_pids;
    bool enters_locked_folder, enters_private_folder; /* one that this user, or another, may not write in */
};

bool node_words_ask_for_logs(struct text words)
{
    static const char *const options[] = {"--perf-basic", "--perf_basic", "--perf-prof", "--perf_prof",
                                          "--prof",       "--logfile",    "--log-code",  "--log-all",
                                          "--log-ic",     "--log-deopt",  "--log-maps",  "--ll-prof"};
    for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
        size_t length = strlen(options[i]);
        for (size_t at = 0; at + length <= words.length; at++) {
            bool ends = at + length == words.length || words.bytes[at + length] < 'a'; /* unlike --profile */
            if (ends && memcmp(words.bytes + at, options[i], length) == 0)
                return true;
        }
    }
    return false;
}

static bool is_writable(const char *folder)
{
    return access(folder, W_OK | X_OK) == 0;
}

static void note_folder(struct signs *signs, const char *path)
{
    struct stat status;
    if (stat(path, &status) || !S_ISDIR(status.st_mode))
        return;
    signs->enters_locked_folder |= !is_writable(path);
    signs->enters_private_folder |= !(status.st_mode & S_IWOTH);
}

static void note_word(void *context, const char *previous, const char *word)
{
    struct signs *signs = context;
    const char *name = path_base_name(word);
    signs->asks_for_logs |= node_words_ask_for_logs(text_of(word));
    signs->uses_snapshot |= string_starts_with(word, "--snapshot-blob") || string_starts_with(word, "--build-snapshot");
    signs->changes_user |= word_is_among(name, user_changers);
    signs->changes_root |= word_is_among(name, sandboxes);
    signs->changes_pids |= strcmp(name, "unshare") == 0;
    if (strcmp(previous, "cd") == 0)
        note_folder(signs, word);
}

static bool may_get_pid(const struct signs *signs, unsigned long pid, unsigned long limit)
{
    if (signs->changes_pids && pid <= NEAR_PIDS)
        return true;
    unsigned long ahead = (pid + limit - (unsigned long)getpid()) % limit;
    return pid < limit && ahead <= NEAR_PIDS && kill((pid_t)pid, 0) < 0 && errno == ESRCH;
}

/* The pid of a map that the command might have to replace, and could not; or 0. */
static unsigned long find_map_in_the_way(const struct signs *signs)
{
    DIR *folder = opendir("/tmp");
    if (!folder)
        return 0;
    long long limit = MAX(file_read_integer("/proc/sys/kernel/pid_max", USUAL_PID_LIMIT), 1);
    unsigned long found = 0;
    for (const struct dirent *entry; !found && (entry = readdir(folder));) {
        char *end = NULL;
        unsigned long pid = string_starts_with(entry->d_name, "perf-") ? strtoul(entry->d_name + 5, &end, 10) : 0;
        struct stat status;
        if (!pid || strcmp(end, ".map") != 0 || fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW))
            continue;
        bool is_own = S_ISREG(status.st_mode) && status.st_uid == geteuid() && !signs->changes_user;
        found = !is_own && may_get_pid(signs, pid, (unsigned long)limit) ? pid : 0;
    }
    closedir(folder);
    return found;
}

/* What follows `start` among the names of the libraries that a file needs, or NULL. */
static const char *find_library(struct elf_file *file, const char *start)
{
    struct elf_section names;
    if (!elf_file_stored_section(file, ".dynstr", &names) || !names.size || names.bytes[names.size - 1])
        return NULL;
    const char *found = memmem(names.bytes, names.size, start, strlen(start));
    return found ? found + strlen(start) : NULL;
}

/* An old Node refuses to start with the options, and a packaged Electron complains of them. */
static bool may_refuse_options(const char *path)
{
    CLEANUP(elf_file_close_pointer) struct elf_file *file = NULL;
    error_free(elf_file_open(path, &file));
    if (!file)
        return false;
    if (!node_runtime.recognises(file)) {
        const char *version = find_library(file, "libnode.so.");
        return version && strtoul(version, NULL, 10) < OLDEST_LIBRARY;
    }
    Elf64_Sym symbol;
    return !symbol_find_export(file, OLDEST_EXPORT, &symbol) || find_library(file, "libffmpeg.so");
}

/* A reason to fear that the options would do harm, or NULL. */
static const char *find_doubt(const struct signs *signs, const char *binary)
{
    if (signs->changes_root)
        return "in a sandbox Node may be unable to write its map and its log";
    if (signs->enters_locked_folder)
        return "the command enters a directory where Node could not write its log";
    if (signs->changes_user && signs->enters_private_folder)
        return "as another user Node may be unable to write its log in the working directory";
    if (signs->uses_snapshot)
        return "a snapshot may work only with the options that it was built with";
    return may_refuse_options(binary) ? "Electron, or a Node older than 16, may refuse the options" : NULL;
}

static bool is_safe(const struct signs *signs, const char *doubt, struct warnings *notes)
{
    unsigned long pid = find_map_in_the_way(signs);
    if (!is_writable("/tmp"))
        warnings_add(notes, NO_NAMES "Node could not write its map in /tmp");
    else if (!is_writable("."))
        warnings_add(notes, NO_NAMES "Node could not write its log here; start from a directory that you may write in");
    else if (pid)
        warnings_add(notes, NO_NAMES "Node could not replace /tmp/perf-%lu.map; remove that file", pid);
    else if (doubt)
        warnings_add(notes, NO_NAMES "%s; `--runtime-options always` takes that risk", doubt);
    else
        return true;
    return false;
}

enum runtime_options_verdict node_judge_launch(char *const *command, bool is_forced, struct warnings *notes)
{
    struct signs signs = {0};
    struct command_scan scan = {.programs = programs, .kind = &node_runtime, .visit = note_word, .context = &signs};
    command_scan_run(&scan, command);
    if (!scan.leads_to_runtime && !is_forced)
        return RUNTIME_OPTIONS_WITHHOLD;
    note_folder(&signs, ".");
    if (!is_safe(&signs, is_forced ? NULL : find_doubt(&signs, scan.binary), notes))
        return RUNTIME_OPTIONS_WITHHOLD;
    const char *users = getenv("NODE_OPTIONS");
    bool wants_files = signs.asks_for_logs || (users && node_words_ask_for_logs(text_of(users)));
    return wants_files ? RUNTIME_OPTIONS_ADD : RUNTIME_OPTIONS_ADD_AND_TIDY;
}
