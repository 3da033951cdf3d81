/* discovery.process and discovery.relabel. */
#include "service/config/components.h"

enum {
    TARGET_LIMIT = 10000,
    DISCOVERED_LIMIT = 100, /* ways that one process has to be sent along */
};

static struct error *sources_of_value(struct pool *scratch, const struct value *list, struct config_targets *targets,
                                      struct target_source **sources_ret, size_t *count_ret)
{
    if (list->count > TARGET_LIMIT)
        return error_new("more than the limit of %d targets", TARGET_LIMIT);
    TRY(POOL_NEW(&targets->pool, list->count, sources_ret));
    size_t discovered = 0;
    VALUE_EACH(item, list) {
        struct target_source *source = &(*sources_ret)[item - list->items];
        CLEANUP(label_set_deinit) struct label_set labels = {0};
        if (item->kind == VALUE_ARRAY)
            return error_new("expected a target, found a list of them: join lists with array.concat()");
        if (item->kind != VALUE_PROCESSES) {
            TRY(labels_of_value(scratch, item, &labels));
            TRY(targets_add_fixed(targets, &labels, &source->fixed));
        } else if (++discovered > DISCOVERED_LIMIT) {
            return error_new("more than the limit of %d lists of processes", DISCOVERED_LIMIT);
        } else {
            *source = *item->processes;
        }
    }
    *count_ret = list->count;
    return NULL;
}

void read_targets(struct arguments *arguments, const char *name, struct config_targets *targets,
                  struct target_source **sources_ret, size_t *count_ret)
{
    *sources_ret = NULL;
    *count_ret = 0;
    struct value list;
    if (argument_value(arguments, name, VALUE_ARRAY, &list))
        argument_check(arguments, name,
                       sources_of_value(arguments->evaluator->pool, &list, targets, sources_ret, count_ret));
}

static struct error *value_of_labels(struct pool *pool, const struct label_set *labels, struct value *ret)
{
    struct value *field;
    TRY(value_create_list(pool, VALUE_OBJECT, labels->pairs.count, ret, &field));
    VECTOR_EACH(pair, &labels->pairs) {
        field->kind = VALUE_STRING;
        TRY(pool_copy(pool, text_of(pair->name), &field->key));
        TRY(pool_copy(pool, text_of(pair->value), &field->string));
        field++;
    }
    return NULL;
}

static unsigned read_facts(struct arguments *arguments)
{
    static const struct {
        const char *name;
        enum fact fact;
        bool is_default;
    } switches[] = {
        {"exe", FACT_EXE, true},
        {"cwd", FACT_CWD, true},
        {"commandline", FACT_COMMAND_LINE, true},
        {"container_id", FACT_CONTAINER, true},
        {"uid", FACT_UID, false},
        {"username", FACT_USERNAME, false},
        {"cgroup_path", FACT_CGROUP_LINES, false},
    };
    struct arguments block = {0};
    bool has_block = arguments_enter(arguments, "discover_config", &block);
    unsigned facts = ALL_FACTS;
    for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
        bool is_on = switches[i].is_default;
        if (has_block)
            argument_bool(&block, switches[i].name, &is_on);
        facts &= ~(is_on ? 0 : FACT_BIT(switches[i].fact));
    }
    if (has_block)
        arguments_leave(&block);
    return facts;
}

/* The processes, and then the joined targets as they are. */
static struct error *export_processes(struct pool *scratch, struct pool *pool, unsigned facts,
                                      const struct target_source *joined, size_t count, struct value *ret)
{
    struct target_source *source;
    struct value *items;
    TRY(POOL_NEW(pool, 1, &source));
    *source = (struct target_source){.facts = facts, .joined_count = count};
    TRY(POOL_NEW(pool, count, &source->joined));
    TRY(value_create_list(scratch, VALUE_ARRAY, 1 + count, ret, &items));
    items[0] = (struct value){.kind = VALUE_PROCESSES, .processes = source};
    for (size_t i = 0; i < count; i++) {
        if (!joined[i].fixed)
            return error_new("only targets that are written out can be joined");
        source->joined[i] = joined[i].fixed;
        TRY(value_of_labels(scratch, &joined[i].fixed->labels, &items[1 + i]));
    }
    return NULL;
}

struct error *build_discovery_process(struct arguments *arguments, struct config *config, struct value *export_ret)
{
    uint64_t refresh_ns = DEFAULT_REFRESH_NS;
    argument_duration(arguments, "refresh_interval", 100 * MILLISECOND_NS, &refresh_ns);
    config->refresh_ns = MIN(config->refresh_ns ?: UINT64_MAX, refresh_ns);
    struct target_source *joined;
    size_t count;
    read_targets(arguments, "join", config->targets, &joined, &count);
    unsigned facts = read_facts(arguments);
    argument_check(
        arguments, "join",
        export_processes(arguments->evaluator->pool, &config->targets->pool, facts, joined, count, export_ret));
    return arguments_finish(arguments);
}

static struct error *export_relabelled(struct pool *scratch, struct pool *pool, struct target_source *sources,
                                       size_t count, struct chain chain, struct value *ret)
{
    struct value *items;
    TRY(value_create_list(scratch, VALUE_ARRAY, count, ret, &items));
    ret->count = 0;
    for (size_t i = 0; i < count; i++) {
        if (!sources[i].fixed) {
            TRY(chain_join(pool, sources[i].chain, chain, &sources[i].chain));
            items[ret->count++] = (struct value){.kind = VALUE_PROCESSES, .processes = &sources[i]};
            continue;
        }
        CLEANUP(label_set_deinit) struct label_set labels = {0};
        bool keep;
        TRY(label_set_put_all(&labels, &sources[i].fixed->labels));
        TRY(chain_apply(chain, &labels, &keep));
        if (keep)
            TRY(value_of_labels(scratch, &labels, &items[ret->count++]));
    }
    return NULL;
}

/* Such a rule sees nothing, and most often drops every process. */
static void warn_of_undiscovered(struct arguments *arguments, const struct target_source *source, struct chain chain)
{
    static const enum fact optional[] = {FACT_UID, FACT_USERNAME, FACT_CGROUP_LINES};
    for (size_t i = 0; i < ARRAY_SIZE(optional) && !source->fixed; i++) {
        bool is_named = false;
        for (size_t step = 0; step < chain.count; step++)
            is_named |= rule_names(&chain.steps[step]->rule, fact_label(optional[i]));
        if (is_named && !(source->facts & FACT_BIT(optional[i])))
            argument_warn(arguments, fact_label(optional[i]), "is empty unless discover_config turns it on");
    }
}

struct error *build_discovery_relabel(struct arguments *arguments, struct config *config, struct value *export_ret)
{
    struct target_source *sources;
    size_t count;
    argument_require(arguments, "targets");
    read_targets(arguments, "targets", config->targets, &sources, &count);
    struct chain chain = read_rules(arguments, config->targets);
    TRY(arguments_finish(arguments));
    if (count)
        warn_of_undiscovered(arguments, &sources[0], chain);
    return error_place(
        export_relabelled(arguments->evaluator->pool, &config->targets->pool, sources, count, chain, export_ret),
        arguments->block->position);
}
