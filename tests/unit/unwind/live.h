/* Walks of the test's own process. */
#pragma once

#include <ucontext.h>

#include "unwind/walk.h"

/* Everything that the loader has mapped, as modules. */
struct live_process;

struct live_process *live_process_create(void);
void live_process_destroy(struct live_process *process);

/* For struct walk_input, with the process as its context. */
struct code live_find_code(void *process, uint64_t address);

struct registers live_registers(const ucontext_t *context);
