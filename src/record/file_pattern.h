/*
 * File names with async-profiler's patterns: %t the local time as YYYYMMDD-HHMMSS, %p a pid, %n the file's number from
 * 0, %n{M} that modulo M, and %{NAME} a variable of the environment. Before anything else, a % is dropped.
 */
#pragma once

#include "base/buffer.h"

struct file_pattern_values {
    uint64_t unix_ns, number;
    uint32_t pid;
};

void file_pattern_expand(struct buffer *name, const char *pattern, struct file_pattern_values values);

/* Whether periods of this length get different names, or take turns at some by %n{M}. */
bool file_pattern_tells_apart(const char *pattern, uint64_t period_ns);

/* Whether %n{M} has come round, so that this file takes over from an earlier one. */
bool file_pattern_has_wrapped(const char *pattern, uint64_t number);

/* Appends the pattern with "-%n" before the extensions of its last part. */
void file_pattern_add_number(struct buffer *numbered, const char *pattern);
