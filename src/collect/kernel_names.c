#include "collect/kernel_names.h"

#include "base/clock.h"
#include "base/text.h"

void kernel_names_deinit(struct kernel_names *names)
{
    kallsyms_destroy_pointer(&names->kallsyms);
    names->kallsyms = NULL;
}

bool kernel_names_parse(char *text, uint64_t address, struct kernel_symbol *ret)
{
    char *plus = strchr(text, '+');
    if (!plus)
        return false;
    *plus = 0;
    *ret = (struct kernel_symbol){.name = text, .module = "", .start_address = address - strtoull(plus + 1, NULL, 16)};

    /* A system call without arguments has one body for both ABIs, and the kernel gives its 32-bit name. */
    if (string_starts_with(text, "__ia32_sys_"))
        ret->name += strlen("__ia32_");

    char *bracket = strchr(plus + 1, '[');
    if (bracket) {
        bracket[strcspn(bracket, " ]")] = 0;
        ret->module = bracket + 1;
    } else if (string_starts_with(text, "bpf_prog_") && strspn(text + strlen("bpf_prog_"), "0123456789abcdef") == 16) {
        ret->module = "bpf";
    }
    return true;
}

static bool look_up(struct kernel_names *names, uint64_t address, struct kernel_symbol *ret)
{
    if (names->sampler && bpf_sampler_describe_address(names->sampler, address, names->text))
        return kernel_names_parse(names->text, address, ret);
    if (names->kallsyms && kallsyms_find(names->kallsyms, address, ret))
        return true;

    /* A module or BPF program may have been loaded since. Reading takes long, so do it ever more seldom. */
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (now_ns < names->next_read_ns)
        return false;
    names->next_read_ns = now_ns + (((UINT64_C(1) << MIN(names->reads, 8U)) - 1) * SECOND_NS);
    names->reads++;
    kernel_names_deinit(names);
    error_free(kallsyms_create("/proc/kallsyms", &names->kallsyms)); /* `info` shows the frames as unnamed */
    return names->kallsyms && kallsyms_find(names->kallsyms, address, ret);
}

bool kernel_names_find(struct kernel_names *names, uint64_t address, struct kernel_symbol *ret)
{
    if (!look_up(names, address, ret))
        return false;
    /*
     * The kernel does not say which of its frames were interrupted rather than calling, so one that was interrupted at
     * its first instruction is looked up a byte early, in the padding before its function.
     */
    return !string_starts_with(ret->name, "__pfx_") || look_up(names, address + 1, ret);
}
