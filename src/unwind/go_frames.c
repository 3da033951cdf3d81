#include "unwind/go_frames.h"

#include "object/elf_isa.h"
#include "unwind/go_query.h"
#include "unwind/machine_code.h"

static const struct {
    const char *name;
    enum role role;
} roles[] = {
    {"runtime.goexit", ROLE_FIRST},
    {"runtime.mstart", ROLE_FIRST},
    {"runtime.rt0_go", ROLE_FIRST},
    {"_rt0_amd64", ROLE_FIRST},
    {"_rt0_amd64_linux", ROLE_FIRST},
    {"_rt0_arm64_linux", ROLE_FIRST},
    {"runtime.asyncPreempt", ROLE_INJECTED},
    {"runtime.sigpanic", ROLE_INJECTED},
    {"runtime.sigpanic0", ROLE_INJECTED},
    {"crosscall2", ROLE_CALLED_BY_C},
    {"_rt0_amd64_lib", ROLE_CALLED_BY_C},
    {"_rt0_arm64_linux_lib", ROLE_CALLED_BY_C},
    {"runtime.newstack", ROLE_NEWSTACK},
    {"runtime.mcall", ROLE_LEAVES},
    {"gogo", ROLE_LEAVES},
    {"runtime.gogo", ROLE_LEAVES},
    {"runtime.clone", ROLE_CLONES},
    {"runtime.systemstack", ROLE_SYSTEM_STACK},
    {"runtime.morestack", ROLE_GROWS},
    {"runtime.asmcgocall", ROLE_CALLS_C},

    /* Only Go 1.16 needs these, which has no flag for them. */
    {"runtime.cgocallback", ROLE_KEEPS_FP},
    {"runtime.nanotime1", ROLE_KEEPS_FP},
    {"runtime.walltime1", ROLE_KEEPS_FP},
    {"runtime.callCgoMmap", ROLE_KEEPS_FP},
    {"runtime.callCgoMunmap", ROLE_KEEPS_FP},
    {"runtime.callCgoSigaction", ROLE_KEEPS_FP},
    {"runtime.sigfwd", ROLE_KEEPS_FP},
    {"runtime.jmpdefer", ROLE_KEEPS_FP},
};

static enum role role_of(const struct go_function *function)
{
    for (size_t i = 0; i < ARRAY_SIZE(roles); i++)
        if (text_equal(function->name, text_of(roles[i].name)))
            return roles[i].role;
    return function->may_write_sp ? ROLE_KEEPS_FP : ROLE_PLAIN;
}

bool go_is_scheduler(const struct go_table *table, uint64_t elf_vaddr)
{
    struct go_function callee;
    return go_table_find(table, elf_vaddr, &callee) && (text_equal(callee.name, text_of("runtime.gopreempt_m")) ||
                                                        text_equal(callee.name, text_of("runtime.goschedImpl")) ||
                                                        text_equal(callee.name, text_of("runtime.preemptPark")));
}

bool go_switch_is_known(const struct query *query)
{
    const struct go_function *function = &query->function;
    bool is_known = query->role != ROLE_KEEPS_FP || text_starts_with(function->name, "runtime.") ||
                    text_equal(function->name, text_of("time.now"));
    return is_known && function->end - function->start <= MAX_SWITCH_BYTES;
}

bool go_frames_plan(const struct go_table *table, uint64_t elf_vaddr, struct plan *ret, uint64_t *end_ret)
{
    struct query query = {.table = table, .elf_vaddr = elf_vaddr, .plan = ret};
    bool is_found = go_table_find(table, elf_vaddr, &query.function);
    *end_ret = query.end = query.function.end;

    /* The trampoline that a signal handler returns to is known by sight, and so is the byte before it. */
    if (!is_found || code_trampoline_at(table->file, query.function.start, ret))
        return false;
    if (code_trampoline_at(table->file, query.end, ret) && has_passed(&query, query.end - 1))
        return false;
    query.role = role_of(&query.function);
    is_found = elf_isa(table->file) == ISA_AARCH64 ? aarch64_go_plan(&query) : x86_go_plan(&query);
    *end_ret = query.end;
    return is_found;
}
