/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * One frame of a walk, in 64 bits. A return address may lie just past its function, so it stands for the byte before
 * it. An interrupted instruction, and the start of a trampoline that nothing called, stand for themselves.
 */
#pragma once

#include "abi/types.h"

#define FRAME_EXACT (UINT64_C(1) << 63)

enum {
    MAX_USER_FRAMES = 8192
};

/* The address that names a frame and selects its unwind rule. */
ABI_INLINE uint64_t frame_address(uint64_t frame)
{
    return frame & FRAME_EXACT ? frame & ~FRAME_EXACT : frame - 1;
}
