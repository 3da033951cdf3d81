/* What the agent is to profile and where it sends that: a configuration of Grafana Alloy's, or the built-in one. */
#pragma once

#include "base/clock.h"
#include "base/warnings.h"
#include "object/demangle.h"
#include "service/label_set.h"
#include "service/push/endpoint.h"

#define CONFIG_HIGHEST_FREQUENCY_HZ 10000
#define CONFIG_LONGEST_INTERVAL_NS (600 * SECOND_NS) /* a period's samples wait in memory */
#define CONFIG_ROUND_RATE_WARNING \
    "can keep step with a program's timers, and then misses or overcounts the work that they start; one less does not"

#define OTHER_SERVICES "[other]" /* stands for all that came when there was no room for more names */

enum comm_use {
    COMM_AS_LABEL = 1 << 0,
    COMM_AS_FRAME = 1 << 1,
};

/* A pyroscope.write. */
struct config_writer {
    char *name; /* its label */
    struct label_set external_labels;
    VECTOR(struct endpoint) endpoints;
};

/* A pyroscope.ebpf. One that forwards through different pyroscope.relabel rules is several, of the same name. */
struct config_profiler {
    char *name;
    uint64_t interval_ns;
    uint32_t frequency_hz;
    bool waits, kernel_frames, pid_label;
    unsigned comm; /* of enum comm_use */
    enum demangle_style demangle;
    bool drops_templates;
    bool without_python, without_java, without_node; /* their functions are left out of stacks */
    VECTOR(size_t) writers;                          /* indices into the configuration's */
};

struct config {
    VECTOR(struct config_profiler) profilers;
    VECTOR(struct config_writer) writers;
    uint64_t refresh_ns;            /* how often every process is to be judged again */
    struct config_targets *targets; /* private: discovery and relabelling */
};

/*
 * Reads a file, or the *.alloy files of a folder. Errors begin "FILE:LINE:COLUMN: ". What is accepted and has no effect
 * gets a warning.
 */
MUST_CHECK struct error *config_load(const char *path, struct warnings *warnings, struct config **ret);

/* Every process, under a service name that suits it, to one endpoint. `endpoint` is copied. */
MUST_CHECK struct error *config_create_default(const struct endpoint *endpoint, struct config **ret);

void config_destroy(struct config *config);
DEFINE_CLEANUP(struct config, config_destroy)

/* A profiler's wish for one process. */
struct config_choice {
    size_t profiler;
    struct label_set labels; /* as they are sent, but for the kind of profile and the writers' own */
};

struct config_choices {
    VECTOR(struct config_choice) choices;
    struct error *failure; /* why some profiler's rules could not judge the process, which it then leaves; or NULL */
};

void config_choices_deinit(struct config_choices *choices);

/*
 * Discovers a process through /proc and adds the profilers that want it. If it has gone, or on to another program, it
 * is judged by `executable` and by what it had from its parent `parent_pid`; without `executable`, as a fork of that
 * parent. Nothing that a process does can make this fail. One thread at a time.
 */
MUST_CHECK struct error *config_choose(struct config *config, uint32_t pid, uint32_t parent_pid, const char *executable,
                                       struct config_choices *choices);

/* The same for one that ran its parent's program, and so had the parent's command line too. */
MUST_CHECK struct error *config_choose_fork(struct config *config, uint32_t pid, uint32_t parent_pid,
                                            const char *executable, struct config_choices *choices);

typedef struct error *config_visitor(void *context, uint32_t pid, const char *executable,
                                     const struct config_choices *choices);

/* Visits the processes that would be profiled now, and those with a failure, in the order of their pids. */
MUST_CHECK struct error *config_list(struct config *config, config_visitor *visit, void *context);
