/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The Python frames of the current task. They lie on the heap, so no copy of the stack could make up for them later. */
#pragma once

#include "bpf/targets.h"
#include "bpf/walk.h"

_Static_assert((int)PYTHON_BUFFER_WORDS <= (int)MAX_RECORD_WORDS, "Python's frames follow the others in a record");

/* By pid. An entry can outlast its program, and user space then finds that a sample is of another family. */
struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, PYTHON_PROCESS_LIMIT);
    __type(key, uint32_t);
    __type(value, struct python_process);
} python_processes SEC(".maps");

uint32_t python_described[PYTHON_DESCRIBED_SLOTS];

/* That of another task, which only a program that may sleep can read. NULL stands for the current task's. */
struct python_memory {
    struct task_struct *task;
};

ABI_INLINE bool python_read(struct python_memory *memory, void *into, uint64_t size, uint64_t address)
{
    if (memory)
        return bpf_copy_from_user_task(into, size, (const void *)address, memory->task, 0) == 0;
    return bpf_probe_read_user(into, size, (const void *)address) == 0;
}

ABI_INLINE bool python_word_is(struct python_memory *memory, uint64_t address, uint64_t word)
{
    return python_reads_as(memory, address, word);
}

ABI_INLINE bool python_should_describe(struct python_memory *memory, uint64_t identity)
{
    (void)memory;
    return python_note_described(python_described, identity);
}

static long try_python_key(uint32_t index, struct scratch *const *context)
{
    (void)index;
    return python_search_step(&(*context)->python, NULL) ? LOOP_GO_ON : LOOP_STOP;
}

static long add_python_frame(uint32_t index, struct scratch *const *context)
{
    (void)index;
    return python_frame_step(&(*context)->python, NULL, (*context)->frames) ? LOOP_GO_ON : LOOP_STOP;
}

/* Global, so that the verifier checks it once. */
__noinline int walk_python_frames(uint32_t context)
{
    struct scratch *scratch = scratch_of(context);
    if (!scratch)
        return 0;
    struct python_walk *walk = &scratch->python;
    python_walk_begin(walk, NULL, arch_thread_descriptor(bpf_get_current_task_btf()), scratch->frame_count);
    struct scratch *loop_context = scratch;
    bpf_loop(PYTHON_SEARCH_STEPS, try_python_key, &loop_context, 0);
    bpf_loop(PYTHON_FRAME_LIMIT, add_python_frame, &loop_context, 0);
    uint32_t words = python_walk_end(walk, scratch->frames);
    scratch->header.has_python = words > 0;
    scratch->frame_count += words;
    return 0;
}

/* Follows the user frames. Other programs pay for one look-up. */
ABI_INLINE void add_python_frames(struct scratch *scratch, enum scratch_context context)
{
    const struct python_process *process = bpf_map_lookup_elem(&python_processes, &scratch->header.pid);
    if (!process)
        return;
    scratch->python.code.process = *process;
    walk_python_frames(context);
}

/* A forked worker has its frames from its first sample, long before user space hears of it. */
ABI_INLINE void inherit_python(struct task_struct *parent, struct task_struct *child)
{
    if (child->pid != child->tgid)
        return;
    uint32_t parent_pid = task_pid(parent);
    const struct python_process *process = bpf_map_lookup_elem(&python_processes, &parent_pid);
    uint32_t pid = process ? task_pid(child) : 0;
    if (process && pid)
        bpf_map_update_elem(&python_processes, &pid, process, BPF_ANY);
}
