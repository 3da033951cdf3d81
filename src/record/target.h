/* What is to be recorded, found and checked before anything starts. */
#pragma once

#include "abi/sample.h"
#include "base/buffer.h"
#include "base/pattern.h"
#include "process/proc.h"

/* As the user gave it. If nothing else is, the command is the target. */
struct target_request {
    const char *const *pid_lists; /* each like "12,34" */
    size_t pid_list_count;
    const char *name; /* a regular expression */
    const char *cgroup;
    bool everything;
    char *const *command; /* NULL, or ends in NULL */
};

struct target {
    enum sampler_scope scope;
    bool is_command;
    struct id_list pids;
    struct pattern *name; /* or NULL */
    int cgroup_fd;        /* or -1 */
    struct buffer description;
};

/* The target must be deinitialised even on failure. */
MUST_CHECK struct error *target_init(struct target *target, const struct target_request *request);
void target_deinit(struct target *target);

/* Whether a process that has just taken the name `short_name` is one that the target names. */
bool target_matches(struct target *target, uint32_t pid, const char *short_name);
