/* The words of arm64 code, and the branches among them. */
#pragma once

#include "abi/arch.h"
#include "base/cursor.h"
#include "object/elf_file.h"

#define AARCH64_NOP UINT32_C(0xd503201f)
#define AARCH64_BTI_C UINT32_C(0xd503245f)
#define AARCH64_SVC UINT32_C(0xd4000001)

/* Outside the file's code it is 0, which is no instruction. */
static inline uint32_t aarch64_word_at(const struct elf_file *file, uint64_t elf_vaddr)
{
    struct elf_section code;
    if (elf_vaddr % AARCH64_INSTRUCTION_BYTES || !elf_file_is_code(file, elf_vaddr) ||
        !elf_file_bytes_at(file, elf_vaddr, &code))
        return 0;
    struct cursor cursor = cursor_of(code.bytes, code.size);
    return cursor_u32(&cursor);
}

static inline uint32_t aarch64_field(uint32_t word, unsigned lowest, unsigned count)
{
    return word >> lowest & ((1U << count) - 1);
}

static inline int64_t aarch64_signed_field(uint32_t word, unsigned lowest, unsigned count)
{
    int64_t sign = INT64_C(1) << (count - 1);
    return (aarch64_field(word, lowest, count) ^ sign) - sign;
}

/* What an adr or adrp at `address` gives. */
static inline uint64_t aarch64_address_of(uint32_t word, uint64_t address)
{
    uint64_t distance = (uint64_t)aarch64_signed_field(word, 5, 19) << 2 | aarch64_field(word, 29, 2);
    return word >> 31 ? (address & ~UINT64_C(0xfff)) + (distance << 12) : address + distance;
}

enum aarch64_flow {
    AARCH64_GOES_ON,
    AARCH64_CALL,
    AARCH64_JUMP,
    AARCH64_BRANCH, /* on a condition */
    AARCH64_RETURN,
    AARCH64_TRAP,
};

struct aarch64_branch {
    enum aarch64_flow flow;
    bool is_direct;
    uint8_t through; /* the register, if it is not */
    int64_t distance;
};

/* By the Arm Architecture Reference Manual, C4.1: "Branches, Exception Generating and System instructions". */
static inline struct aarch64_branch aarch64_branch_of(uint32_t word)
{
    if ((word & 0x7c000000) == 0x14000000) /* b, bl */
        return (struct aarch64_branch){word >> 31 ? AARCH64_CALL : AARCH64_JUMP, true,
                                       .distance = aarch64_signed_field(word, 0, 26) * AARCH64_INSTRUCTION_BYTES};
    bool tests_bit = (word & 0x7e000000) == 0x36000000;
    if (tests_bit || (word & 0x7e000000) == 0x34000000 || word >> 24 == 0x54) /* tbz, cbz, b.cond */
        return (struct aarch64_branch){AARCH64_BRANCH, true,
                                       .distance = aarch64_signed_field(word, 5, tests_bit ? 14 : 19) *
                                                   AARCH64_INSTRUCTION_BYTES};
    if ((word & 0xfe9f0000) == 0xd61f0000) { /* br, blr, ret, and their forms that check a signature */
        static const uint8_t flows[] = {AARCH64_JUMP, AARCH64_CALL, AARCH64_RETURN, AARCH64_TRAP};
        uint8_t through = aarch64_field(word, 5, 5);
        return (struct aarch64_branch){flows[aarch64_field(word, 21, 2)],
                                       .through = through == 31 ? AARCH64_LR : through};
    }
    bool is_trap = word >> 16 == 0 || (word >> 24 == 0xd4 && word & 0x00600000); /* udf, brk, hlt */
    return (struct aarch64_branch){is_trap ? AARCH64_TRAP : AARCH64_GOES_ON};
}
