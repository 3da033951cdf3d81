/*
 * A cold part has an FDE of its own and, once stripped, no name. But the function jumps to many places inside it, as
 * it does to no other code. Bytes that only look like jumps lead all over the file, or out of it.
 */
#include "runtime/python/eval_loop.h"

#include "base/vector.h"
#include "object/aarch64_code.h"
#include "object/cfi.h"
#include "object/symbol_table.h"

#define LOOP_LIMIT_BYTES MIB

enum {
    JUMP_BYTES = 5,
    LEAST_ENTRANCES = 12,
};

struct targets {
    VECTOR(uint64_t) elf_vaddrs;
};

static void targets_deinit(struct targets *targets)
{
    vector_deinit(&targets->elf_vaddrs);
}

/* Whether the byte ends the opcode of a jmp or a jcc with a displacement of 32 bits. */
static bool is_near_jump(const uint8_t *opcode)
{
    return *opcode == 0xe9 || (opcode[-1] == 0x0f && (*opcode & 0xf0) == 0x80);
}

/* Where the bytes at `at` would jump to, or 0. */
static uint64_t jump_target(const struct elf_file *file, const struct elf_section *code, size_t at)
{
    if (HOST_IS_AARCH64) {
        struct aarch64_branch branch = aarch64_branch_of(aarch64_word_at(file, code->elf_vaddr + at));
        return branch.is_direct && branch.flow != AARCH64_CALL ? code->elf_vaddr + at + (uint64_t)branch.distance : 0;
    }
    if (!is_near_jump(&code->bytes[at]))
        return 0;
    int32_t displacement;
    memcpy(&displacement, &code->bytes[at + 1], sizeof(displacement));
    return code->elf_vaddr + at + JUMP_BYTES + (uint64_t)displacement;
}

static struct error *list_jumps_out(struct elf_file *file, const struct elf_section *code, struct targets *targets)
{
    for (size_t at = 1; at + JUMP_BYTES <= code->size; at++) {
        uint64_t target = jump_target(file, code, at);
        if (target && target - code->elf_vaddr >= code->size && elf_file_is_code(file, target))
            TRY_ALLOC(VECTOR_PUSH(&targets->elf_vaddrs, target));
    }
    return NULL;
}

static int compare_addresses(const void *left, const void *right)
{
    return COMPARE(*(const uint64_t *)left, *(const uint64_t *)right);
}

/* A function begins with nothing on the stack but any return address. A part of one begins within its frame. */
static bool begins_within_frame(struct cfi *cfi, const struct cfi_fde *fde, uint64_t first_target)
{
    struct cfi_rows rows;
    return cfi_rows_seek(cfi, fde, first_target, &rows) &&
           (rows.row.cfa.base != REGISTER_SP || rows.row.cfa.offset > BY_ISA(ISA_HOST, -X86_RETURN_ADDRESS_AT, 0));
}

static void add_cold_parts(struct cfi *cfi, const struct targets *sorted, uint64_t bias, struct eval_loop *loop)
{
    const uint64_t *targets = sorted->elf_vaddrs.items;
    size_t count = sorted->elf_vaddrs.count, part = 1;
    for (size_t next = 0; next < count && part < EVAL_LOOP_PART_LIMIT;) {
        struct cfi_fde fde;
        size_t first = next++, entrances = 1;
        if (cfi_find(cfi, targets[first], &fde) != CFI_FOUND)
            continue;
        for (; next < count && targets[next] < fde.end; next++)
            entrances += targets[next] != targets[next - 1];
        if (entrances >= LEAST_ENTRANCES && begins_within_frame(cfi, &fde, targets[first]))
            loop->parts[part++] = (struct eval_loop_part){fde.start + bias, fde.end + bias};
    }
}

struct error *eval_loop_find(struct elf_file *file, uint64_t bias, struct eval_loop *ret)
{
    *ret = (struct eval_loop){0};
    Elf64_Sym symbol;
    struct elf_section code;
    if (!symbol_find_export(file, PYTHON_EVAL_LOOP, &symbol) || !elf_file_bytes_at(file, symbol.st_value, &code))
        return NULL;
    code.size = MIN(MIN(code.size, symbol.st_size), LOOP_LIMIT_BYTES);
    ret->parts[0] = (struct eval_loop_part){symbol.st_value + bias, symbol.st_value + code.size + bias};

    CLEANUP(targets_deinit) struct targets targets = {0};
    CLEANUP(cfi_destroy_pointer) struct cfi *cfi = NULL;
    TRY(list_jumps_out(file, &code, &targets));
    VECTOR_SORT(&targets.elf_vaddrs, compare_addresses);
    TRY(cfi_create(file, NULL, &cfi));
    add_cold_parts(cfi, &targets, bias, ret);
    return NULL;
}

bool eval_loop_holds(const struct eval_loop *loop, uint64_t address)
{
    for (size_t i = 0; i < EVAL_LOOP_PART_LIMIT; i++) {
        if (address >= loop->parts[i].start && address < loop->parts[i].end)
            return true;
    }
    return false;
}
