#include "live.h"

#include <link.h>
#include <sys/auxv.h>

#include "../unit.h"

struct live_object {
    uint64_t start, end, load_bias;
    struct elf_file *file;
    struct unwind_module *module;
};

struct live_process {
    struct live_object objects[32];
    size_t count;
};

static int add_object(struct dl_phdr_info *info, __attribute__((unused)) size_t size, void *context)
{
    struct live_process *process = context;
    assert_true(process->count < ARRAY_SIZE(process->objects));
    struct live_object *object = &process->objects[process->count++];
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && segment->p_flags & PF_X) {
            object->start = info->dlpi_addr + segment->p_vaddr;
            object->end = object->start + segment->p_memsz;
        }
    }
    object->load_bias = info->dlpi_addr;
    if (object->start == getauxval(AT_SYSINFO_EHDR))
        assert_ok(elf_file_open_vdso(&object->file));
    else
        assert_ok(elf_file_open(*info->dlpi_name ? info->dlpi_name : "/proc/self/exe", &object->file));
    assert_ok(unwind_module_create(object->file, NULL, &object->module));
    return 0;
}

struct live_process *live_process_create(void)
{
    struct live_process *process = calloc(1, sizeof(*process));
    assert_non_null(process);
    dl_iterate_phdr(add_object, process);
    return process;
}

void live_process_destroy(struct live_process *process)
{
    for (size_t i = 0; i < process->count; i++) {
        unwind_module_destroy(process->objects[i].module);
        elf_file_close(process->objects[i].file);
    }
    free(process);
}

struct code live_find_code(void *context, uint64_t address)
{
    const struct live_process *process = context;
    for (const struct live_object *object = process->objects; object < process->objects + process->count; object++)
        if (address >= object->start && address < object->end)
            return (struct code){CODE_ELF, object->module, address - object->load_bias};
    return (struct code){CODE_NONE};
}

struct registers live_registers(const ucontext_t *context)
{
    static const int by_dwarf_number[REGISTER_COUNT] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                                        REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                                        REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    struct registers registers = {.known = (1U << REGISTER_COUNT) - 1};
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers.values[i] = (uint64_t)context->uc_mcontext.gregs[by_dwarf_number[i]];
    return registers;
}
