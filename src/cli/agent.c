#include "service/agent/agent.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "cli/agent_check.h"
#include "cli/options.h"
#include "cli/output.h"
#include "cli/supervisor.h"
#include "collect/support.h"
#include "record/pace.h"
#include "service/agent/monitor.h"

#define DEFAULT_STORAGE "dwell-spool"
#define DEFAULT_SPOOL_SIZE "256M"
#define DEFAULT_DEBUG_MEMORY "16M"
#define DEFAULT_ADDRESS "127.0.0.1:12345"
#define LEAST_SPOOL_BYTES MIB
#define SHORTEST_INTERVAL_NS SECOND_NS

/* What takes the place of a file. */
struct direct_options {
    const char *url, *token_file, *frequency;
    uint64_t interval_ns;
    struct string_list labels;
    bool waits, otlp;
};

struct agent_options {
    const char *config_path;
    const char *storage_path, *max_spool, *debug_memory, *address;
    struct string_list debug_directories;
    bool check, json;
    struct direct_options direct;

    const char *config_format, *unused_string; /* Alloy's */
    bool unused_flag;
};

static struct error *add_label(struct label_set *labels, const char *pair)
{
    size_t length = strspn(pair, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_.");
    if (!length || pair[length] != '=' || !pair[length + 1] || string_starts_with(pair, "__"))
        return error_new(
            "--label: '%s' is not like region=eu; a name has letters, digits, _ and ., and no __ at its start", pair);
    return label_set_put(labels, (struct text){pair, length}, text_of(pair + length + 1));
}

static struct error *adjust_profiler(const struct direct_options *options, struct config_profiler *profiler)
{
    uint64_t frequency_hz = profiler->frequency_hz;
    TRY(options->frequency ? error_wrap(parse_number(options->frequency, &frequency_hz), "--freq") : NULL);
    if (!frequency_hz || frequency_hz > CONFIG_HIGHEST_FREQUENCY_HZ)
        return error_new("--freq takes from 1 to %d", CONFIG_HIGHEST_FREQUENCY_HZ);
    if (rate_keeps_step(frequency_hz))
        command_note("-F %" PRIu64 " " CONFIG_ROUND_RATE_WARNING, frequency_hz);
    profiler->frequency_hz = (uint32_t)frequency_hz;
    profiler->waits = options->waits;
    profiler->interval_ns = options->interval_ns ? options->interval_ns : profiler->interval_ns;
    if (profiler->interval_ns < SHORTEST_INTERVAL_NS || profiler->interval_ns > CONFIG_LONGEST_INTERVAL_NS)
        return error_new("--interval takes from 1s to 10m");
    return NULL;
}

static struct error *configure_directly(const struct direct_options *options, struct config **ret)
{
    CLEANUP(endpoint_deinit) struct endpoint endpoint;
    endpoint_init(&endpoint);
    endpoint.protocol = options->otlp ? PROTOCOL_OTLP : PROTOCOL_CONNECT;
    TRY_ALLOC(endpoint.url = strdup(options->url));
    TRY_ALLOC(!options->token_file || (endpoint.credentials.path = strdup(options->token_file)));
    TRY(endpoint_check(&endpoint));

    CLEANUP(config_destroy_pointer) struct config *config = NULL;
    TRY(config_create_default(&endpoint, &config));
    TRY(adjust_profiler(options, &config->profilers.items[0]));
    VECTOR_EACH(pair, &options->labels.strings)
        TRY(add_label(&config->writers.items[0].external_labels, *pair));
    *ret = TAKE(config);
    return NULL;
}

static struct error *load(void *context, struct config **ret)
{
    const struct agent_options *options = context;
    if (!options->config_path)
        return configure_directly(&options->direct, ret);
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    TRY(config_load(options->config_path, &warnings, ret));
    for (size_t i = 0; i < warnings.count; i++)
        command_note("%s", warnings.messages[i]);
    if (warnings.omitted)
        command_note("%s: and %" PRIu64 " more warnings", options->config_path, warnings.omitted);
    return NULL;
}

static void note(void *context, const char *line)
{
    (void)context;
    command_note("%s", line);
}

static struct error *check(struct agent_options *options)
{
    CLEANUP(config_destroy_pointer) struct config *config = NULL;
    TRY(load(options, &config));
    return agent_check(config, options->json);
}

/* A fault in the configuration is the more useful one to hear of, since finding it needs no privileges. */
static struct error *check_privileges(struct agent_options *options)
{
    enum bpf_obstacle obstacle = support_bpf_obstacle();
    if (obstacle == BPF_USABLE && geteuid() != 0 && readlink("/proc/1/exe", &(char){0}, 1) < 0 && errno == EACCES)
        command_note("other users' processes cannot be read, so they will be missing or lack labels: run the agent "
                     "with sudo, or give it CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH too");
    if (obstacle == BPF_USABLE)
        return NULL;
    CLEANUP(config_destroy_pointer) struct config *config = NULL;
    TRY(load(options, &config));
    if (obstacle != BPF_NO_PRIVILEGES)
        return error_new("the agent cannot use BPF here: %s; `dwell doctor` says more", support_describe(obstacle));
    return error_new("the agent needs root: run it with sudo, or give it CAP_BPF, CAP_PERFMON, CAP_SYS_PTRACE, "
                     "CAP_DAC_READ_SEARCH and CAP_SYSLOG, and CAP_SYS_ADMIN where kernel.perf_event_paranoid is 3; "
                     "--check needs none of them");
}

/* SIGHUP reloads also under nohup, which has it ignored. */
static struct error *catch_signals(struct supervisor *supervisor)
{
    signal(SIGHUP, SIG_DFL);
    return supervisor_prepare(supervisor);
}

/* Profiling goes on without the server, unless the user has said where that is to be. */
static struct error *start_monitor(struct agent *agent, const union listen_address *address, bool is_asked_for,
                                   struct http_server **ret)
{
    CLEANUP(error_free_pointer) struct error *error = monitor_create(agent, address, ret);
    char text[LISTEN_ADDRESS_BYTES];
    if (!error)
        command_note("profiling; metrics are at http://%s/metrics",
                     listen_address_format(http_server_address(*ret), text));
    else if (!is_asked_for)
        command_note("profiling, but without /metrics: %s; --server.http.listen-addr gives another address",
                     error->message);
    return is_asked_for ? TAKE(error) : NULL;
}

static struct error *profile(struct agent_options *options, struct agent_settings *settings,
                             const union listen_address *address)
{
    TRY(check_privileges(options));
    struct supervisor supervisor = supervisor_of(false);
    TRY(catch_signals(&supervisor));
    AUTO_CLOSE int signal_fd = supervisor.signal_fd;
    settings->signal_fd = signal_fd;

    CLEANUP(agent_destroy_pointer) struct agent *agent = NULL;
    CLEANUP(http_server_destroy_pointer) struct http_server *monitor = NULL;
    TRY(agent_create(settings, &agent));
    TRY(start_monitor(agent, address, options->address, &monitor));
    agent_run(agent);
    return NULL;
}

static struct error *read_operands(struct agent_options *options, size_t count, char **operands)
{
    size_t first = count == 2 && strcmp(operands[0], "run") == 0; /* as in `alloy run CONFIG` */
    if (count > first + 1)
        return error_new("the agent takes one file, or one folder of *.alloy files");
    options->config_path = operands[first];
    const struct direct_options *direct = &options->direct;
    if (!options->config_path && !direct->url)
        return error_new("give a configuration file, or --url URL to profile everything");
    if (options->config_path && (direct->url || direct->token_file || direct->frequency || direct->interval_ns ||
                                 direct->labels.strings.count || direct->waits || direct->otlp))
        return error_new("--url and the options that go with it are for running without a file; "
                         "say the same in %s",
                         options->config_path);
    if (options->json && !options->check)
        return error_new("--json goes with --check");
    if (options->config_format && strcmp(options->config_format, "alloy") != 0)
        return error_new("--config.format: only alloy is read");
    return NULL;
}

static struct error *act(struct agent_options *options, size_t operand_count, char **operands)
{
    TRY(read_operands(options, operand_count, operands));
    struct debug_search search = {options->debug_directories.strings.items, options->debug_directories.strings.count};
    struct agent_settings settings = {
        .storage_path = options->storage_path ? options->storage_path : DEFAULT_STORAGE,
        .search = &search,
        .load = load,
        .note = note,
        .context = options,
    };
    const char *max_spool = options->max_spool ? options->max_spool : DEFAULT_SPOOL_SIZE;
    TRY(error_wrap(parse_size(max_spool, &settings.max_spool_bytes), "--max-spool"));
    if (settings.max_spool_bytes < LEAST_SPOOL_BYTES)
        return error_new("--max-spool takes 1M or more");
    const char *debug_memory = options->debug_memory ? options->debug_memory : DEFAULT_DEBUG_MEMORY;
    TRY(error_wrap(parse_size(debug_memory, &settings.dwarf_budget_bytes), "--debug-memory"));
    search.skips_lines = !settings.dwarf_budget_bytes;
    union listen_address address;
    TRY(error_wrap(listen_address_parse(options->address ? options->address : DEFAULT_ADDRESS, &address),
                   "--server.http.listen-addr"));
    return options->check ? check(options) : profile(options, &settings, &address);
}

static int run(void *settings, size_t operand_count, char **operands)
{
    return output_status(act(settings, operand_count, operands));
}

#define FIELD(name) offsetof(struct agent_options, name)

static const struct command_option general_options[] = {
    {"check", 0, OPTION_FLAG, FIELD(check), NULL, "validate, list what would be profiled, and exit"},
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "write that list as JSON"},
    {"storage.path", 0, OPTION_STRING, FIELD(storage_path), "DIR",
     "where profiles wait to be pushed: " DEFAULT_STORAGE},
    {"max-spool", 0, OPTION_STRING, FIELD(max_spool), "SIZE",
     "how much may wait for each endpoint: " DEFAULT_SPOOL_SIZE},
    {"server.http.listen-addr", 0, OPTION_STRING, FIELD(address), "ADDR", "of /metrics: " DEFAULT_ADDRESS},
    {"debug-dir", 0, OPTION_STRINGS, FIELD(debug_directories), "DIR", "look for debug files in DIR/.build-id too"},
    {"debug-memory", 0, OPTION_STRING, FIELD(debug_memory), "SIZE",
     "for the DWARF that names inlined calls: " DEFAULT_DEBUG_MEMORY "; 0 reads none"},

    /* Those of `alloy run` that can be ignored without harm. */
    {"config.format", 0, OPTION_STRING, FIELD(config_format), "FORMAT"},
    {"disable-reporting", 0, OPTION_FLAG, FIELD(unused_flag), "BOOLEAN"},
    {"feature.community-components.enabled", 0, OPTION_FLAG, FIELD(unused_flag), "BOOLEAN"},
    {"server.http.disable-support-bundle", 0, OPTION_FLAG, FIELD(unused_flag), "BOOLEAN"},
    {"server.http.enable-pprof", 0, OPTION_FLAG, FIELD(unused_flag), "BOOLEAN"},
    {"server.http.memory-addr", 0, OPTION_STRING, FIELD(unused_string), "ADDR"},
    {"server.http.ui-path-prefix", 0, OPTION_STRING, FIELD(unused_string), "PATH"},
    {"stability.level", 0, OPTION_STRING, FIELD(unused_string), "LEVEL"},
    {0},
};

static const struct command_option direct_options[] = {
    {"url", 0, OPTION_STRING, FIELD(direct.url), "URL", "profile every process, and push to this server"},
    {"freq", 'F', OPTION_STRING, FIELD(direct.frequency), "HZ", "samples for each second of CPU time: 19"},
    {"waits", 0, OPTION_FLAG, FIELD(direct.waits), NULL, "also record time off the CPU"},
    {"interval", 0, OPTION_DURATION, FIELD(direct.interval_ns), "DURATION", "between pushes: 15s"},
    {"label", 0, OPTION_STRINGS, FIELD(direct.labels), "NAME=VALUE", "add this label to every profile"},
    {"token-file", 0, OPTION_STRING, FIELD(direct.token_file), "FILE", "send the bearer token that is in FILE"},
    {"otlp", 0, OPTION_FLAG, FIELD(direct.otlp), NULL, "push by OTLP/HTTP, not by Pyroscope's API"},
    {0},
};

const struct command agent_command = {
    .name = "agent",
    .summary = "Profile continuously and push, as Grafana Alloy does",
    .usage = "(CONFIG | --url URL) [OPTION...]",
    .operand = "FILE",
    .examples = "sudo dwell agent --url http://127.0.0.1:4040\n"
                "sudo dwell agent --url http://127.0.0.1:4040 --waits --label region=eu\n"
                "dwell agent config.alloy --check\n"
                "sudo dwell agent config.alloy --storage.path /var/lib/dwell\n",
    .groups = (const struct option_group[]){{"Options", general_options}, {"Without a file", direct_options}, {0}},
    .settings_bytes = sizeof(struct agent_options),
    .run = run,
};
