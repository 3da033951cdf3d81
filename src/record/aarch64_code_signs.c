/* One pass in the order of the addresses, which follows constants and the thread pointer and ignores jumps. */
#include <errno.h>

#include "object/aarch64_code.h"
#include "record/code_signs.h"

enum {
    /* Of struct pthread, which ends at the thread pointer. */
    GLIBC_TID_OFFSET = 0xd0,
    GLIBC_PTHREAD_ALIGNMENT = 16,
    GLIBC_PTHREAD_LEAST_BYTES = 0x600,

    FRESH_INSTRUCTIONS = 4, /* a register that was set longer ago may have been set on another path */
    ZERO_REGISTER = 31,
    HELPER_WORDS = 5,
};

struct content {
    enum {
        UNKNOWN,
        CONSTANT,
        THREAD_POINTER,
        OWN_THREAD
    } kind;
    uint32_t value;
    unsigned set_at; /* the number of the instruction */
};

struct reading {
    struct content registers[ZERO_REGISTER + 1];
    unsigned now, signs;
    uint32_t last_word;
};

static struct content operand(const struct reading *reading, uint32_t word, unsigned lowest)
{
    uint32_t number = aarch64_field(word, lowest, 5);
    return number == ZERO_REGISTER ? (struct content){CONSTANT, 0, reading->now} : reading->registers[number];
}

static bool holds(const struct reading *reading, struct content content, uint32_t value)
{
    return content.kind == CONSTANT && content.value == value && reading->now - content.set_at <= FRESH_INSTRUCTIONS;
}

static void note_swap(struct reading *reading, uint32_t word, struct content swapped)
{
    if (word >> 30 == 2) /* 32 bits */
        reading->signs |= holds(reading, swapped, 0)            ? SIGN_SWAPS_ZERO
                          : holds(reading, swapped, 2)          ? SIGN_SWAPS_TWO
                          : holds(reading, swapped, UINT32_MAX) ? SIGN_SWAPS_MINUS_ONE
                                                                : 0;
}

static void note_atomic(struct reading *reading, uint32_t word)
{
    bool swaps = (word & 0x3f20fc00) == 0x38208000, stores_exclusively = (word & 0x3fe00000) == 0x08000000;
    bool computes = (word & 0x3f208c00) == 0x38200000, compares = (word & 0x3fa07c00) == 0x08a07c00;
    if (swaps || stores_exclusively || computes || compares)
        reading->signs |= SIGN_ATOMIC;
    if (swaps)
        note_swap(reading, word, operand(reading, word, 16));
    if (stores_exclusively && (reading->last_word & 0x3fe00000) == 0x08400000) /* straight after its load */
        note_swap(reading, word, operand(reading, word, 0));
}

/* Compilers leave atomic operations to helpers, which test for the newer instructions with `cbz w16` and use one. */
static void note_call(struct reading *reading, const struct elf_file *file, uint64_t callee)
{
    for (uint64_t i = 0, at = callee; file && i < HELPER_WORDS; i++, at += AARCH64_INSTRUCTION_BYTES)
        if ((aarch64_word_at(file, at) & 0xff00001f) == 0x34000010)
            note_atomic(reading, aarch64_word_at(file, at + AARCH64_INSTRUCTION_BYTES));
    memset(reading->registers, 0, AARCH64_X19 * sizeof(*reading->registers));
}

/* The low half of a logical instruction's constant, if that is one run of ones. Otherwise 0. */
static uint32_t bit_run(uint32_t word)
{
    unsigned width = word >> 22 & 1 ? 64 : 32, ones = aarch64_field(word, 10, 6) + 1, turn = aarch64_field(word, 16, 6);
    if (ones >= width || turn >= width)
        return 0;
    uint64_t run = (UINT64_C(1) << ones) - 1;
    return (uint32_t)(turn ? run >> turn | run << (width - turn) : run);
}

static struct content note_constant(struct reading *reading, uint32_t value)
{
    reading->signs |= value == EDEADLK                                   ? SIGN_EDEADLK
                      : value == INT32_MAX                               ? SIGN_INT_MAX
                      : value == (1 << 30) - 1 || value == (1 << 30) - 2 ? SIGN_LOW_30_BITS
                                                                         : 0;
    return (struct content){CONSTANT, value, reading->now};
}

/* What an instruction that is no branch and no store leaves in its first register. */
static struct content result_of(struct reading *reading, uint32_t word)
{
    struct content first = operand(reading, word, 5), second = operand(reading, word, 16);
    if ((word & 0x3fc00000) == 0x12800000) { /* movz, movn */
        uint32_t value = aarch64_field(word, 5, 16) << 16 * aarch64_field(word, 21, 1);
        return note_constant(reading, word >> 30 & 1 ? value : ~value);
    }
    if ((word & 0x1f800000) == 0x12000000 && bit_run(word)) { /* and, orr, eor with a constant */
        struct content constant = note_constant(reading, bit_run(word));
        return (word & 0x600003e0) == 0x200003e0 ? constant : (struct content){UNKNOWN};
    }
    if ((word & 0x7fe0ffe0) == 0x2a0003e0) /* mov */
        return (struct content){second.kind, second.value, reading->now};
    if ((word & 0xffffffe0) == 0xd53bd040) /* mrs tpidr_el0 */
        return (struct content){THREAD_POINTER};
    uint32_t immediate = aarch64_field(word, 10, 12);
    if ((word & 0xffc00000) == 0xd1000000 && first.kind == THREAD_POINTER && immediate >= GLIBC_PTHREAD_LEAST_BYTES) {
        reading->signs |= SIGN_OWN_THREAD; /* sub */
        return (struct content){OWN_THREAD};
    }
    if ((word & 0xffc00000) == 0xb9400000 && first.kind == OWN_THREAD && immediate * 4 == GLIBC_TID_OFFSET) /* ldr */
        reading->signs |= SIGN_OWN_TID;
    if ((word & 0x7fe0fc00) == 0x1ac00800) /* udiv */
        reading->signs |= SIGN_DIVIDES;
    return (struct content){UNKNOWN};
}

static void follow(struct reading *reading, uint32_t word)
{
    note_atomic(reading, word);
    bool stores_word = (word & 0xffc00000) == 0xb9000000 || (word & 0xfffffc00) == 0x889ffc00; /* str, stlr */
    if (stores_word && holds(reading, operand(reading, word, 0), 2))
        reading->signs |= SIGN_STORES_TWO;
    bool stores = (word & 0x0a400000) == 0x08000000 && (word & 0x3f200c00) != 0x38200000;
    if (!stores)
        reading->registers[aarch64_field(word, 0, 5)] = result_of(reading, word);
}

unsigned code_signs_read(struct cursor code, const struct elf_file *file, uint64_t elf_vaddr)
{
    struct reading reading = {0};
    for (; cursor_left(&code) >= AARCH64_INSTRUCTION_BYTES; elf_vaddr += AARCH64_INSTRUCTION_BYTES, reading.now++) {
        uint32_t word = cursor_u32(&code);
        struct aarch64_branch branch = aarch64_branch_of(word);
        if (branch.flow == AARCH64_CALL)
            note_call(&reading, branch.is_direct ? file : NULL, elf_vaddr + (uint64_t)branch.distance);
        else if (branch.flow == AARCH64_GOES_ON)
            follow(&reading, word);
        reading.last_word = word;
    }
    return reading.signs;
}

bool code_may_be_tid_field(uint64_t address)
{
    return address % GLIBC_PTHREAD_ALIGNMENT == GLIBC_TID_OFFSET % GLIBC_PTHREAD_ALIGNMENT;
}
