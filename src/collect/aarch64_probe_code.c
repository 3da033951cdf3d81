/* The kernel emulates branches and `ret`, and steps most else. A function is probed at its start and at each `ret`. */
#include "abi/aarch64.h"
#include "base/cursor.h"
#include "collect/probe_code.h"

/* The first that fits counts. Any distance is in instructions, in `bits` bits from `shift`. */
static const struct form {
    uint32_t mask, value;
    enum flow_effect effect;
    uint8_t shift, bits;
} forms[] = {
    {0xfc000000, 0x14000000, FLOW_JUMP, 0, 26},   /* b */
    {0xff000000, 0x54000000, FLOW_BRANCH, 5, 19}, /* b.cond */
    {0x7e000000, 0x34000000, FLOW_BRANCH, 5, 19}, /* cbz, cbnz */
    {0x7e000000, 0x36000000, FLOW_BRANCH, 5, 14}, /* tbz, tbnz */
    {0xfffff000, 0xd65f0000, FLOW_RETURN},        /* ret, retaa, retab */
    {0xfefff000, 0xd61f0000, FLOW_JUMP},          /* br and its signed forms */
    {0xffe0001f, 0xd4200000, FLOW_TRAP},          /* brk */
    {0xffff0000, 0x00000000, FLOW_TRAP},          /* udf */
    {0, 0, FLOW_GOES_ON},
};

bool probe_code_decode(const struct elf_file *file, uint64_t elf_vaddr, struct flow *ret)
{
    struct elf_section bytes;
    if (elf_vaddr % AARCH64_INSTRUCTION_BYTES || !elf_file_bytes_at(file, elf_vaddr, &bytes))
        return false;
    struct cursor code = cursor_of(bytes.bytes, bytes.size);
    uint32_t word = cursor_u32(&code);
    const struct form *form = forms;
    while ((word & form->mask) != form->value)
        form++;
    *ret = (struct flow){AARCH64_INSTRUCTION_BYTES, form->effect, form->bits ? FLOW_DIRECT : FLOW_COMPUTED};
    if (form->bits) {
        int32_t distance = (int32_t)(word << (32 - form->shift - form->bits)) >> (32 - form->bits);
        ret->destination = elf_vaddr + (uint64_t)distance * AARCH64_INSTRUCTION_BYTES;
    }
    return !code.failed;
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
