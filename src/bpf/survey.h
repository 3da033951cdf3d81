/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * A pass over every task, for the threads that the scheduler says nothing about: those that were blocked before the
 * recording began, and those that stay so. It reads their stacks from outside, which they cannot notice.
 */
#pragma once

#include "bpf/convoy.h"
#include "bpf/reports.h"

enum {
    SURVEY_NEXT_TASK,
    SURVEY_SAME_TASK /* ends the read() with EAGAIN */
};

/* The copy can sleep, and a record that is reserved but not finished would hold up its whole ring. */
struct survey_pages {
    uint8_t pages[MAX_COPY_PAGES + HOME_STACK_PAGES][COPY_PAGE_BYTES];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct survey_pages);
} survey_pages SEC(".maps");

struct page_copier {
    struct task_struct *task;
    struct handoff *handoff;
    struct survey_pages *into;
};

static long copy_page_of_task(uint32_t index, struct page_copier *copier)
{
    uint64_t page = index, first_count = copier->handoff->copies[0].count;
    barrier_var(page);
    if (page >= MAX_COPY_PAGES + HOME_STACK_PAGES)
        return LOOP_STOP;
    struct copied_pages *copy = &copier->handoff->copies[page >= first_count];
    uint64_t within = page >= first_count ? page - first_count : page;
    const void *address = (const void *)(copy->address + within * COPY_PAGE_BYTES);
    if (bpf_copy_from_user_task(copier->into->pages[page], COPY_PAGE_BYTES, address, copier->task, 0))
        copy->absent |= UINT64_C(1) << within % 64;
    return LOOP_GO_ON;
}

ABI_INLINE uint64_t pages_planned(const struct handoff *handoff)
{
    return handoff->copies[0].count + handoff->copies[1].count;
}

/* User space does the whole walk: this happens once for a wait, however long. */
ABI_INLINE void copy_stack_of_task(struct scratch *scratch, struct survey_pages *into, struct task_struct *task)
{
    if (!take_user_registers(scratch, task))
        return;
    add_first_frame_only(scratch);
    scratch->header.user_count = 1;
    scratch->header.copied = true;
    scratch->state.sp = scratch->handoff.registers[REGISTER_SP];
    struct go_memory memory = {task};
    goroutine_find(&memory, scratch->handoff.registers[REGISTER_GO], arch_thread_pointer(task),
                   &scratch->handoff.goroutine);
    plan_copies(scratch, task, MAX_COPY_PAGES);
    struct page_copier copier = {task, &scratch->handoff, into};
    bpf_loop(pages_planned(&scratch->handoff), copy_page_of_task, &copier, 0);
}

struct python_surveyor {
    struct scratch *scratch;
    struct task_struct *task;
};

static long try_python_key_of_task(uint32_t index, const struct python_surveyor *surveyor)
{
    (void)index;
    struct python_memory memory = {surveyor->task};
    return python_search_step(&surveyor->scratch->python, &memory) ? LOOP_GO_ON : LOOP_STOP;
}

static long add_python_frame_of_task(uint32_t index, const struct python_surveyor *surveyor)
{
    (void)index;
    struct python_memory memory = {surveyor->task};
    return python_frame_step(&surveyor->scratch->python, &memory, surveyor->scratch->frames) ? LOOP_GO_ON : LOOP_STOP;
}

/* As add_python_frames(). Only the thread itself changes its frames, whatever the others do meanwhile. */
ABI_INLINE void add_python_frames_of_task(struct scratch *scratch, struct task_struct *task)
{
    const struct python_process *process = bpf_map_lookup_elem(&python_processes, &scratch->header.pid);
    if (!process || !scratch->header.copied)
        return;
    scratch->python.code.process = *process;
    python_walk_begin(&scratch->python, &(struct python_memory){task}, arch_thread_descriptor(task),
                      scratch->frame_count);
    struct python_surveyor surveyor = {scratch, task};
    bpf_loop(PYTHON_SEARCH_STEPS, try_python_key_of_task, &surveyor, 0);
    bpf_loop(PYTHON_FRAME_LIMIT, add_python_frame_of_task, &surveyor, 0);
    uint32_t words = python_walk_end(&scratch->python, scratch->frames);
    scratch->header.has_python = words > 0;
    scratch->frame_count += words;
}

/* Global, so that the verifier checks it once. Returns whether the record was sent. */
__noinline int send_surveyed_wait(void)
{
    struct scratch *scratch = scratch_of(CONTEXT_SURVEY);
    struct survey_pages *copied = bpf_map_lookup_elem(&survey_pages, &(uint32_t){0});
    if (!scratch || !copied)
        return false;
    uint64_t frames_end = record_bytes(scratch), pages_start = frames_end + sizeof(scratch->handoff);
    if (!scratch->header.copied)
        return bpf_ringbuf_output(own_ring(), &scratch->header, frames_end, BPF_RB_NO_WAKEUP) == 0;
    uint64_t page_bytes = pages_planned(&scratch->handoff) * COPY_PAGE_BYTES;
    barrier_var(page_bytes);
    if (page_bytes > sizeof(*copied))
        return false;

    struct bpf_dynptr record;
    if (bpf_ringbuf_reserve_dynptr(own_ring(), pages_start + page_bytes, 0, &record)) {
        bpf_ringbuf_discard_dynptr(&record, BPF_RB_NO_WAKEUP);
        return false;
    }
    bpf_dynptr_write(&record, 0, &scratch->header, frames_end, 0);
    bpf_dynptr_write(&record, frames_end, &scratch->handoff, sizeof(scratch->handoff), 0);
    bpf_dynptr_write(&record, pages_start, copied, page_bytes, 0);
    bpf_ringbuf_submit_dynptr(&record, BPF_RB_NO_WAKEUP);
    return true;
}

ABI_INLINE void add_futex_words(struct wait_facts *facts, struct task_struct *task)
{
    const void *futex = (const void *)facts->arguments[0];
    if (facts->syscall == SYSCALL_FUTEX &&
        bpf_copy_from_user_task(facts->futex_words, sizeof(facts->futex_words), futex, task, 0) == 0)
        facts->flags |= FACT_FUTEX_WORDS;
}

/* Fills in the record's times as of its own. Returns when the part of the wait that it is in began. */
ABI_INLINE uint64_t time_surveyed_wait(struct scratch *scratch, bool blocked)
{
    struct wait_times *times = &scratch->wait.times;
    uint64_t now_ns = scratch->header.time_ns;
    if (blocked)
        *times = (struct wait_times){times->since_ns, now_ns, .blocked_weight_ns = now_ns - times->since_ns};
    else
        times->runnable_weight_ns = now_ns - times->woken_ns;
    scratch->wait.goes_on = true;
    return blocked ? times->since_ns : times->woken_ns;
}

/* The thread may be woken, or even run, at any moment. The record is sent only if it has done neither. */
ABI_INLINE void survey_wait(struct thread_state *thread, struct task_struct *task, uint64_t now_ns)
{
    struct scratch *scratch = scratch_of(CONTEXT_SURVEY);
    struct survey_pages *pages = bpf_map_lookup_elem(&survey_pages, &(uint32_t){0});
    uint64_t since_ns = thread->times.since_ns;
    CACHE_BARRIER();
    uint32_t state = task->__state;
    CACHE_BARRIER();
    uint32_t phase = thread->phase;
    if (!scratch || !pages || phase == PHASE_RUNNING || BPF_CORE_READ_BITFIELD(task, on_cpu))
        return;

    begin_wait_record(scratch, thread, task, now_ns);
    uint64_t part_ns = time_surveyed_wait(scratch, phase == PHASE_BLOCKED && state);
    if (part_ns > now_ns || now_ns - part_ns < control.survey_least_ns)
        return;
    scratch->wait.facts.flags |= facts_of_state(state);
    add_futex_words(&scratch->wait.facts, task);
    scratch->wait.repeated = thread->surveyed_ns >= part_ns;
    if (!scratch->wait.repeated) {
        make_room_for_file(scratch);
        add_file(scratch, task);
        add_sleeping_frames(scratch, task);
        copy_stack_of_task(scratch, pages, task);
        add_python_frames_of_task(scratch, task);
    }
    CACHE_BARRIER();
    if (thread->phase == phase && thread->times.since_ns == since_ns && send_surveyed_wait())
        thread->surveyed_ns = now_ns;
}

/*
 * One that is running is taken to be runnable, which its next switch sets right before anything comes of it. A new task
 * is left to the fork's hook, lest both add it.
 */
ABI_INLINE void discover(struct task_struct *task)
{
    uint32_t state = task->__state;
    if (state & TASK_NEW || task->flags & PF_EXITING)
        return;
    uint32_t slot = reserve_thread(thread_key(task));
    struct thread_state *thread =
        prepare_thread(slot, task, state ? PHASE_BLOCKED : PHASE_RUNNABLE, facts_of_state(state) | FACT_BEGAN_EARLIER);
    if (!thread) {
        control.threads_without_room++;
        return;
    }
    if (state && settings.waits && !settings.skips_wakers)
        join_any_convoy(thread, task, state);
    follow_thread(slot, task);
    if (task->__state == TASK_DEAD) /* its last switch may have come first */
        release_thread(task);
}

ABI_INLINE int survey_task(struct task_struct *task)
{
    struct thread_state *thread = thread_state_of(task);
    if (!thread && should_follow(task))
        discover(task);
    if (!thread || !settings.waits || control.survey_only_discovers)
        return SURVEY_NEXT_TASK;

    /* Leave most of the ring to the samples, which cannot wait. */
    if (bpf_ringbuf_query(own_ring(), BPF_RB_AVAIL_DATA) > settings.ring_bytes / 6)
        return SURVEY_SAME_TASK;
    uint64_t now_ns = bpf_ktime_get_ns();
    bool may_leave = settings.scope == SAMPLE_CGROUP || settings.follows_execs;
    bool has_left = may_leave && !thread->convoy_ns && !is_target_task(task, thread->pid);
    send_life(thread, has_left, now_ns);
    if (has_left)
        release_thread(task);
    else
        survey_wait(thread, task, now_ns);
    return SURVEY_NEXT_TASK;
}
