/*
 * Whether a command can safely be given the options that make V8 name its code. With them V8 aborts if it cannot create
 * /tmp/perf-PID.map, and writes its log to standard output if it cannot create that in the working directory.
 */
#pragma once

#include "runtime/options.h"

#define NODE_NAMING_OPTIONS "--perf-basic-prof --interpreted-frames-native-stack"

runtime_options_judge node_judge_launch;

/* Whether some words have an option that makes V8 write a log or a map. */
bool node_words_ask_for_logs(struct text words);
