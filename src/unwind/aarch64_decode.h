/* Decodes as much of an arm64 instruction as unwinding needs: where it leads, and what it moves. */
#pragma once

#include "object/aarch64_code.h"

enum {
    AARCH64_NO_REGISTER = AARCH64_PC /* also for the zero register */
};

enum aarch64_effect {
    AARCH64_OTHER,
    AARCH64_ADDRESS,  /* `first` = `base` + `offset` */
    AARCH64_CONSTANT, /* `first` = `offset` */
    AARCH64_INSERT,   /* the second 16 bits of `first` = those of `offset` */
    AARCH64_ADD,      /* `first` = `base` + `second` * `offset` */
    AARCH64_LOAD,     /* `first` and `second` = the words at `base` + `offset` */
    AARCH64_STORE,
};

struct aarch64_instruction {
    struct aarch64_branch branch;
    enum aarch64_effect effect;
    uint8_t first, second, base;
    int32_t offset;
    int32_t advance;  /* what a load or store, of any register, then adds to `base` */
    uint32_t written; /* a bit for each register that may change, other than by a call */
};

struct aarch64_instruction aarch64_decode(uint32_t word);
