/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Finding a task's goroutine, and stepping to it. */
#pragma once

#include "abi/go_step.h"
#include "bpf/arch.h"

struct go_memory {
    struct task_struct
        *other; /* NULL for the current task; always known when compiling, since only a survey may sleep */
};

ABI_INLINE bool go_read(struct go_memory *memory, uint64_t address, uint64_t *ret)
{
    if (memory->other)
        return !bpf_copy_from_user_task(ret, sizeof(*ret), (const void *)address, memory->other, 0);
    return !bpf_probe_read_user(ret, sizeof(*ret), (const void *)address);
}

/* These two are global, so that the verifier checks them once. */
__noinline int find_current_goroutine(uint64_t in_register, struct goroutine *ret)
{
    struct go_memory memory = {NULL};
    if (ret)
        goroutine_find(&memory, in_register, arch_thread_pointer(bpf_get_current_task_btf()), ret);
    return 0;
}

__noinline int step_to_goroutine(struct step_state *state, const struct rule *rule, const struct goroutine *goroutine)
{
    struct go_memory memory = {NULL};
    return state && rule && goroutine && go_step(state, rule, &memory, goroutine);
}
