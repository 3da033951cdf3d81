#include <stdio.h>

#include "analysis/instruction_sets.h"
#include "unwind/aarch64_decode.h"

enum {
    WORD = AARCH64_INSTRUCTION_BYTES,
    PAGE_REACH_BYTES = 32 * WORD, /* between an adrp and its use */
};

bool aarch64_instruction_decode(struct cursor code, uint64_t elf_vaddr, struct instruction *ret)
{
    static const uint8_t kinds[AARCH64_TRAP + 1] = {[AARCH64_CALL] = INSTRUCTION_CALL,
                                                    [AARCH64_JUMP] = INSTRUCTION_JUMP,
                                                    [AARCH64_BRANCH] = INSTRUCTION_JUMP,
                                                    [AARCH64_RETURN] = INSTRUCTION_RETURN};
    uint32_t word = cursor_u32(&code);
    if (code.failed || elf_vaddr % WORD)
        return false;
    struct aarch64_branch branch = aarch64_branch_of(word);
    *ret = (struct instruction){WORD, kinds[branch.flow], .is_direct = branch.is_direct,
                                .is_conditional = branch.flow == AARCH64_BRANCH,
                                .takes_address = (word & 0x9f000000) == 0x10000000}; /* adr */
    if (branch.is_direct)
        ret->target_elf_vaddr = elf_vaddr + (uint64_t)branch.distance;
    else if (ret->takes_address)
        ret->target_elf_vaddr = aarch64_address_of(word, elf_vaddr);
    else if ((word & 0x3b000000) == 0x18000000) /* the load of a literal */
        ret->target_elf_vaddr = elf_vaddr + (uint64_t)aarch64_signed_field(word, 5, 19) * WORD;
    return true;
}

static uint32_t word_at(struct cursor code, size_t offset)
{
    cursor_bytes(&code, offset);
    return cursor_u32(&code);
}

void aarch64_find_target(struct cursor code, size_t offset, uint64_t elf_vaddr, struct instruction *instruction)
{
    uint32_t word = word_at(code, offset), base = aarch64_field(word, 5, 5);
    bool adds = (word & 0xffc00000) == 0x91000000, is_whole_vector = (word & 0x04800000) == 0x04800000;
    if (!adds && (word & 0x3b000000) != 0x39000000)
        return;
    uint32_t low = aarch64_field(word, 10, 12) << (adds ? 0 : is_whole_vector ? 4 : word >> 30);
    for (size_t back = WORD; back <= MIN(offset, (size_t)PAGE_REACH_BYTES); back += WORD) {
        uint32_t earlier = word_at(code, offset - back);
        struct aarch64_instruction decoded = aarch64_decode(earlier);
        enum aarch64_flow flow = decoded.branch.flow;
        if ((earlier & 0x9f00001f) == (0x90000000 | base)) {
            instruction->target_elf_vaddr = aarch64_address_of(earlier, elf_vaddr - back) + low;
            instruction->takes_address = adds;
        }
        bool keeps_base =
            flow == AARCH64_GOES_ON || flow == AARCH64_BRANCH || (flow == AARCH64_CALL && base >= AARCH64_X19);
        if (decoded.written >> base & 1 || !keeps_base)
            return;
    }
}

struct register_name {
    char text[8];
};

static struct register_name name_of(char width, uint32_t number, const char *last)
{
    struct register_name name;
    if (number == AARCH64_SP)
        snprintf(name.text, sizeof(name.text), "%s", last ? last : width == 'x' ? "xzr" : "wzr");
    else
        snprintf(name.text, sizeof(name.text), "%c%u", width, number % 32);
    return name;
}

/* Those of Armv8.1, and ldapr. */
static bool put_atomic_into_words(uint32_t word, struct instruction *instruction)
{
    static const char *const operations[] = {"ldadd",  "ldclr",  "ldeor",  "ldset", "ldsmax",
                                             "ldsmin", "ldumax", "ldumin", "swp"};
    static const char *const sizes[] = {"b", "h", "", ""};
    uint32_t operation = aarch64_field(word, 12, 4);
    bool compares = (word & 0x3fa07c00) == 0x08a07c00, only_loads = (word & 0x3ffffc00) == 0x38bfc000;
    if (!compares && !only_loads && ((word & 0x3f200c00) != 0x38200000 || operation >= ARRAY_SIZE(operations)))
        return false;
    bool acquires = aarch64_field(word, compares ? 22 : 23, 1), releases = aarch64_field(word, compares ? 15 : 22, 1);
    const char *stem = compares ? "cas" : only_loads ? "ld" : operations[operation];
    snprintf(instruction->mnemonic, sizeof(instruction->mnemonic), "%s%s%s%s", stem, acquires ? "a" : "",
             only_loads ? "pr"
             : releases ? "l"
                        : "",
             sizes[word >> 30]);
    char width = word >> 30 == 3 ? 'x' : 'w';
    struct register_name source = name_of(width, aarch64_field(word, 16, 5), NULL);
    struct register_name target = name_of(width, aarch64_field(word, 0, 5), NULL);
    struct register_name base = name_of('x', aarch64_field(word, 5, 5), "sp");
    snprintf(instruction->operands, sizeof(instruction->operands), "%s%s%s, [%s]", only_loads ? "" : source.text,
             only_loads ? "" : ", ", target.text, base.text);
    return true;
}

bool aarch64_put_into_words(uint32_t word, struct instruction *instruction)
{
    static const struct {
        uint32_t word;
        const char *mnemonic, *operands;
    } fixed[] = {
        {0xd503233f, "paciasp", ""}, {0xd503237f, "pacibsp", ""},   {0xd50323bf, "autiasp", ""},
        {0xd50323ff, "autibsp", ""}, {0xd503219f, "autia1716", ""}, {0xd50320ff, "xpaclri", ""},
        {0xd65f0bff, "retaa", ""},   {0xd65f0fff, "retab", ""},     {0xd503241f, "bti", ""},
        {0xd503245f, "bti", "c"},    {0xd503249f, "bti", "j"},      {0xd50324df, "bti", "jc"},
        {0x00000000, "udf", "#0"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(fixed); i++) {
        if (fixed[i].word == word) {
            snprintf(instruction->mnemonic, sizeof(instruction->mnemonic), "%s", fixed[i].mnemonic);
            snprintf(instruction->operands, sizeof(instruction->operands), "%s", fixed[i].operands);
            return true;
        }
    }
    return put_atomic_into_words(word, instruction);
}
