#include "cli/trace_options.h"

#include <ctype.h>

#include "cli/options.h"
#include "cli/record_options.h"
#include "record/trace_presets.h"

#define SMALLEST_BUFFER_BYTES (8 * KIB)
#define LARGEST_BUFFER_BYTES (4096 * MIB)

#define FIELD(name) offsetof(struct trace_options, name)

static const struct command_option event_options[] = {
    {"event", 'e', OPTION_IN_SEQUENCE, FIELD(events), "SYSTEM:EVENT", "or either alone, with globs; or all"},
    {"filter", 'f', OPTION_IN_SEQUENCE, FIELD(events), "FILTER", "for the -e before it, such as 'prev_pid == 1'"},
    {"", 'v', OPTION_IN_SEQUENCE, FIELD(events), NULL, "each -e after this leaves its events out"},
    {"ignore-missing", 'i', OPTION_FLAG, FIELD(ignores_missing), NULL, "go on without those that this kernel lacks"},
    {"preset", 0, OPTION_STRINGS, FIELD(presets), "NAME[,NAME]", "what this kernel has of " TRACE_PRESET_NAMES,
     TRACE_PRESET_NAMES},
    {"profile", 0, OPTION_FLAG, FIELD(profiles), NULL, "CPU samples and waits too, with stacks"},
    {0},
};

static const struct command_option scope_options[] = {
    {"follow", 'F', OPTION_FLAG, FIELD(follows_command), NULL, "only COMMAND, its threads and its children"},
    {"pid", 'P', OPTION_STRINGS, FIELD(pids), "PID[,PID]", "only these processes, and their new threads and children"},
    {"", 'p', OPTION_STRINGS, FIELD(pids), "PID[,PID]", "the same as -P"},
    {"all-cpus", 'a', OPTION_FLAG, FIELD(everything), NULL, NULL},
    {0},
};

static const struct command_option recording_options[] = {
    {"output", 'o', OPTION_STRING, FIELD(output), "FILE", "profile.dwell, or a name like trace.dat for that format"},
    {"duration", 'd', OPTION_DURATION, FIELD(duration_ns), "DURATION", "stop after this long, such as 10s"},
    {"buffer-size", 'b', OPTION_STRING, FIELD(buffer_size), "SIZE",
     "of each CPU's buffer: 8M, less with many CPUs; a bare number is KiB"},
    {"freq", 0, OPTION_STRING, FIELD(frequency), "HZ", "with --profile: samples for each second of CPU time"},
    {"quiet", 'q', OPTION_FLAG, FIELD(quiet), NULL, "no progress and no summary"},
    {"", 'c', OPTION_FLAG, FIELD(ignored_flag), NULL, "as in trace-cmd; children are always followed"},
    {"", 'C', OPTION_STRING, FIELD(clock), "mono", "as in trace-cmd; the clock is always mono", "mono"},
    {0},
};

const struct option_group trace_option_groups[] = {
    {"Events", event_options},
    {"Targets (without one, the whole machine, and COMMAND only sets how long)", scope_options},
    {"Recording", recording_options},
    {0},
};

static struct error *add_filter(struct trace_request *request, const char *filter)
{
    struct trace_wish *wish = request->wishes.count ? &request->wishes.items[request->wishes.count - 1] : NULL;
    if (!wish || wish->excludes)
        return error_new("-f must follow an -e that is to be recorded");
    buffer_printf(&wish->filter, "%s(%s)", wish->filter.length ? " && " : "", filter);
    TRY_ALLOC(!wish->filter.failed);
    return NULL;
}

static struct error *add_presets(struct trace_request *request, const char *names)
{
    for (const char *at = names;; at++) {
        struct text name = {at, strcspn(at, ",")};
        TRY(trace_request_preset(request, name));
        at += name.length;
        if (!*at)
            return NULL;
    }
}

static struct error *read_events(const struct trace_options *options, struct trace_request *request)
{
    request->ignores_missing = options->ignores_missing;
    bool excludes = false;
    VECTOR_EACH(given, &options->events.given) {
        excludes |= given->letter == 'v';
        if (given->letter == 'e')
            TRY_ALLOC(
                VECTOR_PUSH(&request->wishes, (struct trace_wish){.pattern = given->value, .excludes = excludes}));
        TRY(given->letter == 'f' ? add_filter(request, given->value) : NULL);
    }
    VECTOR_EACH(names, &options->presets.strings)
        TRY(add_presets(request, *names));
    if (!request->wishes.count && !request->presets.count)
        return error_new("nothing to trace: give -e SYSTEM:EVENT, or --preset with one of " TRACE_PRESET_NAMES);
    return NULL;
}

static struct error *read_buffer_size(const char *text, size_t *ret)
{
    uint64_t size;
    TRY(error_wrap(parse_size(text, &size), "-b"));
    *ret = isdigit((unsigned char)text[strlen(text) - 1]) ? MIN(size, LARGEST_BUFFER_BYTES) * KIB : size;
    if (*ret < SMALLEST_BUFFER_BYTES || *ret > LARGEST_BUFFER_BYTES)
        return error_new("-b takes from 8K to 4G, not '%s'", text);
    return NULL;
}

static struct error *read_target(const struct trace_options *options, char **operands, struct target *target)
{
    size_t pid_list_count = options->pids.strings.count;
    if (options->follows_command + !!pid_list_count + options->everything > 1)
        return error_new("choose one of -F, -P and -a");
    if (options->follows_command && !operands[0])
        return error_new("-F needs a command; for a running process, give -P PID");
    VECTOR_EACH(list, &options->pids.strings) {
        if (isalpha((unsigned char)**list))
            return error_new("-p takes process ids; dwell has none of trace-cmd's plugins, such as '%s'", *list);
    }
    struct target_request request = {
        .pid_lists = options->pids.strings.items,
        .pid_list_count = pid_list_count,
        .everything = !options->follows_command && !pid_list_count,
        .command = operands[0] ? operands : NULL,
    };
    return target_init(target, &request);
}

struct error *trace_options_apply(const struct trace_options *options, char **operands, struct trace_request *request,
                                  struct tracer_settings *settings)
{
    if (options->clock && strcmp(options->clock, "mono") != 0)
        return error_new("-C takes only mono, the clock of samples and of vertical blanks, not '%s'", options->clock);
    if (options->frequency && !options->profiles)
        return error_new("--freq needs --profile");
    settings->request = request;
    settings->profiles = options->profiles;
    struct record_options recording = {.frequency = options->frequency, .duration_ns = options->duration_ns};
    TRY(record_options_apply(&recording, &settings->recording));
    TRY(options->buffer_size ? read_buffer_size(options->buffer_size, &settings->cpu_buffer_bytes) : NULL);
    TRY(read_events(options, request));
    return read_target(options, operands, settings->recording.target);
}
