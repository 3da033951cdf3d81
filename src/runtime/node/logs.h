/*
 * Whenever V8 writes a perf map, each of its threads also starts a log, isolate-ADDRESS-PID-v8.log, in the working
 * directory. No option that Node takes from the environment prevents that, so dwell removes those that it has caused.
 */
#pragma once

#include "runtime/jit/writer.h"

struct node_logs {
    bool are_dwells; /* so is the map: nothing but dwell's options asked for them */
    int folder_fd;   /* the working directory at the last look, or -1 */
};

/* `has_options` is whether dwell gave its command Node's options. */
void node_logs_init(struct node_logs *logs, const struct jit_writer *writer, bool has_options);
void node_logs_deinit(struct node_logs *logs);

/* V8 keeps them open and never looks for them again, so this is safe at any time. */
void node_logs_remove(struct node_logs *logs, const struct jit_writer *writer);
