/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The BPF collector's programs. docs/architecture.md describes how they work with user space. */
#include "bpf/output.h"
#include "bpf/targets.h"

/* The helpers that read memory and stacks are open to GPL-compatible programs only. */
char licence[] SEC("license") = "GPL";

ABI_INLINE void add_user_frames(struct scratch *scratch, struct task_struct *task)
{
    struct sample_header *header = &scratch->header;
    struct mm_struct *mm = task->mm;
    /* An exiting child of vfork still has its memory for a moment after the parent has taken the stack back. */
    if (task->flags & (PF_KTHREAD | PF_EXITING) || !mm) {
        header->outcome = (task->flags & (PF_KTHREAD | PF_EXITING)) == PF_EXITING ? WALK_EXITING : WALK_KERNEL_THREAD;
    } else if (BPF_CORE_READ_BITFIELD(task, in_execve)) {
        header->outcome = WALK_IN_EXEC; /* the registers may be the old program's and the memory the new one's */
    } else if (!arch_user_registers(task, scratch->handoff.registers)) {
        header->outcome = WALK_32_BIT;
    } else if (!scratch->handoff.registers[REGISTER_SP] && !scratch->handoff.registers[REGISTER_PC]) {
        header->outcome = WALK_KERNEL_THREAD; /* io_uring's workers belong to a process, but never leave the kernel */
    } else {
        header->space_id = arch_space_id(mm);
        header->exec_pages = mm->exec_vm;
        walk_user_stack(scratch);
        header->user_count = scratch->frame_count - header->kernel_count;
    }
}

/* Runs on each CPU's clock tick. Returning 0 keeps the sample out of perf's own buffer. */
SEC("perf_event")
int dwell_sample(struct saved_registers *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct scratch *scratch = scratch_of(bpf_get_smp_processor_id());
    if (!scratch)
        return 0;
    struct task_ids ids = current_ids(task, &scratch->last_task);
    if (!ids.pid || !is_target(ids.pid))
        return 0;

    scratch->header = (struct sample_header){.time_ns = bpf_ktime_get_ns(), .pid = ids.pid, .tid = ids.tid};
    if (arch_in_kernel(context)) {
        long size = bpf_get_stack(context, scratch->frames, MAX_KERNEL_FRAMES * sizeof(uint64_t), 0);
        scratch->header.kernel_count = size > 0 ? (uint64_t)size / sizeof(uint64_t) : 0;
    }
    scratch->frame_count = scratch->header.kernel_count;
    add_user_frames(scratch, task);
    send_sample(scratch);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int dwell_fork(const uint64_t *arguments)
{
    follow_child((struct task_struct *)arguments[0], (struct task_struct *)arguments[1]);
    return 0;
}

char kernel_name[KERNEL_NAME_BYTES];

/* Never attached: user space runs it to ask kallsyms about one address, which spares it reading them all. */
SEC("raw_tp")
int dwell_name(const uint64_t *arguments)
{
    static const char format[] = "%pS";
    __u64 address = arguments[0];
    return (int)bpf_snprintf(kernel_name, sizeof(kernel_name), format, &address, sizeof(address));
}
