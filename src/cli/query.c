#include "base/clock.h"
#include "cli/choices.h"
#include "cli/command.h"
#include "cli/export.h"
#include "cli/output.h"
#include "format/format.h"
#include "render/quantity.h"
#include "render/report.h"
#include "service/query/tables.h"

#define DEFAULT_URL "http://127.0.0.1:4040"
#define DEFAULT_FROM "1h"
#define DEFAULT_TIMEOUT_NS (120 * SECOND_NS)
#define LIST_NAMES "services, types, labels"

struct query_settings {
    const char *from, *until, *metric, *output, *format;
    const char *list, *values, *by;
    uint64_t step_ns;
    bool totals, json;
    struct omissions omit;

    const char *url, *token_file, *user, *tenant, *ca_file;
    struct string_list headers;
    uint64_t timeout_ns;
};

static const char *variable(const char *name)
{
    const char *value = getenv(name);
    return value && *value ? value : NULL;
}

static struct error *copy_string(char **into, const char *string)
{
    TRY_ALLOC(!string || (*into = strdup(string)));
    return NULL;
}

static struct error *add_header(struct endpoint *endpoint, const char *header)
{
    const char *colon = strchr(header, ':');
    if (!colon)
        return error_new("--header: expected 'NAME: VALUE'");
    return label_set_put(&endpoint->headers, (struct text){header, (size_t)(colon - header)},
                         text_trim_start(text_of(colon + 1)));
}

static struct error *describe_endpoint(const struct query_settings *settings, struct endpoint *endpoint)
{
    TRY(copy_string(&endpoint->url, settings->url ?: variable("DWELL_URL") ?: DEFAULT_URL));
    TRY(copy_string(&endpoint->username, settings->user));
    TRY(copy_string(&endpoint->credentials.path, settings->token_file));
    if (!settings->token_file)
        TRY(copy_string(&endpoint->credentials.text, variable("DWELL_READ_TOKEN") ?: variable("DWELL_TOKEN")));
    TRY(copy_string(&endpoint->tls.authority.path, settings->ca_file));
    VECTOR_EACH(header, &settings->headers.strings)
        TRY(add_header(endpoint, *header));
    if (settings->tenant)
        TRY(label_set_put(&endpoint->headers, text_of("X-Scope-OrgID"), text_of(settings->tenant)));
    endpoint->timeout_ns = settings->timeout_ns ?: DEFAULT_TIMEOUT_NS;
    return NULL;
}

static struct error *read_scope(const struct query_settings *settings, const char *selector, struct scope *scope)
{
    uint64_t now_ns = clock_now_ns(CLOCK_REALTIME);
    struct time_range *range = &scope->unix_range;
    TRY(scope_set_selector(scope, selector));
    TRY(error_wrap(scope_parse_time(settings->from ?: DEFAULT_FROM, now_ns, &range->from_ns), "--from"));
    TRY(error_wrap(scope_parse_time(settings->until ?: "now", now_ns, &range->until_ns), "--until"));
    if (range->from_ns >= range->until_ns)
        return error_new("--from (%s) must be before --until (%s)", stamp_of(range->from_ns).text,
                         stamp_of(range->until_ns).text);
    return NULL;
}

static bool wants_file(const struct query_settings *settings)
{
    return !settings->list && !settings->values && !settings->totals && !settings->json &&
           (settings->output || settings->format);
}

static struct error *check_settings(const struct query_settings *settings, size_t operand_count, enum listing *ret)
{
    static const char *const lists[] = {
        [LISTING_SERVICES] = "services", [LISTING_TYPES] = "types", [LISTING_LABELS] = "labels"};
    bool lists_names = settings->list || settings->values;
    if (operand_count > 1)
        return error_new("give one selector, in quotes: '{service_name=\"shop\", region=~\"eu.*\"}'");
    if ((settings->list && settings->values) || (lists_names && settings->totals))
        return error_new("choose one of --list, --values and --totals");
    if (!operand_count && !lists_names && !settings->totals)
        return error_new("give a service or a selector; '{}' is everything, and --list services tells what there is");
    if ((settings->step_ns || settings->by) && !settings->totals)
        return error_new("--step and --by go with --totals");
    if (settings->metric && lists_names)
        return error_new("--metric does not narrow a list; put a profile type's id before the selector's braces");
    if (settings->format && !wants_file(settings))
        return error_new("--format is for a profile, and goes with none of --list, --values, --totals and --json");
    for (*ret = LISTING_SERVICES; *ret < LISTING_VALUES; ++*ret) {
        if (settings->list && strcmp(settings->list, lists[*ret]) == 0)
            return NULL;
    }
    return settings->list ? error_new("--list: '%s' is not one of " LIST_NAMES, settings->list) : NULL;
}

static struct error *load(struct remote *remote, const struct scope *scope, const struct choice *choice,
                          struct profile **ret)
{
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    TRY(fetch_profile(remote, scope, choice, &warnings, ret));
    for (size_t i = 0; i < warnings.count; i++)
        command_note("%s", warnings.messages[i]);
    return NULL;
}

/* As with `record`, a name that tells no other format gets dwell's own. */
static struct error *save(const struct query_settings *settings, struct remote *remote, const struct scope *scope)
{
    const struct format *format = NULL;
    TRY(settings->format ? format_writer_named(settings->format, &format) : NULL);
    struct export_request request = {.format = settings->format, .omit = settings->omit};
    if (!settings->format && !export_is_wanted(&request, settings->output))
        request.format = "dwell";
    CLEANUP(choice_deinit) struct choice choice = {0};
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    TRY(choice_init(&choice, remote, scope, settings->metric));
    TRY(load(remote, scope, &choice, &profile));
    TRY(export_profile(profile, settings->output, &request));

    double total = 0;
    VECTOR_EACH(sample, &profile->samples)
        total += sample->weight;
    if (settings->output && strcmp(settings->output, "-") != 0)
        command_note("wrote %s: %s of %.*s", settings->output, quantity_of(total, choice.unit).text,
                     (int)choice.metric.length, choice.metric.bytes);
    return NULL;
}

static struct error *draw_metric(struct page *page, const struct query_settings *settings, struct remote *remote,
                                 const struct scope *scope)
{
    CLEANUP(choice_deinit) struct choice choice = {0};
    TRY(choice_init(&choice, remote, scope, settings->metric));
    if (settings->totals)
        return tables_total(page, remote, scope, &choice,
                            &(struct totals_options){settings->step_ns, settings->by, settings->json});
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    struct selection selection = {0};
    TRY(load(remote, scope, &choice, &profile));
    TRY(view_create(profile, &selection, &view));
    struct report_options options = {.source = buffer_string(&remote->name), .selection = &selection};
    return settings->json ? report_write_json(&page->text, view, &options) : report_draw(page, view, &options);
}

static struct error *query(const struct query_settings *settings, size_t operand_count, char **operands)
{
    enum listing listing = LISTING_VALUES;
    CLEANUP(scope_deinit) struct scope scope = {0};
    TRY(check_settings(settings, operand_count, &listing));
    TRY(read_scope(settings, operand_count ? operands[0] : "", &scope));
    CLEANUP(endpoint_deinit) struct endpoint endpoint;
    endpoint_init(&endpoint);
    CLEANUP(remote_deinit) struct remote remote = {0};
    TRY(describe_endpoint(settings, &endpoint));
    TRY(remote_init(&remote, &endpoint));
    if (wants_file(settings))
        return save(settings, &remote, &scope);

    CLEANUP(output_deinit) struct output output = {0};
    TRY(output_open(&output, settings->output, false));
    CLEANUP(page_deinit) struct page page;
    page_init(&page, output.fd);
    TRY(settings->list || settings->values
            ? tables_list(&page, &remote, &scope, listing, settings->values, settings->json)
            : draw_metric(&page, settings, &remote, &scope));
    return output_deliver(&output, &page.text);
}

static int run_query(void *settings, size_t operand_count, char **operands)
{
    return output_status(query(settings, operand_count, operands));
}

#define FIELD(name) offsetof(struct query_settings, name)

static const struct command_option options[] = {
    {"from", 0, OPTION_STRING, FIELD(from), "TIME",
     "1h (the default) or 2d ago, 14:00, '2030-01-31 14:00', or a Unix time"},
    {"until", 0, OPTION_STRING, FIELD(until), "TIME", "the end, written as for --from; now by default"},
    {"metric", 0, OPTION_STRING, FIELD(metric), "NAME",
     "cpu, wait, wall, alloc, live and so on, or a profile type's id", COMMON_METRICS},
    {"output", 'o', OPTION_STRING, FIELD(output), "OUT", "write the profile, in the format that the name tells"},
    {"format", 'f', OPTION_STRING, FIELD(format), "FORMAT", "the format to write; 'dwell export --help' lists them"},
    {"json", 0, OPTION_FLAG, FIELD(json), NULL, "write the report or the table as JSON"},
    {0},
};

static const struct command_option table_options[] = {
    {"list", 0, OPTION_STRING, FIELD(list), "WHAT", "what there is: " LIST_NAMES, LIST_NAMES},
    {"values", 0, OPTION_STRING, FIELD(values), "LABEL", "the values of one label"},
    {"totals", 0, OPTION_FLAG, FIELD(totals), NULL, "the metric over time"},
    {"step", 0, OPTION_DURATION, FIELD(step_ns), "DURATION", "with --totals: the time of one row"},
    {"by", 0, OPTION_STRING, FIELD(by), "LABEL", "with --totals: split by a label"},
    {0},
};

static const struct command_option code_options[] = {
    OMISSION_OPTIONS(FIELD(omit)),
    {0},
};

static const struct command_option server_options[] = {
    {"url", 0, OPTION_STRING, FIELD(url), "URL", "of dwell serve or Pyroscope; otherwise DWELL_URL, or " DEFAULT_URL},
    {"token-file", 0, OPTION_STRING, FIELD(token_file), "FILE",
     "holds the token; or set DWELL_READ_TOKEN or DWELL_TOKEN"},
    {"user", 0, OPTION_STRING, FIELD(user), "NAME", "send the token as this user's password"},
    {"tenant", 0, OPTION_STRING, FIELD(tenant), "ID", "Pyroscope's X-Scope-OrgID"},
    {"header", 0, OPTION_STRINGS, FIELD(headers), "'NAME: VALUE'", "a further header; may be repeated"},
    {"ca-file", 0, OPTION_STRING, FIELD(ca_file), "FILE", "the certificates to trust, in PEM"},
    {"timeout", 0, OPTION_DURATION, FIELD(timeout_ns), "DURATION", "for each request; 2m by default"},
    {0},
};

const struct command query_command = {
    .name = "query",
    .summary = "Fetch a merged profile from a server, or list what it has",
    .usage = "[--url URL] SELECTOR [--from 1h] [--until now] [-o OUT]",
    .examples = "dwell query --list services\n"
                "dwell query shop --from 15m\n"
                "dwell query '{service_name=\"shop\", region=~\"eu.*\"}' --metric wait -o flame.svg\n"
                "dwell query shop --from 25h --until 24h -o yesterday.dwell\n"
                "dwell query --totals --by service_name --from 1d\n",
    .groups = (const struct option_group[]){{"Options", options},
                                            {"Tables in place of a profile", table_options},
                                            {"The server", server_options},
                                            {OMISSIONS_TITLE, code_options},
                                            {0}},
    .settings_bytes = sizeof(struct query_settings),
    .run = run_query,
};
