/* The kernel's function names, from /proc/kallsyms: its own, its modules' and its BPF programs'. */
#pragma once

#include "base/error.h"

struct kallsyms;

struct kernel_symbol {
    const char *name;
    const char *module; /* empty for the kernel itself, "bpf" for a BPF program */
    uint64_t start_address;
};

/* Reads a file in the format of /proc/kallsyms. It is an error if the addresses are hidden. */
MUST_CHECK struct error *kallsyms_create(const char *path, struct kallsyms **ret);
void kallsyms_destroy(struct kallsyms *kallsyms);
DEFINE_CLEANUP(struct kallsyms, kallsyms_destroy)

/* The strings live as long as the table. */
bool kallsyms_find(const struct kallsyms *kallsyms, uint64_t address, struct kernel_symbol *ret);

/* The address of "_text", "_stext", "_etext" or "_edata", which show where the kernel was loaded. Otherwise 0. */
uint64_t kallsyms_landmark(const struct kallsyms *kallsyms, const char *name);
