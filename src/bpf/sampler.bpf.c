/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The BPF collector's programs. docs/architecture.md describes how they work with user space. */
#include "bpf/blocks.h"
#include "bpf/hits.h"
#include "bpf/survey.h"
#include "bpf/syscalls.h"
#include "bpf/waits.h"

/* The helpers that read memory and stacks are open to GPL-compatible programs only. */
char licence[] SEC("license") = "GPL";

/* Runs on each CPU's clock tick. Returning 0 keeps the sample out of perf's own buffer. */
SEC("perf_event")
int dwell_sample(struct saved_registers *context)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct scratch *scratch = scratch_of(CONTEXT_TICK);
    if (!scratch)
        return 0;
    struct task_ids ids = current_ids(task, &scratch->last_task);
    if (!ids.pid || !is_target(ids.pid))
        return 0;

    scratch->header = (struct sample_header){.time_ns = bpf_ktime_get_ns(), .pid = ids.pid, .tid = ids.tid};
    scratch->frame_count = 0;
    if (arch_in_kernel(context))
        count_kernel_frames(scratch, bpf_get_stack(context, scratch->frames, MAX_KERNEL_FRAMES * sizeof(uint64_t), 0));
    add_user_frames(scratch, CONTEXT_TICK);
    send_scratch(scratch, CONTEXT_TICK);
    return 0;
}

SEC("tp_btf/sched_process_fork")
int dwell_fork(const uint64_t *arguments)
{
    struct task_struct *child = (struct task_struct *)arguments[1];
    if (settings.scope == SAMPLE_FOLLOWED)
        follow_child((struct task_struct *)arguments[0], child);
    inherit_python((struct task_struct *)arguments[0], child);
    if (!settings.thread_sets || !control.follows_threads)
        return 0;
    release_thread(child); /* should an earlier task at its address have left unseen */
    if (!should_follow(child))
        return 0;
    uint32_t slot = reserve_thread(thread_key(child));
    if (prepare_thread(slot, child, PHASE_RUNNABLE, 0))
        follow_thread(slot, child);
    else
        __sync_fetch_and_add(&control.forks_without_room, 1);
    return 0;
}

/* The thread comes before the process's bit, lest a survey add it too. */
SEC("tp_btf/sched_process_exec")
int dwell_exec(const uint64_t *arguments)
{
    struct task_struct *task = (struct task_struct *)arguments[0];
    uint32_t pid = task_pid(task);
    if (!pid)
        return 0;
    if (settings.thread_sets && control.follows_threads && !thread_state_of(task)) {
        uint32_t slot = reserve_thread(thread_key(task));
        if (prepare_thread(slot, task, PHASE_RUNNING, 0))
            follow_thread(slot, task);
        else
            __sync_fetch_and_add(&control.forks_without_room, 1);
    }
    __sync_fetch_and_or(followed_word(pid), 1U << pid % 32);
    return 0;
}

SEC("tp_btf/sched_switch")
int dwell_switch(const uint64_t *arguments)
{
    struct task_struct *previous = (struct task_struct *)arguments[1], *next = (struct task_struct *)arguments[2];
    uint32_t leaving = thread_slot(thread_key(previous)), arriving = thread_slot(thread_key(next));
    bool preempted = (uint8_t)arguments[0] || !previous->__state; /* the second if a signal forestalls its sleep */
    uint32_t state = preempted ? 0 : (uint32_t)arguments[3];
    if (!settings.waits && state == TASK_DEAD)
        release_thread(previous);
    if (!settings.waits || (leaving & arriving) == NO_THREAD)
        return 0;
    uint64_t now_ns = bpf_ktime_get_ns();
    leave_cpu(leaving, previous, state, now_ns);
    arrive_on_cpu(arriving, next, now_ns);
    return 0;
}

/* This runs in the waker's context, which sched_wakeup need not. */
SEC("tp_btf/sched_waking")
int dwell_waking(uint64_t *arguments)
{
    wake(arguments, (struct task_struct *)arguments[0]);
    return 0;
}

SEC("raw_tp/sched_exit_tp")
int dwell_resume(const uint64_t *arguments)
{
    bool switched = (uint8_t)arguments[0];
    if (switched)
        resume();
    return 0;
}

/* For kernels before 6.15, which lack that tracepoint: on finish_task_switch(), a thread's first call after a switch.
 */
SEC("kprobe")
int dwell_resume_old(void)
{
    resume();
    return 0;
}

SEC("tp_btf/contention_begin")
int dwell_contend(const uint64_t *arguments)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct thread_state *thread = may_sleep_on(arguments[1]) ? thread_state_of(task) : NULL;
    if (thread) {
        thread->kernel_lock_entry = arch_entry_fingerprint(task);
        CACHE_BARRIER();
        thread->kernel_lock = arguments[0];
    }
    return 0;
}

SEC("tp_btf/contention_end")
int dwell_acquire(const uint64_t *arguments)
{
    struct thread_state *thread = thread_state_of(bpf_get_current_task_btf());
    if (thread && thread->kernel_lock == arguments[0])
        thread->kernel_lock = 0;
    return 0;
}

SEC("tp_btf/sched_migrate_task")
int dwell_migrate(const uint64_t *arguments)
{
    count_migration((struct task_struct *)arguments[0], arguments[1]);
    return 0;
}

SEC("tp_btf/sys_enter")
int dwell_enter(const uint64_t *arguments)
{
    enter_syscall((const struct saved_registers *)arguments[0], arguments[1]);
    return 0;
}

SEC("tp_btf/sys_exit")
int dwell_leave(const uint64_t *arguments)
{
    leave_syscall((const struct saved_registers *)arguments[0], (int64_t)arguments[1]);
    return 0;
}

SEC("uprobe")
int dwell_allocator(struct saved_registers *context)
{
    struct call_registers registers = arch_call_registers(context);
    remember_site(registers.pc);
    if (control.follows_heap)
        visit_site(&registers, bpf_get_attach_cookie(context));
    return 0;
}

/* Returning 0 would hide the hit from every other tool that has this tracepoint open through perf. */
SEC("tracepoint")
int dwell_hit(void *context)
{
    if (control.follows_hits)
        send_hit(context, bpf_get_attach_cookie(context));
    return 1;
}

/* Runs at each period of a listed event that is no tracepoint, and may do so in a non-maskable interrupt. */
SEC("perf_event")
int dwell_overflow(struct saved_registers *context)
{
    send_overflow(context, bpf_get_attach_cookie(context));
    return 0;
}

SEC("iter.s/task")
int dwell_survey(struct bpf_iter__task *context)
{
    struct task_struct *task = context->task;
    return task ? survey_task(task) : SURVEY_NEXT_TASK;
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
