/* A real process to walk: the test itself, or its child. */
#pragma once

#include <sys/types.h>

#include "unwind/walk.h"

struct target;

struct target *target_create(pid_t pid);
void target_destroy(struct target *target);

/* For struct walk_input, with the target as its context. Mappings are read again when an address is in none. */
struct code target_find_code(void *target, uint64_t address);

/* Copies memory from `address` into `bytes`, until that is full or the memory ends. */
struct stack_copy target_copy(const struct target *target, uint64_t address, void *bytes, size_t capacity);

/* Prints each frame's file and ELF virtual address. */
void target_print_frames(struct target *target, const char *title, const uint64_t *frames, size_t count);
