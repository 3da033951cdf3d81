/* The `rule` blocks of discovery.relabel and pyroscope.relabel. */
#include "service/config/components.h"

#define TEMPLATE_LIMIT_BYTES KIB
#define RULE_OVERHEAD_BYTES (20 * KIB) /* what PCRE2 keeps for matching */

/* These keep a copy for as long as the configuration lasts. */
static void read_text(struct arguments *block, const char *name, struct pool *pool, const char **ret)
{
    const char *text;
    if (!argument_string(block, name, &text))
        return;
    argument_check(block, name,
                   strlen(text) > TEMPLATE_LIMIT_BYTES
                       ? error_new("longer than the limit of %zu bytes", TEMPLATE_LIMIT_BYTES)
                       : pool_copy(pool, text_of(text), ret));
}

static struct error *copy_sources(const struct value *names, struct pool *pool, struct rule *rule)
{
    TRY(POOL_NEW(pool, names->count, &rule->sources));
    VALUE_EACH(name, names) {
        TRY(value_expect(name, VALUE_STRING));
        TRY(pool_copy(pool, text_of(name->string), &rule->sources[rule->source_count]));
        rule->source_count++;
    }
    return NULL;
}

static struct error *compile(struct config_targets *targets, const char *expression, struct step *step)
{
    TRY(pool_charge(&targets->pool, RULE_OVERHEAD_BYTES + strlen(expression)));
    TRY_ALLOC(VECTOR_RESERVE(&targets->regexes, 1));
    TRY(regex_create(text_of(expression), &step->rule.regex));
    targets->regexes.items[targets->regexes.count++] = step->rule.regex;
    return step_plan(step);
}

static void refuse_if(struct arguments *block, bool is_set, const char *name)
{
    if (is_set)
        argument_check(block, name, error_new("it cannot be set for this action"));
}

static void check_rule(struct arguments *block, const struct rule *rule, const char *expression)
{
    enum rule_action action = rule->action;
    bool compares = action == RULE_KEEP_EQUAL || action == RULE_DROP_EQUAL;
    bool filters = action == RULE_LABEL_DROP || action == RULE_LABEL_KEEP;
    bool folds = action == RULE_LOWERCASE || action == RULE_UPPERCASE;
    if (!*rule->target && (action == RULE_REPLACE || action == RULE_HASH_MOD || compares || folds))
        block->missing = "a target_label for this action";
    else if (action == RULE_HASH_MOD && !rule->modulus)
        block->missing = "a modulus above 0 for this action";
    refuse_if(block, filters && rule->source_count, "source_labels");
    refuse_if(block, filters && *rule->target, "target_label");
    refuse_if(block, compares && strcmp(expression, RULE_DEFAULT_REGEX) != 0, "regex");
    refuse_if(block, (filters || compares) && rule->modulus, "modulus");
    refuse_if(block, (filters || compares) && strcmp(rule->separator, ";") != 0, "separator");
    refuse_if(block, (filters || compares || folds) && strcmp(rule->replacement, "$1") != 0, "replacement");

    bool maps = action == RULE_LABEL_MAP;
    const char *written = maps ? rule->replacement : rule->target;
    bool is_template = strchr(written, '$') && (maps || action == RULE_REPLACE);
    if (action != RULE_KEEP && action != RULE_DROP && (*written || maps) && !is_template &&
        !label_name_can_be_sent(written))
        argument_check(block, maps ? "replacement" : "target_label",
                       error_new("\"%.80s\" is not a label name: use letters, digits, _ and dots", written));
}

static void read_rule(struct arguments *block, struct config_targets *targets, struct step *step)
{
    struct rule *rule = &step->rule;
    *rule = (struct rule){.separator = ";", .target = "", .replacement = "$1"};
    unsigned action = RULE_REPLACE;
    argument_choice(block, "action", RULE_ACTIONS, &action);
    rule->action = action;
    struct value names;
    if (argument_value(block, "source_labels", VALUE_ARRAY, &names))
        argument_check(block, "source_labels", copy_sources(&names, &targets->pool, rule));
    read_text(block, "separator", &targets->pool, &rule->separator);
    read_text(block, "target_label", &targets->pool, &rule->target);
    read_text(block, "replacement", &targets->pool, &rule->replacement);
    argument_integer(block, "modulus", 0, INT64_MAX, &rule->modulus);
    const char *expression = RULE_DEFAULT_REGEX;
    argument_string(block, "regex", &expression);
    check_rule(block, rule, expression);
    argument_check(block, "regex", compile(targets, expression, step));
}

struct chain read_rules(struct arguments *arguments, struct config_targets *targets)
{
    struct chain chain = {0};
    if (!argument_check(arguments, "rule", POOL_NEW(&targets->pool, arguments->block->count, &chain.steps)))
        return chain;
    for (struct arguments block = {0}; arguments_enter(arguments, "rule", &block); arguments_leave(&block)) {
        struct step *step;
        if (argument_check(&block, "rule", POOL_NEW(&targets->pool, 1, &step))) {
            read_rule(&block, targets, step);
            chain.steps[chain.count++] = step;
        }
    }
    return chain;
}
