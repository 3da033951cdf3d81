#include "analysis/data_code.h"

#include "base/search.h"

static bool decode_part(struct data_code *code, struct data_binary *binary, const struct span *part)
{
    struct elf_section bytes;
    if (!elf_file_bytes_at(binary->file, part->start, &bytes) || bytes.size < part->end - part->start)
        return false;
    for (struct cursor cursor = cursor_of(bytes.bytes, part->end - part->start); cursor_left(&cursor);) {
        struct data_operation operation = {part->end - cursor_left(&cursor)};
        if (!binary->machine->decode(binary->decoder, cursor, &operation) || !data_binary_spend(binary, 1) ||
            code->operations.count == DATA_MAX_OPERATIONS || !VECTOR_PUSH(&code->operations, operation))
            return false;
        cursor_bytes(&cursor, operation.size);
    }
    return true;
}

uint32_t data_code_find(const struct data_code *code, uint64_t elf_vaddr)
{
    size_t count = VECTOR_COUNT_UP_TO(&code->operations, elf_vaddr, elf_vaddr);
    return count && code->operations.items[count - 1].elf_vaddr == elf_vaddr ? (uint32_t)count - 1 : DATA_NOWHERE;
}

static uint32_t target_of(const struct data_code *code, const struct data_operation *operation)
{
    bool jumps = operation->control == CONTROL_JUMP || operation->control == CONTROL_BRANCH;
    return jumps && operation->target_elf_vaddr ? data_code_find(code, operation->target_elf_vaddr) : DATA_NOWHERE;
}

static bool falls_through(const struct data_code *code, size_t index)
{
    const struct data_operation *operation = &code->operations.items[index];
    return operation->control != CONTROL_JUMP && operation->control != CONTROL_END &&
           index + 1 < code->operations.count && operation[1].elf_vaddr == operation->elf_vaddr + operation->size;
}

/* Padding that nothing leads to is in no block, or it would seem to lead into the loop that it aligns. */
static bool cut_blocks(struct data_code *code, uint32_t entry, uint32_t *blocks)
{
    AUTO_FREE bool *is_target = calloc(code->operations.count, sizeof(*is_target));
    if (!is_target)
        return false;
    is_target[entry] = true;
    VECTOR_EACH(operation, &code->operations) {
        uint32_t target = target_of(code, operation);
        if (target != DATA_NOWHERE)
            is_target[target] = true;
    }
    bool is_reached = false;
    for (uint32_t i = 0; i < code->operations.count; i++) {
        const struct data_operation *operation = &code->operations.items[i];
        blocks[i] = DATA_NOWHERE;
        if (!is_reached && !is_target[i] && operation->control == CONTROL_PADDING)
            continue;
        if (!is_reached || is_target[i] || operation[-1].control == CONTROL_BRANCH) {
            struct data_block block = {i, .is_orphan = !is_reached && !is_target[i]};
            if (code->blocks.count == DATA_MAX_BLOCKS || !VECTOR_PUSH(&code->blocks, block))
                return false;
        }
        blocks[i] = (uint32_t)code->blocks.count - 1;
        code->blocks.items[blocks[i]].end = i + 1;
        is_reached = falls_through(code, i);
    }
    code->entry = blocks[entry];
    VECTOR_EACH(block, &code->blocks) {
        uint32_t target = target_of(code, &code->operations.items[block->end - 1]);
        block->next = falls_through(code, block->end - 1) ? blocks[block->end] : DATA_NOWHERE;
        block->target = target == DATA_NOWHERE ? target : blocks[target];
    }
    return true;
}

static void find_frames(struct data_code *code, struct data_binary *binary)
{
    AUTO_FREE struct cfi_rows *rows = calloc(1, sizeof(*rows));
    struct cfi_fde fde = {0};
    bool has_row = false;
    VECTOR_EACH(block, &code->blocks) {
        uint64_t elf_vaddr = code->operations.items[block->first].elf_vaddr;
        if (rows && elf_vaddr >= fde.end)
            has_row = cfi_find(binary->cfi, elf_vaddr, &fde) == CFI_FOUND &&
                      cfi_rows_seek(binary->cfi, &fde, elf_vaddr, rows);
        while (has_row && rows->end <= elf_vaddr)
            has_row = cfi_rows_next(rows);
        bool is_plain = has_row && rows->row.cfa.kind == CFI_IS && rows->row.cfa.base < DATA_SCRATCH;
        block->frame_register = is_plain ? rows->row.cfa.base : DATA_NO_REGISTER;
        block->frame_offset = is_plain ? rows->row.cfa.offset : 0;
    }
}

enum data_miss data_code_init(struct data_code *code, struct data_binary *binary, uint64_t elf_vaddr)
{
    if (!dwarf_data_function(binary->data, elf_vaddr, &code->function) || !code->function.code.count)
        return MISS_NO_DWARF;
    uint64_t entry_elf_vaddr = code->function.code.items[0].start;
    if (!spans_flatten(&code->function.code))
        return MISS_UNDECODED;
    VECTOR_EACH(part, &code->function.code) {
        if (!decode_part(code, binary, part))
            return MISS_UNDECODED;
    }
    uint32_t entry = data_code_find(code, entry_elf_vaddr);
    AUTO_FREE uint32_t *blocks = calloc(code->operations.count + 1, sizeof(*blocks));
    if (entry == DATA_NOWHERE || !blocks || !cut_blocks(code, entry, blocks) ||
        !data_code_place_variables(code, binary, blocks))
        return MISS_UNDECODED;
    find_frames(code, binary);
    return MISS_NONE;
}

void data_code_deinit(struct data_code *code)
{
    data_function_deinit(&code->function);
    vector_deinit(&code->operations);
    vector_deinit(&code->blocks);
    vector_deinit(&code->hints);
    free(code->first_hints);
    vector_deinit(&code->residents);
    *code = (struct data_code){0};
}
