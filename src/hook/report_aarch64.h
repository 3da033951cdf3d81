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

/* Whole words only. */
ABI_INLINE void copy_frames(void *into, uint64_t address, uint64_t size)
{
    for (uint64_t *word = into; size >= sizeof(*word); size -= sizeof(*word), address += sizeof(*word))
        *word++ = read_frame_word(address);
}
