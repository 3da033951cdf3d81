/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Counting and timing the system calls of followed threads. */
#pragma once

#include "abi/syscalls.h"
#include "bpf/arch.h"
#include "bpf/transfers.h"

enum {
    MAX_ERRNO = 4095,
    FMODE_WRITE = 0x2,
};

struct call_end {
    uint64_t file; /* as the call began; 0 if it has no such end */
    uint64_t descriptor;
};

struct call {
    uint64_t thread_key; /* of the last thread in this slot to have begun one */
    uint64_t start_ns;   /* 0 once it has ended */
    uint64_t messages;   /* their address, if the result counts messages and not bytes */
    uint32_t number;
    uint32_t kind;
    struct call_end source, sink;
};

/* For each slot of the table of threads. */
struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct call);
} calls SEC(".maps");

ABI_INLINE enum slot_kind kind_of_call(struct task_struct *task)
{
    return arch_syscall_is_32_bit(task) ? SLOT_SYSCALL_32_BIT : SLOT_SYSCALL;
}

ABI_INLINE void note_files(struct call *call, struct task_struct *task, const struct saved_registers *saved)
{
    uint64_t arguments[6];
    arch_syscall_arguments(saved, arguments);
    struct transfer transfer = syscall_transfer(call->number, arguments[0], arguments[1], arguments[2], arguments[3]);
    call->messages = transfer.messages;
    if (transfer.source >= 0)
        call->source = (struct call_end){own_file(task, transfer.source), transfer.source};
    if (transfer.sink >= 0)
        call->sink = (struct call_end){own_file(task, transfer.sink), transfer.sink};
    /* Which way vmsplice goes depends on which end of the pipe it is given. */
    if (call->number == __NR_vmsplice) {
        struct file *pipe = (struct file *)call->sink.file;
        bool writes = BPF_CORE_READ(pipe, f_mode) & FMODE_WRITE;
        (writes ? &call->source : &call->sink)->file = 0;
    }
}

/* If another thread has closed the descriptor meanwhile, the file may be gone, and its memory another's. */
ABI_INLINE void count_end(const struct tally_writer *writer, struct task_struct *task, const struct call_end *end,
                          enum slot_kind kind, uint64_t bytes)
{
    if (end->file)
        count_transfer(writer, kind, own_file(task, end->descriptor) == end->file ? end->file : 0, bytes);
}

ABI_INLINE void count_call(const struct thread_state *thread, struct task_struct *task, const struct call *call,
                           int64_t result, uint64_t length_ns)
{
    struct tally_writer writer;
    if (!tally_begin(&writer, thread, task))
        return;
    bool failed = result < 0 && result >= -MAX_ERRNO;
    tally_add(tally_find(&writer, call->kind, (uint64_t)call->number << 32 | (failed ? -result : 0)), length_ns);
    if (!failed && call->source.file | call->sink.file) {
        uint64_t bytes = call->messages ? bytes_of_messages(call->messages, result) : (uint64_t)result;
        count_end(&writer, task, &call->source, SLOT_FILE_READ, bytes);
        count_end(&writer, task, &call->sink, SLOT_FILE_WRITE, bytes);
    }
    tally_end(&writer);
}

ABI_INLINE void enter_syscall(const struct saved_registers *saved, uint32_t number)
{
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t slot = thread_slot(thread_key(task));
    const struct thread_state *thread = thread_at(slot);
    struct call *call = bpf_map_lookup_elem(&calls, &slot);
    if (!thread || !call)
        return;
    *call = (struct call){.thread_key = thread_key(task), .number = number, .kind = kind_of_call(task)};
    if (syscall_never_returns(number, call->kind == SLOT_SYSCALL_32_BIT)) {
        count_call(thread, task, &(struct call){.number = number, .kind = call->kind}, 0, 0);
        return;
    }
    if (call->kind == SLOT_SYSCALL)
        note_files(call, task, saved);
    call->start_ns = bpf_ktime_get_ns();
}

ABI_INLINE void leave_syscall(const struct saved_registers *saved, int64_t result)
{
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t slot = thread_slot(thread_key(task));
    const struct thread_state *thread = thread_at(slot);
    struct call *call = bpf_map_lookup_elem(&calls, &slot);
    if (!thread || !call || call->thread_key != thread_key(task))
        return;

    uint64_t length_ns = bpf_ktime_get_ns() - call->start_ns;
    if (!call->start_ns) {
        /* A new thread returns from its parent's call, with 0. A call that seccomp refuses is never entered. */
        if (result >= 0)
            return;
        *call = (struct call){call->thread_key, .number = arch_syscall_number(saved), .kind = kind_of_call(task)};
        length_ns = 0;
    } else if (arch_syscall_number(saved) == -1 && call->number != UINT32_MAX) {
        result = 0; /* of sigreturn, whose result is whatever the interrupted code had in that register */
    }
    call->start_ns = 0;
    count_call(thread, task, call, result, length_ns);
}
