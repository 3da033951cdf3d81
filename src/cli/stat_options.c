#include "cli/stat_options.h"

#include "cli/choices.h"
#include "cli/options.h"

#define MOST_RUNS 1000000
#define SHORTEST_INTERVAL_NS (10 * MILLISECOND_NS)

#define FIELD(name) offsetof(struct stat_options, name)

static const struct command_option counting_options[] = {
    {"event", 'e', OPTION_STRINGS, FIELD(shared.events), "EVENTS",
     "count these, in perf's syntax; `dwell list` names them", COMMON_COUNTERS},
    {"topdown", 0, OPTION_FLAG, FIELD(topdown), NULL, "add the top-down analysis to -e, or fail without it"},
    {"no-topdown", 0, OPTION_FLAG, FIELD(no_topdown), NULL, "leave it out, so that fewer events share the PMU"},
    {"repeat", 'r', OPTION_STRING, FIELD(repeat), "N", "run N times, and show the mean and the spread"},
    {"interval", 'I', OPTION_STRING, FIELD(interval), "DURATION",
     "show each period too; a bare number is milliseconds"},
    {"duration", 'd', OPTION_DURATION, FIELD(shared.duration_ns), "DURATION", "stop after this long, such as 10s"},
    {"delay", 0, OPTION_DURATION, FIELD(shared.delay_ns), "DURATION", "skip this much of the start"},
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "write JSON; with -I, a line for each period"},
    {"output", 'o', OPTION_STRING, FIELD(shared.output), "OUT", "write there, apart from the command's output"},
    {0},
};

const struct option_group stat_option_groups[] = {
    {"Targets (with one of these, COMMAND only sets how long to count)", target_options, FIELD(shared)},
    {"Counting", counting_options},
    {0},
};

static struct error *parse_runs(const struct stat_options *options, bool has_command, uint64_t *ret)
{
    *ret = 1;
    TRY(options->repeat ? error_wrap(parse_number(options->repeat, ret), "-r") : NULL);
    if (!*ret || *ret > MOST_RUNS)
        return error_new("-r takes a number from 1 to %d, not '%s'", MOST_RUNS, options->repeat);
    if (*ret > 1 && options->interval)
        return error_new("choose one of -r and -I");
    if (*ret > 1 && !has_command && !options->shared.duration_ns)
        return error_new("-r needs a command, or -d, to end each run");
    return NULL;
}

static struct error *parse_interval(const char *text, uint64_t *ret)
{
    TRY(error_wrap(parse_duration(text, ret), "-I"));
    if (!text[strspn(text, "0123456789.")])
        *ret /= SECOND_NS / MILLISECOND_NS;
    return *ret < SHORTEST_INTERVAL_NS ? error_new("-I takes at least 10ms, not '%s'", text) : NULL;
}

struct error *stat_options_apply(struct stat_options *options, char **operands, struct target *target,
                                 struct stat_settings *settings)
{
    const struct record_options *shared = &options->shared;
    if (!operands[0] && !shared->pids.strings.count && !shared->target.name && !shared->target.cgroup &&
        !shared->target.everything)
        return error_new("nothing to count: give a command, -p PID, --name RE, --cgroup PATH or -a");
    if (options->topdown && options->no_topdown)
        return error_new("choose one of --topdown and --no-topdown");
    TRY(parse_runs(options, operands[0], &settings->runs));
    TRY(options->interval ? parse_interval(options->interval, &settings->interval_ns) : NULL);
    settings->request = (struct count_request){
        .event_lists = shared->events.strings.items,
        .event_list_count = shared->events.strings.count,
        .needs_topdown = options->topdown,
        .omits_topdown = options->no_topdown,
        .is_whole_machine = shared->target.everything,
    };
    return record_options_target(&options->shared, operands, target);
}
