#include "cli/record_options.h"

#include "base/file.h"
#include "cli/choices.h"
#include "cli/options.h"
#include "cli/record_events.h"

enum {
    DEFAULT_HZ = 999,
    DEFAULT_ALLOC_INTERVAL_BYTES = 512 * KIB,
    CLOCK_LIMIT_HZ = 100000 /* the kernel's timers fire at most each 10 µs */
};

#define FIELD(name) offsetof(struct record_options, name)

const struct command_option target_options[] = {
    {"pid", 'p', OPTION_STRINGS, FIELD(pids), "PID[,PID]", "these processes, and their new threads and children"},
    {"name", 0, OPTION_PATTERN, FIELD(target.name), "RE", "the processes whose name matches, and their new children"},
    {"cgroup", 0, OPTION_STRING, FIELD(target.cgroup), "PATH", "everything in or below this cgroup"},
    {"all-cpus", 'a', OPTION_FLAG, FIELD(target.everything), NULL, "every process"},
    {0},
};

static const struct command_option recording_options[] = {
    {"output", 'o', OPTION_STRING, FIELD(output), "FILE", "profile.dwell, or a name like flame.svg for that format"},
    {"freq", 'F', OPTION_STRING, FIELD(frequency), "HZ", "samples for each second of CPU time: 999, or max"},
    {"event", 'e', OPTION_STRINGS, FIELD(events), "EVENTS",
     "wall (CPU time and waits: the default), cpu, alloc, syscalls, or what `dwell list` shows; or a list",
     COMMON_EVENTS},
    {"count", 'c', OPTION_STRING, FIELD(hit_period), "N", "sample once in N of each tracepoint or perf event"},
    {"data", 0, OPTION_FLAG, FIELD(data), NULL, "keep the address, latency and source that a CPU's event gives"},
    {"branch-any", 'b', OPTION_FLAG, FIELD(any_branch), NULL,
     "keep the CPU's last branches with each sample of its events"},
    {"branch-filter", 'j', OPTION_STRING, FIELD(branch_filter), "KINDS",
     "keep only some kinds of branch, such as any_call,u; or stack",
     "any, any_call, any_ret, call, ind_call, ind_jmp, cond, stack, u, k"},
    {"alloc-interval", 0, OPTION_STRING, FIELD(alloc_interval), "SIZE",
     "bytes between samples of alloc: 512K, or 0 for every call"},
    {"duration", 'd', OPTION_DURATION, FIELD(duration_ns), "DURATION", "stop after this long, such as 10s"},
    {"delay", 0, OPTION_DURATION, FIELD(delay_ns), "DURATION", "skip this much of the start"},
    {"loop", 0, OPTION_DURATION, FIELD(loop_ns), "DURATION", "a new file each period; FILE may have %t, %p and %n"},
    {"keep", 0, OPTION_STRING, FIELD(keep), "N", "with --loop: remove all but the last N files"},
    {"asprof", 0, OPTION_STRING, FIELD(asprof), "WORDS", "async-profiler's command, such as nativemem,file=x.jfr"},
    {"runtime-options", 0, OPTION_STRING, FIELD(runtime_options), "WHEN",
     "add options that name its code to a runtime's environment: auto, always or never", "auto, always, never"},
    {"debug-dir", 0, OPTION_STRINGS, FIELD(debug_directories), "DIR", "look for debug files in DIR/.build-id too"},
    {"sysroot", 0, OPTION_STRING, FIELD(sysroot), "DIR", "look for debug files in DIR/usr/lib/debug too"},
    DOWNLOAD_OPTIONS(FIELD(downloads)),
    {0},
};

static const struct command_option page_options[] = {
    OMISSION_OPTIONS(FIELD(omit)),
    {0},
};

static const struct command_option rare_options[] = {
    {"call-stacks", 'g', OPTION_FLAG, FIELD(ignored_flag), NULL, "as in perf; stacks are always recorded"},
    {"call-graph", 0, OPTION_STRING, FIELD(ignored_text), "MODE", "as in perf; it has no effect"},
    {"collector", 0, OPTION_STRING, FIELD(collector), "bpf|perf", "for diagnosis: use this collector or fail"},
    {"check-walks", 0, OPTION_FLAG, FIELD(check_walks), NULL, "for diagnosis: repeat each of the kernel's walks"},
    {"beside", 0, OPTION_STRING, FIELD(beside), "PID", NULL}, /* for libdwell.so */
    {0},
};

const struct option_group record_option_groups[] = {
    {TARGETS_TITLE, target_options},
    {"Recording", recording_options},
    {OMISSIONS_TITLE, page_options},
    {"Seldom needed", rare_options},
    {0},
};

uint32_t record_options_highest_frequency(void)
{
    long long limit = file_read_integer("/proc/sys/kernel/perf_event_max_sample_rate", CLOCK_LIMIT_HZ);
    return (uint32_t)MAX(MIN(limit, CLOCK_LIMIT_HZ), 1);
}

static struct error *parse_frequency(const char *text, uint32_t *ret)
{
    long long limit = record_options_highest_frequency();
    if (!text || strcmp(text, "max") == 0) {
        *ret = (uint32_t)(text ? limit : MIN(limit, DEFAULT_HZ));
        return NULL;
    }
    char *end;
    long long hz = strtoll(text, &end, 10);
    if (*end || hz < 1 || hz > CLOCK_LIMIT_HZ)
        return error_new("-F takes a number from 1 to %d, not '%s'", CLOCK_LIMIT_HZ, text);
    if (hz > limit)
        return error_new("-F %lld is above this kernel's limit of %lld; raise that with `sudo sysctl "
                         "kernel.perf_event_max_sample_rate=%lld`",
                         hz, limit, hz);
    if (rate_keeps_step((uint64_t)hz))
        command_note("%lld Hz can keep step with a program's timers, and then misses or overcounts the work that they "
                     "start; -F %lld does not",
                     hz, hz - 1);
    *ret = (uint32_t)hz;
    return NULL;
}

static struct error *parse_alloc_interval(const char *text, struct recorder_settings *settings)
{
    settings->alloc_interval_bytes = DEFAULT_ALLOC_INTERVAL_BYTES;
    if (!text)
        return NULL;
    if (!settings->heap)
        return error_new("--alloc-interval needs -e alloc");
    TRY(error_wrap(parse_size(text, &settings->alloc_interval_bytes), "--alloc-interval"));
    if (settings->alloc_interval_bytes > MAX_ALLOC_INTERVAL_BYTES)
        return error_new("--alloc-interval takes at most 1G, not '%s'", text);
    return NULL;
}

static struct error *parse_collector(const char *text, enum collector_kind *ret)
{
    *ret = !text ? COLLECTOR_IMPORT : strcmp(text, "bpf") == 0 ? COLLECTOR_BPF : COLLECTOR_PERF;
    if (*ret == COLLECTOR_PERF && strcmp(text, "perf") != 0)
        return error_new("--collector takes bpf or perf, not '%s'", text);
    return NULL;
}

struct error *record_options_apply(const struct record_options *options, struct recorder_settings *settings)
{
    settings->delay_ns = options->delay_ns;
    settings->duration_ns = options->duration_ns;
    settings->check_walks = options->check_walks;
    TRY(parse_frequency(options->frequency, &settings->frequency_hz));
    TRY(record_events_choose(options, settings));
    TRY(parse_alloc_interval(options->alloc_interval, settings));
    return parse_collector(options->collector, &settings->collector);
}

struct error *record_options_target(struct record_options *options, char **operands, struct target *target)
{
    options->target.command = operands[0] ? operands : NULL;
    options->target.pid_lists = options->beside ? &options->beside : options->pids.strings.items;
    options->target.pid_list_count = options->beside ? 1 : options->pids.strings.count;
    return target_init(target, &options->target);
}

struct error *record_options_add_for_runtimes(const struct record_options *options, struct runtime_options *added,
                                              struct recorder_settings *settings)
{
    static const char *const policies[] = {
        [RUNTIME_OPTIONS_AUTO] = "auto", [RUNTIME_OPTIONS_ALWAYS] = "always", [RUNTIME_OPTIONS_NEVER] = "never"};
    size_t policy = RUNTIME_OPTIONS_AUTO;
    while (options->runtime_options && strcmp(options->runtime_options, policies[policy]) != 0) {
        if (++policy == ARRAY_SIZE(policies))
            return error_new("--runtime-options takes auto, always or never, not '%s'", options->runtime_options);
    }
    if (!settings->target->is_command)
        return NULL;
    TRY(runtime_options_choose(added, (enum runtime_options_policy)policy, options->target.command));
    settings->added_options = added->added;
    for (size_t i = 0; i < added->notes.count; i++)
        command_note("%s", added->notes.messages[i]);
    return NULL;
}

struct debug_search record_options_search(const struct record_options *options)
{
    const struct string_list *directories = &options->debug_directories;
    return (struct debug_search){directories->strings.items, directories->strings.count, options->sysroot};
}
