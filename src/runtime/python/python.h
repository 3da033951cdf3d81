/* CPython. Its frames come with each sample ("abi/python.h"), and are named and merged here. */
#pragma once

#include "runtime/runtime.h"

extern const struct runtime_kind python_runtime;
