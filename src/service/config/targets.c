#include "service/config/targets.h"

#define CHAIN_LIMIT 1000

enum match {
    MATCH_NONE,
    MATCH_CONTAINER,
    MATCH_PID,
};

/* A target on its way. The facts in `pending` count as its labels, though they have not been read. */
struct lazy_target {
    struct discovered *process;
    struct label_set *labels;
    unsigned pending;
};

void config_targets_destroy(struct config_targets *targets)
{
    VECTOR_EACH(regex, &targets->regexes)
        regex_destroy(*regex);
    VECTOR_EACH(fixed, &targets->fixed)
        label_set_deinit(&(*fixed)->labels);
    vector_deinit(&targets->regexes);
    vector_deinit(&targets->fixed);
    vector_deinit(&targets->selections);
    label_set_deinit(&targets->host_labels);
    name_quota_deinit(&targets->names);
    pool_deinit(&targets->pool);
    free(targets);
}

struct error *step_plan(struct step *step)
{
    const struct rule *rule = &step->rule;
    for (enum fact fact = 0; fact < FACT_COUNT; fact++) {
        bool matches = false;
        if (rule->action >= RULE_LABEL_MAP)
            TRY(regex_match(rule->regex, text_of(fact_label(fact)), &matches));
        if (rule_names(rule, fact_label(fact)))
            step->needs |= FACT_BIT(fact);
        /* A labelmap written for Alloy must not turn dwell's own facts into labels. */
        if (rule->action == RULE_LABEL_MAP && matches)
            step->needs |= FACT_BIT(fact) & ALLOY_FACTS;
        if (rule->action == (matches ? RULE_LABEL_DROP : RULE_LABEL_KEEP))
            step->removes |= FACT_BIT(fact);
    }
    if (rule->action == RULE_REPLACE && strchr(rule->target, '$') && strchr("$_", rule->target[0]))
        step->needs |= ALLOY_FACTS; /* it could delete any of them */
    return NULL;
}

struct error *chain_join(struct pool *pool, struct chain first, struct chain second, struct chain *ret)
{
    struct chain joined = {.count = first.count + second.count};
    if (joined.count > CHAIN_LIMIT)
        return error_new("more than the limit of %d rules follow one another", CHAIN_LIMIT);
    TRY(POOL_NEW(pool, joined.count, &joined.steps));
    for (size_t i = 0; i < joined.count; i++)
        joined.steps[i] = i < first.count ? first.steps[i] : second.steps[i - first.count];
    *ret = joined;
    return NULL;
}

static struct error *read_facts(struct lazy_target *target, unsigned facts)
{
    facts &= target->pending;
    target->pending &= ~facts;
    for (enum fact fact = 0; facts >> fact; fact++) {
        if (!(facts & FACT_BIT(fact)) || *label_set_get(target->labels, fact_label(fact)))
            continue;
        struct text value;
        TRY(discovered_get(target->process, fact, &value));
        TRY(label_set_put(target->labels, text_of(fact_label(fact)), value));
    }
    return NULL;
}

static struct error *run_chain(struct chain chain, struct lazy_target *target, bool *keep_ret)
{
    *keep_ret = true;
    for (size_t i = 0; i < chain.count && *keep_ret; i++) {
        TRY(read_facts(target, chain.steps[i]->needs));
        TRY(rule_apply(&chain.steps[i]->rule, target->labels, keep_ret));
        target->pending &= ~chain.steps[i]->removes;
    }
    return NULL;
}

struct error *chain_apply(struct chain chain, struct label_set *labels, bool *keep_ret)
{
    return run_chain(chain, &(struct lazy_target){.labels = labels}, keep_ret);
}

static uint32_t pid_of(const struct label_set *labels)
{
    const char *digits = label_set_get(labels, LABEL_PID);
    unsigned long long pid = strtoull(digits, NULL, 10);
    return digits[strspn(digits, "0123456789")] || pid > UINT32_MAX ? 0 : (uint32_t)pid;
}

static const char *container_of(const struct label_set *labels)
{
    static const char *const names[] = {LABEL_CONTAINER, "__meta_kubernetes_pod_container_id",
                                        "__meta_docker_container_id", "__meta_dockerswarm_task_container_id"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        const char *id = label_set_get(labels, names[i]);
        if (*id)
            return path_base_name(id); /* Kubernetes puts containerd:// or the like first */
    }
    return "";
}

struct error *targets_add_fixed(struct config_targets *targets, struct label_set *labels,
                                const struct fixed_target **ret)
{
    VECTOR_EACH(pair, &labels->pairs)
        TRY(pool_charge(&targets->pool, strlen(pair->name) + strlen(pair->value)));
    struct fixed_target *fixed;
    TRY(POOL_NEW(&targets->pool, 1, &fixed));
    TRY_ALLOC(VECTOR_PUSH(&targets->fixed, fixed));
    *fixed = (struct fixed_target){.labels = *labels, .pid = pid_of(labels), .container = container_of(labels)};
    *labels = (struct label_set){0};
    *ret = fixed;
    return NULL;
}

/* A target with a pid stands for that process alone. */
static struct error *match_of(uint32_t pid, const char *container, struct discovered *process, enum match *ret)
{
    *ret = pid == process->pid ? MATCH_PID : MATCH_NONE;
    if (pid || !*container)
        return NULL;
    struct text own;
    TRY(discovered_get(process, FACT_CONTAINER, &own));
    *ret = text_equal(own, text_of(container)) ? MATCH_CONTAINER : MATCH_NONE;
    return NULL;
}

static struct error *join_container(const struct target_source *source, struct lazy_target *target)
{
    if (!source->joined_count)
        return NULL;
    TRY(read_facts(target, FACT_BIT(FACT_CONTAINER)));
    const char *own = label_set_get(target->labels, LABEL_CONTAINER);
    for (size_t i = source->joined_count; *own && i-- > 0;) {
        if (strcmp(source->joined[i]->container, own) == 0)
            return label_set_put_all(target->labels, &source->joined[i]->labels);
    }
    return NULL;
}

static struct error *try_source(const struct target_source *source, struct discovered *process, unsigned wanted_facts,
                                struct label_set *labels, enum match *ret)
{
    if (source->fixed) {
        TRY(match_of(source->fixed->pid, source->fixed->container, process, ret));
        return *ret == MATCH_NONE ? NULL : label_set_put_all(labels, &source->fixed->labels);
    }
    struct lazy_target target = {.process = process, .labels = labels, .pending = source->facts};
    bool keep;
    *ret = MATCH_NONE;
    TRY(join_container(source, &target));
    TRY(run_chain(source->chain, &target, &keep));
    if (!keep)
        return NULL;
    TRY(read_facts(&target, FACT_BIT(FACT_PID) | wanted_facts));
    if (!pid_of(labels))
        TRY(read_facts(&target, FACT_BIT(FACT_CONTAINER)));
    return match_of(pid_of(labels), container_of(labels), process, ret);
}

struct error *selection_match(const struct selection *selection, struct discovered *process, struct label_set *labels,
                              bool *found_ret)
{
    unsigned wanted_facts = selection->chain.count ? FACT_BIT(FACT_CONTAINER) : 0;
    enum match best = MATCH_NONE;
    /* Of two targets that match alike, the later wins. */
    for (size_t i = selection->source_count; i-- > 0 && best != MATCH_PID;) {
        CLEANUP(label_set_deinit) struct label_set candidate = {0};
        enum match match;
        TRY(try_source(&selection->sources[i], process, wanted_facts, &candidate, &match));
        if (match <= best)
            continue;
        best = match;
        struct label_set loser = *labels;
        *labels = candidate;
        candidate = loser;
    }
    *found_ret = best != MATCH_NONE;
    return NULL;
}
