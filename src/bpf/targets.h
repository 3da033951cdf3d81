/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Which tasks are profiled, and what their ids are in dwell's PID namespace. */
#pragma once

#include "bpf/arch.h"
#include "bpf/maps.h"

/* How deep dwell's PID namespace is nested. User space cannot find that out; 0 until a task inside it is seen. */
uint32_t namespace_level;

enum {
    MAX_CGROUP_DEPTH = 32
};

ABI_INLINE const struct upid *entry_at_level(struct pid *pid, uint32_t level)
{
    const char *numbers = (const char *)pid + bpf_core_field_offset(struct pid, numbers);
    return (const struct upid *)(numbers + (uint64_t)level * bpf_core_type_size(struct upid));
}

ABI_INLINE uint32_t id_at_level(struct pid *pid, uint32_t level)
{
    struct upid upid;
    const struct upid *entry = entry_at_level(pid, level);
    upid.ns = BPF_CORE_READ(entry, ns);
    return BPF_CORE_READ(upid.ns, ns.inum) == settings.pid_namespace ? BPF_CORE_READ(entry, nr) : 0;
}

/* A task's id in dwell's namespace, or 0 if it is outside. `pid_address` is its struct pid. */
__noinline uint32_t translate_id(uint64_t pid_address)
{
    struct pid *pid = (struct pid *)pid_address;
    uint32_t deepest = BPF_CORE_READ(pid, level);
    if (namespace_level)
        return namespace_level <= deepest ? id_at_level(pid, namespace_level) : 0;

    for (uint32_t level = 1; level <= MAX_PID_NAMESPACE_LEVEL && level <= deepest; level++) {
        uint32_t id = id_at_level(pid, level);
        if (id) {
            namespace_level = level;
            return id;
        }
    }
    return 0;
}

ABI_INLINE uint32_t task_tid(struct task_struct *task)
{
    return settings.pid_namespace ? translate_id((uint64_t)BPF_CORE_READ(task, thread_pid)) : (uint32_t)task->pid;
}

ABI_INLINE uint32_t task_pid(struct task_struct *task)
{
    return settings.pid_namespace ? task_tid(task->group_leader) : (uint32_t)task->tgid;
}

/* The id that the task itself knows, and puts into the locks that it holds. */
ABI_INLINE uint32_t task_inner_tid(struct task_struct *task)
{
    struct pid *pid = BPF_CORE_READ(task, thread_pid);
    const struct upid *entry = entry_at_level(pid, BPF_CORE_READ(pid, level));
    return BPF_CORE_READ(entry, nr);
}

/* Translating takes several calls, and a CPU mostly samples the same task as the last time. */
ABI_INLINE struct task_ids current_ids(struct task_struct *task, struct task_ids *last)
{
    if (!settings.pid_namespace)
        return (struct task_ids){.pid = task->tgid, .tid = task->pid};
    uint64_t key = task->start_time ^ (uint64_t)task->pid << 42;
    if (last->key != key || !last->pid)
        *last = (struct task_ids){key, task_pid(task), task_tid(task)};
    return *last;
}

ABI_INLINE uint32_t *followed_word(uint32_t pid)
{
    return &control.followed[pid % PID_LIMIT / 32];
}

ABI_INLINE bool is_followed(uint32_t pid)
{
    return *followed_word(pid) >> pid % 32 & 1;
}

/* `pid` is the current task's. */
ABI_INLINE bool is_target(uint32_t pid)
{
    if (settings.scope == SAMPLE_FOLLOWED)
        return is_followed(pid);
    return settings.scope == SAMPLE_EVERYTHING || bpf_current_task_under_cgroup(&target_cgroup, 0) == 1;
}

/* Global, so that the verifier checks it once. */
__noinline int is_under_target_cgroup(uint64_t cgroup_address)
{
    struct cgroup *cgroup = (struct cgroup *)cgroup_address;
    for (int depth = 0; depth < MAX_CGROUP_DEPTH && cgroup; depth++) {
        if (BPF_CORE_READ(cgroup, kn, id) == settings.cgroup_id)
            return true;
        cgroup = (struct cgroup *)BPF_CORE_READ(cgroup, self.parent);
    }
    return false;
}

/* The same for any task, more slowly. */
ABI_INLINE bool is_target_task(struct task_struct *task, uint32_t pid)
{
    if (settings.scope == SAMPLE_CGROUP)
        return is_under_target_cgroup((uint64_t)BPF_CORE_READ(task, cgroups, dfl_cgrp));
    return settings.scope == SAMPLE_EVERYTHING || is_followed(pid);
}

/* Every new process sets or clears its bit, so a reused id never inherits one. */
ABI_INLINE void follow_child(struct task_struct *parent, struct task_struct *child)
{
    uint32_t pid = child->pid == child->tgid ? task_pid(child) : 0;
    if (!pid)
        return;
    if (is_followed(task_pid(parent)))
        __sync_fetch_and_or(followed_word(pid), 1U << pid % 32);
    else if (is_followed(pid))
        __sync_fetch_and_and(followed_word(pid), ~(1U << pid % 32));
}
