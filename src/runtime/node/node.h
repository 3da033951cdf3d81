/* Node.js, whose V8 names its code in a perf map when asked to. "unwind/v8_builtins.h" walks through the rest of it. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_kind node_runtime;
