/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Choosing which registers and which pages of the stack user space needs to finish a walk. */
#pragma once

#include "bpf/arch.h"
#include "bpf/walk.h"

enum {
    UNKNOWN_STACK_BYTES = 32 << 10,  /* copied from a stack whose top is not known, such as a coroutine's */
    LARGEST_STACK_BYTES = 128 << 20, /* a top that is further from the stack pointer belongs to another stack */
    HOME_STACK_PAGES = 8,
    CODE_PAGES = 2,
    CODE_BEHIND_BYTES = 1024, /* of those, at least this much lies before the interrupted instruction */
};

ABI_INLINE bool on_signal_stack(struct task_struct *task, uint64_t sp)
{
    return sp - task->sas_ss_sp < task->sas_ss_size;
}

/* Judged from where `sp` is, not from the task's ids: a child that a thread has forked runs on that thread's stack. */
ABI_INLINE uint64_t stack_top(struct task_struct *task, const struct goroutine *goroutine, uint64_t sp)
{
    if (on_signal_stack(task, sp))
        return task->sas_ss_sp + task->sas_ss_size;
    if (goroutine_holds(goroutine, sp))
        return goroutine->stack_top - 1;
    if (goroutine->system_top - sp < UNKNOWN_STACK_BYTES)
        return goroutine->system_top - 1;
    uint64_t to_main = task->mm->start_stack - sp, to_thread = arch_thread_pointer(task) - sp;
    uint64_t nearest = to_main < to_thread ? to_main : to_thread;
    return sp + (nearest < LARGEST_STACK_BYTES ? nearest : UNKNOWN_STACK_BYTES);
}

ABI_INLINE struct copied_pages pages_between(uint64_t sp, uint64_t top)
{
    uint64_t first = (sp - RED_ZONE_BYTES) / COPY_PAGE_BYTES;
    return (struct copied_pages){.address = first * COPY_PAGE_BYTES, .count = top / COPY_PAGE_BYTES - first + 1};
}

/* After its first step, the walk knows only four registers. */
ABI_INLINE void resume_at_last_frame(struct scratch *scratch)
{
    struct handoff *handoff = &scratch->handoff;
    struct step_memory memory = {&scratch->window, .may_move = true};
    handoff->frame_index = scratch->header.user_count - 1;
    handoff->known_registers = step_hand_over(ISA_HOST, &scratch->state, &memory, handoff->registers);
}

/* The stack of a Go thread that `sp` is not on. Only a callback from C leads from the goroutine's to the system's. */
ABI_INLINE struct copied_pages other_go_stack(struct task_struct *task, const struct goroutine *goroutine, uint64_t sp)
{
    if (!goroutine_holds(goroutine, sp))
        return pages_between(goroutine_copy_start(goroutine) + RED_ZONE_BYTES, goroutine->stack_top - 1);
    if (goroutine->system_top)
        return (struct copied_pages){0};
    return pages_between(goroutine->system_sp, stack_top(task, goroutine, goroutine->system_sp));
}

/* Fills in the rest of the hand-off, which has the goroutine. */
ABI_INLINE void plan_copies(struct scratch *scratch, struct task_struct *task, uint64_t page_limit)
{
    struct handoff *handoff = &scratch->handoff;
    uint64_t leaf_sp = handoff->registers[REGISTER_SP], last_sp = scratch->state.sp;
    uint64_t top = stack_top(task, &handoff->goroutine, last_sp);

    /* If the whole stack fits, user space starts again from the leaf with every register, and checks this walk. */
    handoff->frame_index = 0;
    handoff->known_registers = REGISTER_BIT(REGISTER_COUNT) - 1;
    handoff->copies[0] = pages_between(leaf_sp, top);
    if (scratch->header.user_count > 1 && (leaf_sp > last_sp || handoff->copies[0].count > page_limit)) {
        resume_at_last_frame(scratch);
        handoff->copies[0] = pages_between(last_sp, top);
    }
    if (handoff->copies[0].count > page_limit)
        handoff->copies[0].count = page_limit;

    handoff->copies[1] = (struct copied_pages){0};
    if (handoff->goroutine.address) {
        uint64_t room = page_limit - handoff->copies[0].count + HOME_STACK_PAGES;
        room = room < page_limit ? room : page_limit;
        handoff->copies[1] = other_go_stack(task, &handoff->goroutine, last_sp);
        if (handoff->copies[1].count > room)
            handoff->copies[1].count = room;
    } else if (on_signal_stack(task, last_sp)) {
        /* The interrupted stack pointer is somewhere in the signal frame, so take the outer end of its stack. */
        uint64_t home = task->pid == task->tgid ? task->mm->start_stack : arch_thread_pointer(task);
        handoff->copies[1].address = (home / COPY_PAGE_BYTES + 1 - HOME_STACK_PAGES) * COPY_PAGE_BYTES;
        handoff->copies[1].count = HOME_STACK_PAGES;
    } else if (scratch->header.user_count == 1 && scratch->header.used_frame_pointer) {
        /* The code is generated, and may be gone or replaced by the time that user space could read it. */
        handoff->copies[1].address = (handoff->registers[REGISTER_PC] - CODE_BEHIND_BYTES) & -(uint64_t)COPY_PAGE_BYTES;
        handoff->copies[1].count = CODE_PAGES;
    }
}

/* The same for the current task. Global, so that the verifier checks it once. */
__noinline int plan_handoff(uint32_t context, uint64_t page_limit)
{
    struct scratch *scratch = scratch_of(context);
    if (!scratch)
        return 0;
    find_current_goroutine(scratch->handoff.registers[REGISTER_GO], &scratch->handoff.goroutine);
    plan_copies(scratch, bpf_get_current_task_btf(), page_limit);
    return 0;
}
