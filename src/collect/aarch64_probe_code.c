/* The kernel emulates branches and `ret`, and steps most else. A function is probed at its start and at each `ret`. */
#include "collect/probe_code.h"
#include "object/aarch64_code.h"

bool probe_code_decode(const struct elf_file *file, uint64_t elf_vaddr, struct flow *ret)
{
    static const uint8_t effects[] = {[AARCH64_JUMP] = FLOW_JUMP,
                                      [AARCH64_BRANCH] = FLOW_BRANCH,
                                      [AARCH64_RETURN] = FLOW_RETURN,
                                      [AARCH64_TRAP] = FLOW_TRAP};
    struct aarch64_branch branch = aarch64_branch_of(aarch64_word_at(file, elf_vaddr));
    *ret = (struct flow){AARCH64_INSTRUCTION_BYTES, effects[branch.flow],
                         branch.is_direct ? FLOW_DIRECT : FLOW_COMPUTED, elf_vaddr + (uint64_t)branch.distance};
    return elf_vaddr % AARCH64_INSTRUCTION_BYTES == 0;
}

struct error *probe_code_hasten_exits(const struct elf_file *file, uint64_t start, uint64_t end,
                                      const struct direct_jumps *all, struct function_exits *found)
{
    (void)file, (void)start, (void)end, (void)all, (void)found;
    return NULL;
}

uint64_t probe_sites_find_entry(const struct elf_file *file, uint64_t start_elf_vaddr, uint64_t size_bytes,
                                bool has_one_argument)
{
    (void)file, (void)size_bytes, (void)has_one_argument;
    return start_elf_vaddr;
}
