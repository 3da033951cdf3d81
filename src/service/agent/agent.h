/* Continuous profiling: records what a configuration chooses, and sends it a period at a time until it is told to stop.
 */
#pragma once

#include "object/debug_file.h"
#include "service/config/config.h"

struct agent;

struct agent_settings {
    const char *storage_path;
    uint64_t max_spool_bytes; /* for each endpoint */
    const struct debug_search *search;
    uint64_t dwarf_budget_bytes; /* as in struct recorder_settings */
    int signal_fd;               /* a signalfd: SIGHUP reloads, and any other stops */

    struct error *(*load)(void *context, struct config **ret); /* at the start, and for each reload */
    void (*note)(void *context, const char *line);             /* called on any thread */
    void *context;
};

/* Loads the configuration, opens the spools and starts recording. What the settings point to must outlive the agent. */
MUST_CHECK struct error *agent_create(const struct agent_settings *settings, struct agent **ret);
void agent_destroy(struct agent *agent);
DEFINE_CLEANUP(struct agent, agent_destroy)

/* Returns after a signal to stop, with the last period sent or in the spool. No failure ends it. */
void agent_run(struct agent *agent);

/* These three are for one other thread. */

/* Has agent_run() reload, and waits for the outcome. */
MUST_CHECK struct error *agent_ask_reload(struct agent *agent);

/* Whether it is recording. */
bool agent_is_ready(struct agent *agent);

/* Appends its metrics in Prometheus's format. */
void agent_expose(struct agent *agent, struct buffer *page);
