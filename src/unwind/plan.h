/* How to get from one frame to its caller: what a module tells the walker, and what small rules are made from. */
#pragma once

#include "object/cfi.h"
#include "unwind/module.h"

enum plan_kind {
    PLAN_NONE,    /* nothing shows the way */
    PLAN_DAMAGED, /* the CFI cannot be read */
    PLAN_ROW,
    PLAN_FRAME_POINTER,
    PLAN_END, /* the first frame of a thread or coroutine */
    PLAN_GO,  /* `go_rule` leads from a system stack to a goroutine's */
};

struct plan {
    uint8_t kind;
    uint8_t return_column;
    uint8_t isa;             /* for the walker: the module's */
    bool is_signal : 1;      /* the next frame was interrupted, and may be on another stack */
    bool is_trampoline : 1;  /* see RULE_TRAMPOLINE */
    bool is_derived : 1;     /* from the machine code, so the return address that it gives is to be checked */
    bool is_after_clone : 1; /* the row is the parent's; the child, in which the call gave 0, has no caller */
    bool changes_stack : 1;  /* see RULE_CHANGES_STACK */
    bool interrupts : 1;     /* see RULE_INTERRUPTS */
    /* For the walker: the registers that are at an offset from the frame address, and those that are undefined. */
    uint64_t plainly_saved, lost;
    int32_t base_above_sp; /* for the walker: 0 until asked for, -1 if it cannot be told, else the distance plus 1 */
    struct rule go_rule;
    struct cfi_row row;
};

struct code_reader;

/* Never 0 and never reused. A module takes a new one when plans that were cached for it should be asked for again. */
uint64_t unwind_module_id(const struct unwind_module *module);

/* `elf_vaddr` is a frame_address(): an interrupted instruction if `is_exact`, else the byte before a return address. */
void unwind_module_plan(struct unwind_module *module, struct code_reader *reader, uint64_t elf_vaddr, bool is_exact,
                        struct plan *ret);

/*
 * For a frame whose address is counted from a register other than the stack pointer: how far above the stack pointer
 * that register points. False unless the function's code shows that this is always the same.
 */
bool unwind_module_base_distance(struct unwind_module *module, struct code_reader *reader, uint64_t elf_vaddr,
                                 bool is_exact, struct cfi_rule cfa, int32_t *ret);

/* Whether a call ends just before `elf_vaddr`, or a trampoline starts there. */
bool unwind_module_is_return_address(const struct unwind_module *module, uint64_t elf_vaddr);

/* Says that the derived plan for `elf_vaddr` led to no return address. The kernel, which cannot tell, must not use it.
 */
void unwind_module_distrust(struct unwind_module *module, uint64_t elf_vaddr);

/* Says that the derived plan for `elf_vaddr` led to the top of the main stack, which the kernel cannot tell either. */
void unwind_module_note_first(struct unwind_module *module, uint64_t elf_vaddr);

/* The small rule that steps exactly as the plan does, or RULE_MISS. */
struct rule plan_compile(enum isa isa, const struct plan *plan);
