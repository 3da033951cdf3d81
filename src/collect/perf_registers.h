/* The user registers in a perf sample. */
#pragma once

#include "abi/wait.h"
#include "base/cursor.h"
#include "unwind/walk.h"

/* For perf_event_attr.sample_regs_user on this machine. */
uint64_t perf_registers_mask(void);

/* Reads the values that a mask has asked for, on `ret->isa`. False if they belong to 32-bit code. */
bool perf_registers_read(struct cursor *cursor, uint64_t mask, struct registers *ret);

/* Whether the architecture could have given such a mask, and it has what a walk begins with. */
bool perf_registers_suffice(enum isa isa, uint64_t mask);

/* Those that /proc/TID/syscall gives: the arguments of any system call as well. */
struct registers perf_registers_in_call(uint64_t sp, uint64_t pc, const struct wait_facts *facts);
