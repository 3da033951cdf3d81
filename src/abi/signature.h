/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Which bits of a return address may be a signature on this machine. Not for BPF, which is told. */
#pragma once

#include "abi/arch.h"

ABI_INLINE uint64_t host_signature_bits(void)
{
#if HOST_IS_AARCH64
    /* xpaclri clears them, and does nothing on a processor without signatures. Bit 55 is clear in user space. */
    register uint64_t link __asm__("x30") = ~(UINT64_C(1) << 55);
    __asm__("hint #7" : "+r"(link));
    return ~link | AARCH64_SIGNATURE_BITS;
#else
    return 0;
#endif
}
