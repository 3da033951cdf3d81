/* pyroscope.ebpf, and pyroscope.relabel, which may stand between it and a writer. */
#include "record/pace.h"
#include "service/config/components.h"

enum {
    ROUTE_LIMIT = 64,
    PROFILER_LIMIT = 64,
};

struct routes {
    struct receiver_route items[ROUTE_LIMIT];
    size_t count;
};

static struct error *routes_of_value(const struct value *receivers, struct routes *routes)
{
    VALUE_EACH(receiver, receivers) {
        TRY(value_expect(receiver, VALUE_RECEIVER));
        if (routes->count + receiver->count > ROUTE_LIMIT)
            return error_new("more than the limit of %d ways to a writer", ROUTE_LIMIT);
        for (size_t i = 0; i < receiver->count; i++)
            routes->items[routes->count++] = receiver->routes[i];
    }
    return NULL;
}

static struct error *read_routes(struct arguments *arguments, struct routes **ret)
{
    TRY(error_place(POOL_NEW(arguments->evaluator->pool, 1, ret), arguments->block->position));
    struct value receivers;
    argument_require(arguments, "forward_to");
    if (argument_value(arguments, "forward_to", VALUE_ARRAY, &receivers))
        argument_check(arguments, "forward_to", routes_of_value(&receivers, *ret));
    return NULL;
}

struct error *build_pyroscope_relabel(struct arguments *arguments, struct config *config, struct value *export_ret)
{
    struct routes *routes;
    TRY(read_routes(arguments, &routes));
    arguments_ignore(arguments, "max_cache_size", NULL);
    struct chain chain = read_rules(arguments, config->targets);
    TRY(arguments_finish(arguments));

    struct position position = arguments->block->position;
    for (size_t i = 0; i < chain.count; i++) {
        if (rule_names(&chain.steps[i]->rule, LABEL_KIND))
            return error_at(position, "rules on %s are not supported: they run once for each process", LABEL_KIND);
    }
    for (struct receiver_route *route = routes->items; route < routes->items + routes->count; route++)
        TRY(error_place(chain_join(&config->targets->pool, chain, route->chain, &route->chain), position));
    *export_ret = (struct value){.kind = VALUE_RECEIVER, .routes = routes->items, .count = routes->count};
    return NULL;
}

static void read_demangle(struct arguments *arguments, struct config_profiler *profiler)
{
    enum {
        NONE,
        SIMPLIFIED,
        TEMPLATES,
        FULL
    };
    unsigned style = NONE;
    argument_choice(arguments, "demangle", "none simplified templates full", &style);
    profiler->drops_templates = style == SIMPLIFIED;
    profiler->demangle = style == NONE ? DEMANGLE_NONE : style == FULL ? DEMANGLE_FULL : DEMANGLE_SIMPLE;
}

static bool is_disabled(struct arguments *arguments, const char *name)
{
    bool enabled = true;
    argument_bool(arguments, name, &enabled);
    return !enabled;
}

static void read_sampling(struct arguments *arguments, struct config_profiler *profiler)
{
    uint64_t frequency_hz = DEFAULT_FREQUENCY_HZ;
    double probability = 0;
    *profiler = (struct config_profiler){.interval_ns = DEFAULT_INTERVAL_NS, .kernel_frames = true};
    argument_duration(arguments, "collect_interval", 100 * MILLISECOND_NS, &profiler->interval_ns);
    if (profiler->interval_ns > CONFIG_LONGEST_INTERVAL_NS) {
        argument_warn(arguments, "collect_interval", "is cut to the limit of 10m");
        profiler->interval_ns = CONFIG_LONGEST_INTERVAL_NS;
    }
    argument_integer(arguments, "sample_rate", 1, CONFIG_HIGHEST_FREQUENCY_HZ, &frequency_hz);
    if (rate_keeps_step(frequency_hz))
        argument_warn(arguments, "sample_rate", "is round, so it " CONFIG_ROUND_RATE_WARNING);
    if (argument_real(arguments, "off_cpu_threshold", &probability) && (probability < 0 || probability > 1))
        argument_check(arguments, "off_cpu_threshold", error_new("expected 0 to 1; any value above 0 turns on waits"));
    argument_bool(arguments, "kernel_frames", &profiler->kernel_frames);
    argument_bool(arguments, "pid_label", &profiler->pid_label);
    argument_choice(arguments, "comm", "none label stackframe both", &profiler->comm); /* in the order of their bits */
    read_demangle(arguments, profiler);
    profiler->without_python = is_disabled(arguments, "python_enabled");
    profiler->without_java = is_disabled(arguments, "hotspot_enabled");
    profiler->without_node = is_disabled(arguments, "v8_enabled");
    profiler->frequency_hz = (uint32_t)frequency_hz;
    profiler->waits = probability > 0;
}

static void read_the_rest(struct arguments *arguments)
{
    arguments_ignore(arguments,
                     "collect_user_profile collect_kernel_profile build_id_cache_size pid_cache_size "
                     "same_file_cache_size container_id_cache_size cache_rounds go_table_fallback pid_map_size "
                     "symbols_map_size",
                     NULL);
    arguments_ignore(arguments, "perl_enabled php_enabled ruby_enabled dotnet_enabled go_enabled",
                     "has no effect: dwell has no switch for that language");
    arguments_ignore(
        arguments,
        "obi_process_context_enabled lazy_mode verbose_mode no_kernel_version_check bpf_fs_root load_probe "
        "symb_cache_path symb_cache_size reporter_unsymbolized_stubs debug_info",
        "has no effect");
    static const char *const probes[] = {"probe_links", "u_probe_links"};
    for (size_t i = 0; i < ARRAY_SIZE(probes); i++) {
        struct value links;
        if (argument_value(arguments, probes[i], VALUE_ARRAY, &links) && links.count)
            arguments_refuse(arguments, probes[i]);
    }
}

static bool chain_equal(struct chain a, struct chain b)
{
    return a.count == b.count && (!a.count || memcmp(a.steps, b.steps, a.count * sizeof(void *)) == 0);
}

/* Routes with other rules give other labels, so each chain gets a profiler of its own, from index `first` on. */
static struct error *add_route(struct config *config, size_t first, const struct config_profiler *model,
                               struct selection selection, const struct receiver_route *route)
{
    size_t index = first;
    while (index < config->profilers.count &&
           !chain_equal(config->targets->selections.items[index].chain, route->chain))
        index++;
    if (index == PROFILER_LIMIT)
        return error_new("more than the limit of %d profilers", PROFILER_LIMIT);
    if (index == config->profilers.count) {
        selection.chain = route->chain;
        TRY_ALLOC(VECTOR_PUSH(&config->targets->selections, selection) && VECTOR_PUSH(&config->profilers, *model));
        TRY_ALLOC(config->profilers.items[index].name = strdup(model->name));
    }
    struct config_profiler *profiler = &config->profilers.items[index];
    VECTOR_EACH(writer, &profiler->writers) {
        if (*writer == route->writer)
            return NULL;
    }
    TRY_ALLOC(VECTOR_PUSH(&profiler->writers, route->writer));
    return NULL;
}

struct error *build_pyroscope_ebpf(struct arguments *arguments, struct config *config, struct value *export_ret)
{
    (void)export_ret;
    struct routes *routes;
    struct config_profiler model;
    struct target_source *sources;
    struct selection selection = {0};
    bool targets_only = true;
    TRY(read_routes(arguments, &routes));
    read_targets(arguments, "targets", config->targets, &sources, &selection.source_count);
    argument_bool(arguments, "targets_only", &targets_only);
    read_sampling(arguments, &model);
    read_the_rest(arguments);
    TRY(arguments_finish(arguments));

    selection.sources = sources;
    selection.takes_all = !targets_only;
    bool can_match = selection.takes_all;
    for (size_t i = 0; i < selection.source_count; i++)
        can_match |= !sources[i].fixed || sources[i].fixed->pid || *sources[i].fixed->container;
    if (!can_match)
        argument_warn(arguments, "targets", "has no process or container, so nothing is profiled");
    if (!routes->count)
        argument_warn(arguments, "forward_to", "leads to no pyroscope.write, so nothing is profiled");

    AUTO_FREE char *name = model.name = strdup(arguments->block->label);
    TRY_ALLOC(name);
    for (size_t i = 0, first = config->profilers.count; i < routes->count; i++)
        TRY(error_place(add_route(config, first, &model, selection, &routes->items[i]), arguments->block->position));
    return NULL;
}
