/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * A thread's way through a wait: it leaves the CPU, is woken, arrives on a CPU, and resumes. Most waits are not kept,
 * and cost only two readings of the clock. One that is kept is walked when the thread resumes, since only then is its
 * memory the current one, and its user stack has not moved meanwhile.
 */
#pragma once

#include <linux/futex.h>

#include "bpf/convoy.h"
#include "bpf/reports.h"

enum {
    BROADCAST_WAKINGS = 16,
    BROADCAST_GAP_NS = 100000,
};

ABI_INLINE bool is_exact(const struct thread_state *thread, uint64_t length_ns, uint64_t now_ns)
{
    return length_ns >= settings.period_ns || now_ns >= thread->allowance_ns;
}

/* The weight of a wait that was not skipped. Global, so that the verifier checks it once. */
__noinline uint64_t weigh(uint32_t slot, uint64_t length_ns, uint64_t now_ns)
{
    struct thread_state *thread = thread_at(slot);
    if (!thread || length_ns >= settings.period_ns)
        return length_ns;
    if (wait_allowance_take(&thread->allowance_ns, settings.period_ns, now_ns))
        return length_ns;
    uint64_t random = (uint64_t)bpf_get_prandom_u32() << 32 | bpf_get_prandom_u32();
    return wait_clock_weigh(&thread->clock, length_ns, settings.period_ns, random);
}

ABI_INLINE uint64_t weight_of(struct thread_state *thread, uint32_t slot, uint64_t length_ns, uint64_t now_ns)
{
    bool skipped = !is_exact(thread, length_ns, now_ns) && wait_clock_skips(&thread->clock, length_ns);
    return skipped ? 0 : weigh(slot, length_ns, now_ns);
}

ABI_INLINE void leave_cpu(uint32_t slot, struct task_struct *task, uint32_t state, uint64_t now_ns)
{
    struct thread_state *thread = thread_at(slot);
    if (!thread)
        return;
    if (thread->convoy_ns) /* the end of its last wait went unseen */
        convoy_leave(thread, task, false, now_ns);
    /* An exec by any thread but the first gives it the first one's id. */
    if (state == TASK_DEAD || thread->host_tid != (uint32_t)task->pid) {
        send_life(thread, true, now_ns);
        if (state == TASK_DEAD) {
            release_thread(task);
            return;
        }
        identify_thread(thread, task, now_ns);
    }
    thread->times = (struct wait_times){.since_ns = now_ns, .woken_ns = now_ns};
    thread->facts = state ? facts_of_state(state) : FACT_PREEMPTED;
    thread->futex = 0;
    if (state && !settings.skips_wakers)
        join_any_convoy(thread, task, state);
    CACHE_BARRIER(); /* a waking can come from another CPU at any moment */
    thread->phase = state ? PHASE_BLOCKED : PHASE_RUNNABLE;
}

/*
 * For a thread that arrives while it still seems blocked. Mostly it was woken on its way off the CPU, and has been
 * runnable all along. Otherwise there is no telling how the wait divides.
 */
ABI_INLINE void make_up_for_waking(struct thread_state *thread, uint32_t slot, struct task_struct *task,
                                   uint64_t now_ns)
{
    if (thread->convoy_ns)
        convoy_leave(thread, task, false, now_ns);
    if (thread->woken_early)
        return;
    thread->facts |= FACT_WAKING_UNSEEN;
    thread->times.woken_ns = now_ns;
    thread->times.blocked_weight_ns = weigh(slot, now_ns - thread->times.since_ns, now_ns);
}

/* Ends the thread's wait. If that is kept, returns the scratch space with the start of its record; otherwise NULL. */
ABI_INLINE struct scratch *end_wait(uint32_t slot, struct task_struct *task, uint64_t now_ns)
{
    struct thread_state *thread = thread_at(slot);
    if (!thread || thread->phase == PHASE_RUNNING)
        return NULL;
    struct wait_times *times = &thread->times;
    if (now_ns < times->woken_ns) /* two CPUs can differ by a few nanoseconds */
        now_ns = times->woken_ns;
    bool was_blocked = thread->phase == PHASE_BLOCKED;
    thread->phase = PHASE_RUNNING;
    if (was_blocked)
        make_up_for_waking(thread, slot, task, now_ns);
    thread->woken_early = false;

    uint64_t length_ns = now_ns - times->woken_ns;
    bool blocked_is_exact = times->blocked_weight_ns && times->blocked_weight_ns == times->woken_ns - times->since_ns;
    bool surveyed = thread->surveyed_ns >= times->since_ns;
    times->runnable_weight_ns = blocked_is_exact || surveyed ? length_ns : weight_of(thread, slot, length_ns, now_ns);
    if (!(times->blocked_weight_ns | times->runnable_weight_ns | times->blame_ns) && !surveyed)
        return NULL;

    struct scratch *scratch = scratch_of(CONTEXT_SCHEDULER);
    if (!scratch)
        return NULL;
    if (scratch->resuming)
        count_loss(scratch);
    scratch->resuming = thread_key(task);
    CACHE_BARRIER();
    scratch->unreported_ns =
        surveyed ? now_ns - thread->surveyed_ns : times->blocked_weight_ns + times->runnable_weight_ns;
    begin_wait_record(scratch, thread, task, now_ns);
    make_room_for_file(scratch);
    return scratch;
}

ABI_INLINE void arrive_on_cpu(uint32_t slot, struct task_struct *task, uint64_t now_ns)
{
    struct scratch *scratch = end_wait(slot, task, now_ns);
    if (scratch)
        add_sleeping_frames(scratch, task);
}

/* The current task has just been switched to. A kernel may withhold the switch itself, and its wait's kernel frames. */
ABI_INLINE void resume(void)
{
    struct task_struct *task = bpf_get_current_task_btf();
    uint32_t slot = thread_slot(thread_key(task));
    const struct thread_state *thread = thread_at(slot);
    if (!thread)
        return;
    if (thread->phase != PHASE_RUNNING)
        end_wait(slot, task, bpf_ktime_get_ns());
    struct scratch *scratch = scratch_of(CONTEXT_SCHEDULER);
    if (!scratch || scratch->resuming != thread_key(task) || scratch->wait.times.since_ns != thread->times.since_ns)
        return;
    add_file(scratch, task);
    finish_record(CONTEXT_SCHEDULER, true);
    scratch->resuming = 0;
}

/* The futex call by which the current task wakes others, if it is in one. */
struct futex_waking {
    uint64_t address; /* or 0 */
    bool shared, wakes_one;
};

ABI_INLINE struct futex_waking futex_waking_of(struct task_struct *task)
{
    uint64_t arguments[6];
    if (arch_syscall(task, arguments) != SYSCALL_FUTEX)
        return (struct futex_waking){0};
    uint32_t command = arguments[1] & FUTEX_CMD_MASK;
    if (command != FUTEX_WAKE && command != FUTEX_WAKE_BITSET && command != FUTEX_UNLOCK_PI)
        return (struct futex_waking){0};
    bool wakes_one = command == FUTEX_UNLOCK_PI || (uint32_t)arguments[2] == 1;
    return (struct futex_waking){arguments[0], !(arguments[1] & FUTEX_PRIVATE_FLAG), wakes_one};
}

/* On a timeout or a signal, the current task is a bystander. A shared futex has other addresses in other processes. */
ABI_INLINE bool is_release(const struct thread_state *thread, struct task_struct *task, struct task_struct *waker,
                           struct futex_waking waking)
{
    if (!thread->futex)
        return thread->kernel_lock && waker->pid;
    bool same_space = waker->tgid == task->tgid;
    return waking.address && (same_space ? waking.address == thread->futex : waking.shared);
}

/*
 * One call can wake thousands of threads, with interrupts off. Nothing marks where a call ends, but a long, quick run
 * of wakings with the same registers, of threads that were all waiting beforehand, is one call. It needs no more walks.
 */
ABI_INLINE bool continues_broadcast(struct broadcast *run, const struct thread_state *woken, struct task_struct *waker)
{
    uint64_t fingerprint = arch_entry_fingerprint(waker) ^ thread_key(waker), now_ns = woken->times.woken_ns;
    bool in_run = run->fingerprint == fingerprint && now_ns - run->last_ns < BROADCAST_GAP_NS &&
                  woken->times.since_ns < run->walked_ns;
    run->fingerprint = fingerprint;
    run->last_ns = now_ns;
    run->count = in_run ? run->count + 1 : 0;
    if (run->count < BROADCAST_WAKINGS)
        run->walked_ns = now_ns;
    return run->count >= BROADCAST_WAKINGS;
}

/* Who a waker outside the targets is. What it was doing in user space is not dwell's to read. */
ABI_INLINE void describe_foreign_waker(struct scratch *scratch, struct task_struct *waker)
{
    scratch->waking.foreign = true;
    scratch->header.pid = task_pid(waker);
    scratch->header.tid = task_tid(waker);
    if (waker->flags & PF_KTHREAD)
        scratch->header.outcome = WALK_KERNEL_THREAD;
    if (scratch->header.pid || waker->flags & PF_KTHREAD)
        bpf_get_current_comm(scratch->waking.name, sizeof(scratch->waking.name));
}

ABI_INLINE void report_waker(void *context, const struct thread_state *woken, struct task_struct *waker, bool wakes_one)
{
    /* The scratch space is taken only if this is an interrupt, or the scheduler is cleaning up after a switch. */
    struct scratch *scratch = scratch_of(CONTEXT_SCHEDULER);
    if (!scratch || scratch->resuming)
        return;
    const struct thread_state *thread = thread_state_of(waker);
    begin_record(scratch, RECORD_WAKING, sizeof(struct waking_record), woken->times.woken_ns);
    scratch->waking = (struct waking_record){.since_ns = woken->times.since_ns, .woken_tid = woken->tid};
    if (thread) {
        scratch->header.pid = thread->pid;
        scratch->header.tid = thread->tid;
        scratch->waking.same_stack = continues_broadcast(&scratch->broadcast, woken, waker) && !wakes_one;
    } else {
        describe_foreign_waker(scratch, waker);
    }
    if (!scratch->waking.same_stack) {
        count_kernel_frames(scratch,
                            bpf_get_stack(context, kernel_frames_of(scratch), MAX_KERNEL_FRAMES * sizeof(uint64_t), 0));
    }
    finish_record(CONTEXT_SCHEDULER, !scratch->waking.foreign && !scratch->waking.same_stack);
}

/* Blame can be far more than the wait that carries it, so the two are sampled together, by whichever is longer. */
ABI_INLINE void weigh_with_blame(struct thread_state *thread, uint32_t slot, uint64_t blame_ns)
{
    struct wait_times *times = &thread->times;
    uint64_t length_ns = times->woken_ns - times->since_ns, longer_ns = blame_ns > length_ns ? blame_ns : length_ns;
    uint64_t weight_ns = weight_of(thread, slot, longer_ns, times->woken_ns);
    bool exact = weight_ns == longer_ns;
    times->blocked_weight_ns = exact ? length_ns : length_ns * weight_ns / longer_ns;
    times->blame_ns = exact ? blame_ns : blame_ns * weight_ns / longer_ns;
}

ABI_INLINE void wake(void *context, struct task_struct *task)
{
    uint32_t slot = thread_slot(thread_key(task));
    struct thread_state *thread = thread_at(slot);
    if (!thread)
        return;
    if (thread->phase != PHASE_BLOCKED) {
        thread->woken_early = true;
        return;
    }
    uint64_t now_ns = bpf_ktime_get_ns();
    if (now_ns < thread->times.since_ns)
        now_ns = thread->times.since_ns;
    uint64_t length_ns = now_ns - thread->times.since_ns;
    thread->times.woken_ns = now_ns;

    if (settings.skips_wakers) {
        thread->times.blocked_weight_ns = weight_of(thread, slot, length_ns, now_ns);
    } else if (thread->convoy_ns || is_exact(thread, length_ns, now_ns) ||
               !wait_clock_skips(&thread->clock, length_ns)) {
        struct task_struct *waker = bpf_get_current_task_btf();
        struct futex_waking waking = futex_waking_of(waker);
        bool released = is_release(thread, task, waker, waking);
        uint64_t blame_ns = released ? length_ns : 0;
        if (thread->convoy_ns) {
            blame_ns = convoy_leave(thread, task, released, now_ns);
            bool crosses = released && thread->futex && waker->tgid != task->tgid && waking.address == thread->futex;
            if (crosses && !(thread->facts & FACT_COMMON_FUTEX))
                note_common_futex(thread, now_ns);
        }
        weigh_with_blame(thread, slot, blame_ns);
        if (!waker->pid)
            thread->facts |= FACT_INTERRUPT_WOKE; /* the CPU was idle */
        else if ((thread->times.blocked_weight_ns | thread->times.blame_ns) && !is_being_killed(task))
            report_waker(context, thread, waker, waking.wakes_one);
    }
    CACHE_BARRIER();
    thread->phase = PHASE_RUNNABLE;
}

/* Spinning is CPU time, and a lock of the real-time kind is mostly the kernel's half of a futex. */
ABI_INLINE bool may_sleep_on(uint32_t lock_flags)
{
    return !(lock_flags & (LCB_F_SPIN | LCB_F_RT));
}
