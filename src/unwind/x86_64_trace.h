/*
 * Follows every path from an instruction, without running it. Values are rules in terms of the registers at the start:
 * "rsp + 24", "the word at rbp - 8", or unknown.
 */
#pragma once

#include "object/cfi.h"
#include "unwind/x86_64_decode.h"

enum {
    X86_CALLEE_SAVED = 1 << X86_RBX | 1 << X86_RBP | 1 << X86_R12 | 1 << X86_R13 | 1 << X86_R14 | 1 << X86_R15,

    TRACE_MAX_STORES = 16,
    TRACE_MAX_WAITING = 64,
    TRACE_MAX_STEPS = 2048,
};

struct trace_store {
    struct cfi_rule address, value;
};

struct trace_path {
    uint64_t at;
    struct cfi_rule registers[X86_REGISTER_COUNT]; /* X86_NO_REGISTER's is unknown */
    struct trace_store stores[TRACE_MAX_STORES];   /* of the values that a caller or an epilogue will want back */
    uint8_t store_count;
    uint32_t pushed; /* a bit for each register whose value at the start has been pushed */
    uint64_t table;  /* the last address taken relative to the program counter */
    uint8_t table_register;
    bool has_added_table;    /* by the last instruction */
    bool has_released_stack; /* the last change of the stack pointer was upwards, and no call or branch came since */

    /* For the user of the trace: the highest stack pointer at a call that needs it aligned. */
    struct cfi_rule aligned_sp;
};

struct x86_trace {
    const struct elf_file *file;
    struct trace_path path;             /* as it is before `instruction` */
    struct x86_instruction instruction; /* at `path.at` */
    size_t steps;
    bool sp_varies; /* two paths met with different stack pointers */

    bool is_on_path;
    struct elf_section code;
    size_t first_waiting, waiting_count;
    struct trace_path waiting[TRACE_MAX_WAITING];
    uint16_t visit_slots[2 * TRACE_MAX_STEPS]; /* a hash table of positions in `visits`, counted from 1 */
    struct {
        uint64_t at;
        struct cfi_rule sp;
    } visits[TRACE_MAX_STEPS];
};

void x86_trace_begin(struct x86_trace *trace, const struct elf_file *file, uint64_t elf_vaddr);

/* Moves to an instruction that has not been seen. False when there are no more, or the steps have run out. */
bool x86_trace_next(struct x86_trace *trace);

/* Ends the current path at the current instruction. Otherwise it goes on past calls, and through jumps and switches. */
static inline void x86_trace_end_path(struct x86_trace *trace)
{
    trace->is_on_path = false;
}

/* `value` + `offset`. */
struct cfi_rule x86_trace_add(struct cfi_rule value, int32_t offset);

static inline bool x86_trace_equal(struct cfi_rule a, struct cfi_rule b)
{
    return !memcmp(&a, &b, sizeof(a));
}

/* The value that a register had at the start, plus `offset`. */
static inline struct cfi_rule x86_trace_initial(unsigned number, int32_t offset)
{
    return (struct cfi_rule){.kind = CFI_IS, .base = (uint8_t)number, .offset = offset};
}

static inline bool x86_trace_is_from(struct cfi_rule value, unsigned number)
{
    return value.kind == CFI_IS && value.base == number;
}
