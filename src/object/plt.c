/* A stub jumps through a slot, and the relocation that fills the slot says where to. */
#include "object/plt.h"

#include "object/aarch64_code.h"
#include "object/elf_isa.h"
#include "object/symbol_table.h"

/* Searched in each section, from its end: linkers put the many relocations without a symbol first. */
#define RELOCATION_LIMIT ((size_t)1 << 16)

void plt_init(struct plt *plt, struct elf_file *file)
{
    static const char *const names[ARRAY_SIZE(plt->sections)] = {".plt", ".plt.sec", ".plt.got", ".iplt"};
    *plt = (struct plt){file};
    for (size_t i = 0; i < ARRAY_SIZE(names) && elf_has_known_isa(file); i++)
        elf_file_section(file, names[i], &plt->sections[i]);
}

/* Consumes the bytes if they come next. */
static bool accept_bytes(struct cursor *code, const char *bytes)
{
    size_t size = strlen(bytes);
    return cursor_left(code) >= size && memcmp(code->at, bytes, size) == 0 && cursor_bytes(code, size);
}

static bool read_jump(struct cursor *code, int32_t *displacement_ret)
{
    accept_bytes(code, "\xf3\x0f\x1e\xfa"); /* endbr64 */
    if (accept_bytes(code, "\x41\xbb"))     /* mold's mov $index,%r11d */
        cursor_u32(code);
    accept_bytes(code, "\xf2");          /* bnd */
    if (!accept_bytes(code, "\xff\x25")) /* jmp *slot(%rip) */
        return false;
    *displacement_ret = (int32_t)cursor_u32(code);
    return !code->failed;
}

/* Not every linker sets sh_entsize. A short stub is only the jump and its padding. */
static size_t stub_bytes(const struct elf_section *section)
{
    struct cursor code = cursor_of(section->bytes, section->size);
    bool is_short = accept_bytes(&code, "\xff\x25") && cursor_bytes(&code, 4) &&
                    (accept_bytes(&code, "\x66\x90") || accept_bytes(&code, "\xcc\xcc"));
    return is_short ? 8 : 16;
}

/* Gives the extent of the stub at `offset` in the section, and the address of its slot. */
static bool find_x86_64_stub(const struct elf_section *section, uint64_t offset, struct symbol *ret, uint64_t *slot_ret)
{
    offset -= offset % stub_bytes(section);
    struct cursor code = cursor_of(section->bytes + offset, section->size - offset);
    int32_t displacement;
    if (!read_jump(&code, &displacement))
        return false;
    *slot_ret = section->elf_vaddr + (uint64_t)(code.at - section->bytes) + (uint64_t)displacement;
    *ret = (struct symbol){text_of(""), section->elf_vaddr + offset, section->elf_vaddr + offset + stub_bytes(section)};
    return true;
}

static uint32_t word_at(const struct elf_section *section, uint64_t offset)
{
    struct cursor code = cursor_of(section->bytes, section->size);
    cursor_bytes(&code, offset);
    return cursor_u32(&code);
}

/* Likewise. A stub is: perhaps bti c; adrp x16; ldr x17, [x16, #low]; add x16; perhaps autia1716; br x17; padding. */
static bool find_aarch64_stub(const struct elf_section *section, uint64_t offset, struct symbol *ret,
                              uint64_t *slot_ret)
{
    const uint64_t step = AARCH64_INSTRUCTION_BYTES, longest = 6 * step;
    uint64_t at = offset - offset % step;
    if (word_at(section, at) == AARCH64_BTI_C)
        at += step;
    for (uint64_t back = 0; back < longest && (word_at(section, at) & 0x9f00001f) != 0x90000010; back += step)
        at -= step;
    uint32_t page = word_at(section, at), load = word_at(section, at + step);
    if ((page & 0x9f00001f) != 0x90000010 || (load & 0xffc003ff) != 0xf9400211)
        return false;
    uint64_t start = word_at(section, at - step) == AARCH64_BTI_C ? at - step : at, end = at + 3 * step;
    end += aarch64_branch_of(word_at(section, end)).flow == AARCH64_JUMP ? step : 2 * step;
    while (end - start < longest && word_at(section, end) == AARCH64_NOP)
        end += step;
    *slot_ret = aarch64_address_of(page, section->elf_vaddr + at) + aarch64_field(load, 10, 12) * sizeof(uint64_t);
    *ret = (struct symbol){text_of(""), section->elf_vaddr + start, section->elf_vaddr + end};
    return offset >= start && offset < end;
}

static bool find_relocation(struct elf_file *file, const char *section_name, uint64_t slot, Elf64_Rela *ret)
{
    struct elf_section section;
    if (!elf_file_section(file, section_name, &section))
        return false;
    struct cursor relocations = cursor_of(section.bytes, section.size);
    size_t count = section.size / sizeof(*ret);
    cursor_bytes(&relocations, (count - MIN(count, RELOCATION_LIMIT)) * sizeof(*ret));
    while (cursor_left(&relocations) >= sizeof(*ret)) {
        cursor_copy(&relocations, ret, sizeof(*ret));
        if (ret->r_offset == slot)
            return true;
    }
    return false;
}

static struct text name_slot(struct elf_file *file, const struct symbols *symbols, uint64_t slot)
{
    Elf64_Rela relocation;
    if (!find_relocation(file, ".rela.plt", slot, &relocation) &&
        !find_relocation(file, ".rela.dyn", slot, &relocation))
        return text_of("");

    /* A call within the file to an ifunc, whose resolver bears its name, or to a function through a slot. */
    struct symbol resolver;
    int type = (int)ELF64_R_TYPE(relocation.r_info);
    if (type == BY_ISA(elf_isa(file), R_X86_64_IRELATIVE, R_AARCH64_IRELATIVE) || type == elf_relative_relocation(file))
        return symbols_find(symbols, (uint64_t)relocation.r_addend, &resolver) ? resolver.name : text_of("");

    struct symbol_table table = symbol_table_dynamic(file);
    return symbol_table_name(&table, (uint32_t)ELF64_R_SYM(relocation.r_info)).text;
}

bool plt_find(const struct plt *plt, const struct symbols *symbols, uint64_t elf_vaddr, struct symbol *ret)
{
    for (size_t i = 0; i < ARRAY_SIZE(plt->sections); i++) {
        const struct elf_section *section = &plt->sections[i];
        uint64_t offset = elf_vaddr - section->elf_vaddr;
        if (offset >= section->size)
            continue;
        uint64_t slot;
        if (!(elf_isa(plt->file) == ISA_AARCH64 ? find_aarch64_stub : find_x86_64_stub)(section, offset, ret, &slot))
            return false;
        ret->name = name_slot(plt->file, symbols, slot);
        return ret->name.length > 0;
    }
    return false;
}

bool plt_find_slot(const struct plt *plt, const struct symbols *symbols, uint64_t elf_vaddr, struct symbol *ret)
{
    static const char *const names[] = {".got", ".got.plt"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        struct elf_section slots;
        if (elf_file_section(plt->file, names[i], &slots) && elf_vaddr - slots.elf_vaddr < slots.size) {
            *ret = (struct symbol){name_slot(plt->file, symbols, elf_vaddr), elf_vaddr, elf_vaddr + sizeof(uint64_t)};
            return ret->name.length > 0;
        }
    }
    return false;
}
