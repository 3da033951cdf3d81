/*
 * The plainest moves, comparisons and arithmetic, of which every effect on a register is known. That is more than
 * unwind/x86_64_decode.h promises of any instruction. Here registers go by the numbers that instructions give them.
 */
#pragma once

#include "base/cursor.h"

enum plain_register {
    PLAIN_RAX,
    PLAIN_RCX,
    PLAIN_RDX,
    PLAIN_RBX,
    PLAIN_RSP,
    PLAIN_RBP,
    PLAIN_RSI,
    PLAIN_RDI,
    PLAIN_NONE = 16,
};

struct plain_instruction {
    uint8_t target;       /* the register that it writes, or PLAIN_NONE */
    uint8_t source;       /* the one of which that becomes a whole copy, or PLAIN_NONE */
    int32_t popped_bytes; /* what a pop or an addition adds to the stack pointer, which is then not the target */
    bool stores;
};

/* `code` starts with a valid instruction. False if that is not a plain one. */
bool x86_decode_plain(struct cursor code, struct plain_instruction *ret);
