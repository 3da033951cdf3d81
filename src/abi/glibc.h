/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Offsets in glibc's descriptor of a thread, which is what pthread_self() gives. */
#pragma once

#include "abi/arch.h"

enum {
    GLIBC_TID_AT = BY_ISA(ISA_HOST, 0x2d0, 0xd0),
    GLIBC_ROBUST_LIST_AT = GLIBC_TID_AT + 0x10,  /* whose address the kernel is given */
    GLIBC_FIRST_KEY_BLOCK = GLIBC_TID_AT + 0x40, /* the first of the pointers to blocks always leads here */
    GLIBC_KEY_BLOCKS = GLIBC_TID_AT + 0x240,
};
