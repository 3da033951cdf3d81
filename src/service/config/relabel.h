/* Relabelling rules, as Prometheus and Alloy have them. */
#pragma once

#include "service/label_set.h"
#include "service/regex.h"

#define RULE_ACTIONS "replace keep drop keepequal dropequal lowercase uppercase hashmod labelmap labeldrop labelkeep"
#define RULE_DEFAULT_REGEX "(.*)"

enum rule_action {
    RULE_REPLACE,
    RULE_KEEP,
    RULE_DROP,
    RULE_KEEP_EQUAL,
    RULE_DROP_EQUAL,
    RULE_LOWERCASE,
    RULE_UPPERCASE,
    RULE_HASH_MOD,
    RULE_LABEL_MAP,
    RULE_LABEL_DROP,
    RULE_LABEL_KEEP,
};

/* It owns nothing. */
struct rule {
    enum rule_action action;
    const char **sources;
    size_t source_count;
    const char *separator, *target, *replacement;
    struct regex *regex;
    uint64_t modulus;
};

/* Fails if labels grow past the limits, or a match takes too many steps. */
MUST_CHECK struct error *rule_apply(const struct rule *rule, struct label_set *labels, bool *keep_ret);

/* Whether the rule has `name` among its sources or as its target. */
bool rule_names(const struct rule *rule, const char *name);

/* Whether Pyroscope takes it: letters, digits, _ and dots, and no digit first. */
bool label_name_can_be_sent(const char *name);
