/*
 * The way from a process to its labels. Alloy passes lists of targets from component to component once a minute. Here
 * each way through the components is worked out when the configuration is loaded, as a discovery and a chain of
 * rules, and one process at a time is sent along it. Targets that are written out are relabelled at once.
 */
#pragma once

#include "service/config/config.h"
#include "service/config/discovery.h"
#include "service/config/name_quota.h"
#include "service/config/pool.h"
#include "service/config/relabel.h"

struct step {
    struct rule rule;
    unsigned needs, removes; /* facts that must be among the labels before it, and that can be forgotten after it */
};

struct chain {
    const struct step **steps;
    size_t count;
};

/* A target that is written out. */
struct fixed_target {
    struct label_set labels;
    uint32_t pid;          /* or 0 */
    const char *container; /* within `labels`; or "" */
};

struct target_source {
    const struct fixed_target *fixed; /* or else processes are discovered: */
    unsigned facts;
    const struct fixed_target **joined;
    size_t joined_count;
    struct chain chain;
};

/* One way from a receiver to a pyroscope.write. */
struct receiver_route {
    struct chain chain;
    size_t writer;
};

/* What goes with a config_profiler. */
struct selection {
    const struct target_source *sources;
    size_t source_count;
    bool takes_all;     /* targets_only = false */
    struct chain chain; /* of pyroscope.relabel */
};

struct config_targets {
    struct pool pool;
    VECTOR(struct regex *) regexes;
    VECTOR(struct fixed_target *) fixed; /* the pool's, but for their labels */
    VECTOR(struct selection) selections;
    bool is_default;
    struct label_set host_labels; /* of the default configuration */
    struct name_quota names;      /* likewise */
    const char *proc_root;        /* for tests */
};

void config_targets_destroy(struct config_targets *targets);

/* Works out the rest of a step from its rule. */
MUST_CHECK struct error *step_plan(struct step *step);

MUST_CHECK struct error *chain_join(struct pool *pool, struct chain first, struct chain second, struct chain *ret);
MUST_CHECK struct error *chain_apply(struct chain chain, struct label_set *labels, bool *keep_ret);

/* Takes over the labels. */
MUST_CHECK struct error *targets_add_fixed(struct config_targets *targets, struct label_set *labels,
                                           const struct fixed_target **ret);

/* Sets `labels`, which is empty, to those of the target that stands for the process; false if none does. */
MUST_CHECK struct error *selection_match(const struct selection *selection, struct discovered *process,
                                         struct label_set *labels, bool *found_ret);
