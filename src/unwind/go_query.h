/* What the files that plan for Go code share. Everything else includes "unwind/go_frames.h". */
#pragma once

#include "unwind/go_frames.h"

enum {
    MAX_FRAME_BYTES = 1 << 30,
    MAX_SWITCH_BYTES = 1 << 10,
    MAX_NEWSTACK_BYTES = 8 << 10,
};

enum role {
    ROLE_PLAIN,
    ROLE_FIRST,       /* of a goroutine or a thread */
    ROLE_INJECTED,    /* a signal handler has made it look called by the instruction that was interrupted */
    ROLE_CALLED_BY_C, /* and so saves the registers that C expects back */
    ROLE_NEWSTACK,

    /* From here on, they write the stack pointer. */
    ROLE_KEEPS_FP, /* which leads back to the frame on the first stack */
    ROLE_LEAVES,   /* for good: the goroutine may already be running on another thread */
    ROLE_CLONES,
    ROLE_SYSTEM_STACK,
    ROLE_GROWS,
    ROLE_CALLS_C,
};

/* The plan for one address in the making. */
struct query {
    const struct go_table *table;
    struct go_function function;
    enum role role;
    uint64_t elf_vaddr, end;
    int32_t depth_bytes; /* of the stack pointer, below where it was on entry */
    int32_t frame_bytes; /* on arm64: the depth just after the prologue */
    struct plan *plan;
};

/* Whether what changes at `elf_vaddr` has happened. If not, the plan ends there. */
static inline bool has_passed(struct query *query, uint64_t elf_vaddr)
{
    if (elf_vaddr > query->elf_vaddr)
        query->end = MIN(query->end, elf_vaddr);
    return elf_vaddr <= query->elf_vaddr;
}

/* Whether a function that goes on to other goroutines starts at `elf_vaddr`. */
bool go_is_scheduler(const struct go_table *table, uint64_t elf_vaddr);

/* Assembly from outside Go's own library may do anything, and is left to those who read machine code. */
bool go_switch_is_known(const struct query *query);

/* As go_frames_plan(), given the function and its role. */
bool x86_go_plan(struct query *query);
bool aarch64_go_plan(struct query *query);
