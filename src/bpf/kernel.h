/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The few kernel types that the programs use. libbpf finds each field's true offset when loading. */
#pragma once

#include <linux/bpf.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "abi/types.h"

enum {
    PF_EXITING = 0x4,
    PF_KTHREAD = 0x200000,
    MAX_PID_NAMESPACE_LEVEL = 32
};

/* A task's state, from <linux/sched.h>. */
enum {
    TASK_UNINTERRUPTIBLE = 0x2,
    TASK_STOPPED = 0x4,
    TASK_TRACED = 0x8,
    TASK_DEAD = 0x80,
    TASK_NOLOAD = 0x400,
    TASK_NEW = 0x800,
    TASK_FREEZABLE = 0x2000, /* set in every futex wait, and in few others */
    TASK_FROZEN = 0x8000,
};

/* The kind of a contended lock, from <trace/events/lock.h>. */
enum {
    LCB_F_SPIN = 0x1,
    LCB_F_RT = 0x8,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct ns_common {
    unsigned inum;
};

struct pid_namespace {
    struct ns_common ns;
};

struct upid {
    int nr;
    struct pid_namespace *ns;
};

struct pid {
    unsigned level;
    struct upid numbers[1];
};

struct rw_semaphore {
    int unused;
};

struct kernfs_node {
    uint64_t id;
};

struct cgroup {
    struct cgroup_subsys_state {
        struct cgroup_subsys_state *parent;
    } self; /* always the first field */
    struct kernfs_node *kn;
};

struct css_set {
    struct cgroup *dfl_cgrp;
};

struct mm_struct {
    struct rw_semaphore mmap_lock;
    unsigned long exec_vm;
    unsigned long start_stack;
    struct {
        uint64_t ctx_id;
    } context;
};

struct task_struct {
    unsigned flags, __state;
    unsigned in_execve : 1, in_iowait : 1, frozen : 1;
    int on_cpu; /* its width varies, so read it as a bit field */
    struct rt_mutex_waiter *pi_blocked_on;
    struct css_set *cgroups;
    struct {
        struct {
            unsigned long sig[1];
        } signal;
    } pending;
    int pid, tgid;
    uint64_t start_time;
    struct mm_struct *mm;
    struct task_struct *group_leader;
    struct pid *thread_pid;
    unsigned long sas_ss_sp, sas_ss_size;
    struct {
        unsigned long fsbase;
    } thread;
};

struct uprobe_task {
    unsigned long vaddr, xol_vaddr;
};

struct task_struct___uprobes {
    struct uprobe_task *utask;
};

struct bpf_iter__task {
    struct task_struct *task;
};

#pragma clang attribute pop

ABI_INLINE uint64_t user_word(uint64_t address)
{
    uint64_t word;
    bpf_probe_read_user(&word, sizeof(word), (const void *)address); /* which leaves 0 if it fails */
    return word;
}
