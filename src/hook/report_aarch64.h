/* The twin of "hook/report_x86_64.h", which says what each part is for. */
#pragma once

#include "abi/arch.h"
#include "abi/types.h"

/* x19 to x30, sp and pc. */
#define CAPTURED_REGISTERS (REGISTER_BIT(REGISTER_COUNT) - REGISTER_BIT(AARCH64_X19))

enum {
    STATIC_TLS_REACH_BYTES = 16 << 20
};

_Static_assert(REGISTER_SP == 31 && REGISTER_PC == 32, "the offsets below");

/* NOLINTNEXTLINE(readability-non-const-parameter) */
ABI_INLINE void capture_registers(uint64_t registers[REGISTER_COUNT])
{
    __asm__ volatile("stp x19, x20, [%0, 152]; stp x21, x22, [%0, 168]; stp x23, x24, [%0, 184];"
                     "stp x25, x26, [%0, 200]; stp x27, x28, [%0, 216]; stp x29, x30, [%0, 232];"
                     "mov x9, sp; adr x10, .; stp x9, x10, [%0, 248]"
                     :
                     : "r"(registers)
                     : "x9", "x10", "memory");
}

ABI_INLINE uint64_t own_thread_pointer(void)
{
    return (uintptr_t)__builtin_thread_pointer();
}

ABI_INLINE uint64_t read_frame_word(uint64_t address)
{
    uint64_t word;
    __asm__ volatile("ldr %0, [%1]" : "=r"(word) : "r"(address));
    return word;
}

ABI_INLINE void copy_frames(void *into, uint64_t address, uint64_t size)
{
    __asm__ volatile("1: cmp %2, 16; b.lo 2f; ldp x9, x10, [%1], 16; stp x9, x10, [%0], 16; sub %2, %2, 16; b 1b;"
                     "2: cbz %2, 3f; ldrb w9, [%1], 1; strb w9, [%0], 1; sub %2, %2, 1; b 2b; 3:"
                     : "+r"(into), "+r"(address), "+r"(size)
                     :
                     : "x9", "x10", "cc", "memory");
}
