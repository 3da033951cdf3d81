/*
 * The ids by which tracing knows threads. They are the initial PID namespace's, which no system call tells a process
 * inside another. So they are read from events that dwell causes, and that disturb no one.
 */
#pragma once

#include "collect/tracefs_reader.h"

/*
 * Replaces each id with the initial namespace's, or with 0 if its thread has gone. The instance must be as it was
 * created, and is left so. The reader must not be running.
 */
MUST_CHECK struct error *tracefs_translate_ids(const struct tracefs_instance *instance, struct tracefs_reader *reader,
                                               uint32_t *tids, size_t count);
