/* The part of a probe that reads a blocked thread's Python frames. */
#pragma once

#include "abi/python.h"
#include "collect/probe.h"

/* Leaves the probe without them if the thread's own data cannot be found, as with musl. */
void probe_read_python(struct probe *probe, uint32_t described[PYTHON_DESCRIBED_SLOTS]);
