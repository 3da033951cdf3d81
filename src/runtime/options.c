#include "runtime/options.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>

#include "process/program.h"
#include "runtime/jvm/jvm.h"
#include "runtime/node/node.h"

enum {
    SCRIPT_BYTES = 32 << 10, /* how much of a script is looked through */
    MAX_SCRIPT_DEPTH = 3,
    MAX_LOOKUPS = 64,
    NEAR_PIDS = 4096, /* how many processes a command is taken to start */
};

#define SEPARATORS " \t\r\n;&|()`\"'{}"

struct recipe {
    const char *variable, *options;
    const char *const *programs;             /* that are the runtime, or are known to start it */
    const struct runtime_kind *kind;         /* to know it by under any other name */
    bool (*can_add)(struct warnings *notes); /* may be NULL */
};

static const char *const shells[] = {"sh", "dash", "bash", "zsh", "ksh", "ash", "busybox", "fish", NULL};
static const char *const wrappers[] = {"env",     "timeout", "nice",   "ionice",  "chrt",    "taskset", "numactl",
                                       "setpriv", "setsid",  "stdbuf", "nohup",   "time",    "xargs",   "unshare",
                                       "nsenter", "chroot",  "flock",  "prlimit", "runuser", NULL};

static bool is_among(const char *word, const char *const *list)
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

struct search {
    const struct recipe *recipe;
    size_t lookups;
    bool has_own_logs; /* the words that were seen ask V8 for its files */
};

static bool words_lead_to_runtime(struct search *search, char *text, unsigned depth);

/* NOLINTNEXTLINE(misc-no-recursion): MAX_SCRIPT_DEPTH deep */
static bool script_leads_to_runtime(struct search *search, const char *path, unsigned depth)
{
    struct stat status;
    if (depth == MAX_SCRIPT_DEPTH || stat(path, &status) || !S_ISREG(status.st_mode))
        return false;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    AUTO_FREE char *text = calloc(1, SCRIPT_BYTES + 1);
    if (fd < 0 || !text || read(fd, text, SCRIPT_BYTES) <= 0)
        return false;
    for (char *line = text; line; line = strchr(line, '\n')) {
        line += strspn(line, " \t\n");
        if (*line == '#')
            memset(line, ' ', strcspn(line, "\n"));
    }
    return words_lead_to_runtime(search, text, depth + 1);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool word_leads_to_runtime(struct search *search, const char *word, unsigned depth)
{
    if (is_among(path_base_name(word), search->recipe->programs))
        return true;
    /* Most words of a script are not commands, so there only paths are looked up. */
    bool is_path = strchr(word, '/');
    char script[PATH_MAX], binary[PATH_MAX];
    if (*word == '-' || (depth && !is_path) || search->lookups++ >= MAX_LOOKUPS)
        return false;
    CLEANUP(error_free_pointer) struct error *unknown = program_find(word, script);
    CLEANUP(error_free_pointer) struct error *error = unknown ? NULL : program_find_executed(script, binary);
    if (unknown || error)
        return false;
    bool is_shell_script =
        strcmp(script, binary) != 0 ? is_among(path_base_name(binary), shells) : text_ends_with(text_of(script), ".sh");
    return is_shell_script
               ? script_leads_to_runtime(search, script, depth)
               : is_among(path_base_name(binary), search->recipe->programs) || is_runtime(search->recipe->kind, binary);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static bool words_lead_to_runtime(struct search *search, char *text, unsigned depth)
{
    search->has_own_logs |= runtime_options_node_logs(text_of(text));
    char *rest;
    for (const char *word = strtok_r(text, SEPARATORS, &rest); word; word = strtok_r(NULL, SEPARATORS, &rest))
        if (word_leads_to_runtime(search, word, depth))
            return true;
    return false;
}

/* The arguments of any other program are not commands, as in `grep node`. */
static bool leads_to_runtime(struct search *search, char *const *command)
{
    bool leads = word_leads_to_runtime(search, command[0], 0);
    const char *name = path_base_name(command[0]);
    bool is_shell = is_among(name, shells);
    if (!leads && is_shell && command[1] && *command[1] != '-')
        leads = script_leads_to_runtime(search, command[1], 0);
    for (char *const *word = command + 1; *word; word++) {
        search->has_own_logs |= runtime_options_node_logs(text_of(*word));
        AUTO_FREE char *copy = !leads && (is_shell || is_among(name, wrappers)) ? strdup(*word) : NULL;
        leads = leads || (copy && (word_leads_to_runtime(search, copy, 0) || words_lead_to_runtime(search, copy, 0)));
    }
    return leads;
}

bool runtime_options_node_logs(struct text words)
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

/* V8 aborts if it cannot create its map. False, with a note, if that could happen. */
static bool can_write_maps(struct warnings *notes)
{
    DIR *folder = access("/tmp", W_OK) == 0 ? opendir("/tmp") : NULL;
    if (!folder) {
        warnings_add(notes, "JavaScript will have no names, since Node could not write its map in /tmp");
        return false;
    }
    const struct dirent *entry;
    while ((entry = readdir(folder))) {
        char *end = NULL;
        unsigned long pid = string_starts_with(entry->d_name, "perf-") ? strtoul(entry->d_name + 5, &end, 10) : 0;
        struct stat status;
        if (end && strcmp(end, ".map") == 0 && pid - (unsigned long)getpid() <= NEAR_PIDS &&
            fstatat(dirfd(folder), entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
            (status.st_uid != geteuid() || !S_ISREG(status.st_mode)) && kill((pid_t)pid, 0) < 0 && errno == ESRCH) {
            warnings_add(
                notes,
                "JavaScript will have no names, since Node could not replace /tmp/perf-%lu.map; remove that file", pid);
            break;
        }
    }
    closedir(folder);
    return !entry;
}

static const struct recipe recipes[RUNTIME_OPTIONS_COUNT] = {
    [RUNTIME_OPTIONS_NODE] = {"NODE_OPTIONS", NODE_NAMING_OPTIONS,
                              (const char *const[]){"node", "nodejs", "npm", "npx", "yarn", "pnpm", "corepack", NULL},
                              &node_runtime, can_write_maps},
    [RUNTIME_OPTIONS_JVM] = {"JAVA_TOOL_OPTIONS", JVM_DEBUG_OPTIONS,
                             (const char *const[]){"java", "javac", "mvn", "mvnw", "gradle", "gradlew", "sbt", NULL},
                             &jvm_runtime},
};

struct error *runtime_options_choose(struct runtime_options *options, enum runtime_options_policy policy,
                                     char *const *command)
{
    size_t count = 0;
    for (unsigned i = 0; policy != RUNTIME_OPTIONS_NEVER && i < ARRAY_SIZE(recipes); i++) {
        const struct recipe *recipe = &recipes[i];
        struct search search = {recipe};
        const char *users = getenv(recipe->variable);
        users = users ? users : "";
        if ((!leads_to_runtime(&search, command) && policy == RUNTIME_OPTIONS_AUTO) || strstr(users, recipe->options) ||
            (recipe->can_add && !recipe->can_add(&options->notes)))
            continue;
        /* Of two options that disagree, the later one wins. */
        char *variable;
        TRY_ALLOC(asprintf(&variable, "%s=%s%s%s", recipe->variable, recipe->options, *users ? " " : "", users) >= 0);
        options->variables[count++] = variable;
        warnings_add(&options->notes, "added %s to %s, which `--runtime-options never` leaves alone", recipe->options,
                     recipe->variable);
        if (!search.has_own_logs && !runtime_options_node_logs(text_of(users)))
            options->added |= 1U << i;
    }
    return NULL;
}

void runtime_options_deinit(struct runtime_options *options)
{
    for (char **variable = options->variables; *variable; variable++)
        free(*variable);
    warnings_deinit(&options->notes);
}
