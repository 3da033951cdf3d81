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

struct mm_struct {
    unsigned long exec_vm;
    unsigned long start_stack;
    struct {
        uint64_t ctx_id;
    } context;
};

struct task_struct {
    unsigned flags;
    unsigned in_execve : 1;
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

#pragma clang attribute pop
