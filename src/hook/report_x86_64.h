/* The x86-64 side of "hook/report_arch.h". */
#pragma once

#include "abi/arch.h"
#include "abi/types.h"

/* Those that a call preserves: no other can be needed to find a caller. */
enum {
    CAPTURED_REGISTERS = 1 << X86_RBX | 1 << X86_RBP | 1 << X86_RSP | 1 << X86_R12 | 1 << X86_R13 | 1 << X86_R14 |
                         1 << X86_R15 | 1 << X86_RIP
};

/* How much may lie between a thread's descriptor and the end of the block that holds its stack. Here it is below. */
enum {
    STATIC_TLS_REACH_BYTES = 0
};

/* NOLINTNEXTLINE(readability-non-const-parameter) */
ABI_INLINE void capture_registers(uint64_t registers[REGISTER_COUNT])
{
    __asm__ volatile("mov %%rbx, %0; mov %%rbp, %1; mov %%rsp, %2; mov %%r12, %3; mov %%r13, %4; mov %%r14, %5;"
                     "mov %%r15, %6; lea 0(%%rip), %%rax; mov %%rax, %7"
                     : "=m"(registers[X86_RBX]), "=m"(registers[X86_RBP]), "=m"(registers[X86_RSP]),
                       "=m"(registers[X86_R12]), "=m"(registers[X86_R13]), "=m"(registers[X86_R14]),
                       "=m"(registers[X86_R15]), "=m"(registers[X86_RIP])
                     :
                     : "rax");
}

ABI_INLINE uint64_t own_thread_pointer(void)
{
    uint64_t pointer;
    __asm__("mov %%fs:0, %0" : "=r"(pointer));
    return pointer;
}

/* These two read across frames, which C does not allow, and a sanitizer's memcpy() in the program would object to. */
ABI_INLINE uint64_t read_frame_word(uint64_t address)
{
    uint64_t word;
    __asm__ volatile("mov (%1), %0" : "=r"(word) : "r"(address));
    return word;
}

ABI_INLINE void copy_frames(void *into, uint64_t address, uint64_t size)
{
    __asm__ volatile("rep movsb" : "+D"(into), "+S"(address), "+c"(size) : : "memory");
}
