/* What an instruction does to addresses, in terms that suit any architecture. Registers go by DWARF's numbers. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

enum {
    DATA_SCRATCH = 32, /* a register for what is between two steps */
    DATA_REGISTER_COUNT,
    DATA_NO_REGISTER = DATA_REGISTER_COUNT,
    DATA_FILE_BASE, /* as a base: the displacement is an ELF virtual address */
    DATA_MAX_STEPS = 3,
};

/* base + index * scale + displacement */
struct data_sum {
    uint8_t base, index;
    int64_t scale, displacement;
};

static inline struct data_sum data_sum_of(uint8_t base, int64_t displacement)
{
    return (struct data_sum){base, DATA_NO_REGISTER, 0, displacement};
}

enum data_step_kind {
    DATA_SET,      /* the register becomes the sum */
    DATA_LOAD,     /* the word at the sum */
    DATA_STORE,    /* it is written there */
    DATA_SELECT,   /* it becomes the base or the index */
    DATA_MULTIPLY, /* the base times the index */
    DATA_MASK,     /* the base and the displacement, bit by bit */
};

struct data_step {
    uint8_t kind, target;
    bool is_narrow; /* it keeps only 32 bits */
    struct data_sum sum;
};

enum data_control {
    CONTROL_NEXT,
    CONTROL_PADDING, /* goes on too, but may only fill a gap */
    CONTROL_CALL,
    CONTROL_BRANCH,
    CONTROL_JUMP,
    CONTROL_END,
};

enum data_operand {
    OPERAND_NONE,
    OPERAND_PLAIN,
    OPERAND_PUSHED,       /* by a push, a pop, a call or a return */
    OPERAND_THREAD_LOCAL, /* by a segment */
    OPERAND_SCATTERED,    /* a block, a gather, or under a mask: the sum does not say which bytes */
};

struct data_operation {
    uint64_t elf_vaddr;
    uint64_t target_elf_vaddr; /* of a direct call or jump; otherwise 0 */
    uint8_t size, control;

    uint8_t operand;
    bool reads, writes;
    uint16_t bytes;
    struct data_sum address; /* before any step */

    uint8_t step_count;
    struct data_step steps[DATA_MAX_STEPS];
    uint64_t clobbered; /* a bit for each register that is unknown after the steps */
};

static inline void data_operation_add(struct data_operation *operation, enum data_step_kind kind, uint8_t target,
                                      struct data_sum sum, bool is_narrow)
{
    operation->steps[operation->step_count++] = (struct data_step){kind, target, is_narrow, sum};
}

/* An architecture and its calling convention. */
struct data_machine {
    uint8_t stack_register, result_register;
    int8_t entry_stack_offset; /* of the stack pointer at a function's entry, from the canonical frame address */
    bool pushes_arguments;
    uint64_t call_clobbered;

    /* `open` is NULL where there is nothing to load. Its error says what to install. */
    struct error *(*open)(void **decoder_ret);
    void (*close)(void *decoder);

    /* Fills in an operation that is zeroed but for its address. False for bytes that are no known instruction. */
    bool (*decode)(const void *decoder, struct cursor code, struct data_operation *operation);
};

extern const struct data_machine x86_64_data_machine, aarch64_data_machine;
