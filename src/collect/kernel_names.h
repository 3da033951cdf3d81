/* Names for kernel addresses: asked of the kernel one at a time where there is BPF, or else from /proc/kallsyms. */
#pragma once

#include "collect/bpf_sampler.h"
#include "object/kallsyms.h"

/* The kernel's image, its modules and BPF programs lie above this, and most of its heap below. */
#ifdef __aarch64__
#define LOWEST_KERNEL_CODE UINT64_C(0xffff800000000000)
#else
#define LOWEST_KERNEL_CODE UINT64_C(0xffffffff80000000)
#endif

/* Zeroed but for `sampler`, which may be NULL. One thread at a time. */
struct kernel_names {
    struct bpf_sampler *sampler;
    char text[KERNEL_NAME_BYTES];
    struct kallsyms *kallsyms;
    uint64_t next_read_ns;
    unsigned reads;
};

void kernel_names_deinit(struct kernel_names *names);

/* The strings last until the next call. */
bool kernel_names_find(struct kernel_names *names, uint64_t address, struct kernel_symbol *ret);

/* Splits the kernel's "name+0x10/0x80 [module]" in place. */
bool kernel_names_parse(char *text, uint64_t address, struct kernel_symbol *ret);
