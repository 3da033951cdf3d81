/* The HotSpot JVM, read from outside through the tables that it keeps for debuggers. */
#pragma once

#include "runtime/runtime.h"

#define JVM_DEBUG_OPTIONS "-XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints"

extern const struct runtime_kind jvm_runtime;
