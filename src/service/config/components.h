/* The components of Alloy's that dwell has. Each reads its block, adds to the configuration and sets its export. */
#pragma once

#include "base/clock.h"
#include "service/config/arguments.h"
#include "service/config/targets.h"

typedef struct error *component_builder(struct arguments *arguments, struct config *config, struct value *export_ret);

MUST_CHECK component_builder build_discovery_process, build_discovery_relabel, build_pyroscope_ebpf,
    build_pyroscope_relabel, build_pyroscope_write;

void config_writer_deinit(struct config_writer *writer);

/* The `rule` blocks. */
struct chain read_rules(struct arguments *arguments, struct config_targets *targets);

/* An attribute that is a list of targets, as sources that `targets` owns. */
void read_targets(struct arguments *arguments, const char *name, struct config_targets *targets,
                  struct target_source **sources_ret, size_t *count_ret);

#define DEFAULT_INTERVAL_NS (15 * SECOND_NS)
#define DEFAULT_REFRESH_NS (60 * SECOND_NS)
#define DEFAULT_FREQUENCY_HZ 19

/* Builds the components among the statements of `root`. */
MUST_CHECK struct error *build_components(struct pool *pool, const struct node *root, struct warnings *warnings,
                                          struct config *config);
