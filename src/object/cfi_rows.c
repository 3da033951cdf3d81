/* Runs call frame instructions: DWARF 5, section 6.4.2. Any damage fails the instructions' cursor. */
#include "object/cfi_entry.h"
#include "object/cfi_opcodes.h"

static bool is_tracked(const struct cfi_fde *fde, uint64_t number)
{
    return number < (uint64_t)ISA_REGISTER_COUNT(fde->isa);
}

static uint8_t base_of(const struct cfi_fde *fde, uint64_t number)
{
    return is_tracked(fde, number) ? (uint8_t)number : CFI_BASE_UNTRACKED;
}

static int32_t scale(struct cursor *code, int64_t value, int64_t factor)
{
    int32_t product;
    if (__builtin_mul_overflow(value, factor, &product))
        cursor_fail(code);
    return product;
}

static int32_t read_unsigned(struct cursor *code, int64_t factor)
{
    return scale(code, (int64_t)cursor_uleb(code), factor);
}

static int32_t read_signed(struct cursor *code, int64_t factor)
{
    return scale(code, cursor_sleb(code), factor);
}

/* Recognises "register + offset", then for a value perhaps "dereference" and "add a constant". */
static bool simplify(const struct cfi_fde *fde, struct cursor operations, bool is_address, struct cfi_rule *ret)
{
    uint8_t first = cursor_u8(&operations);
    if (first < OP_BREG0 || first > OP_BREG31)
        return false;
    *ret = (struct cfi_rule){.kind = is_address ? CFI_AT : CFI_IS, .base = base_of(fde, first - OP_BREG0)};
    ret->offset = read_signed(&operations, 1);

    if (!is_address && cursor_left(&operations)) {
        ret->kind = CFI_AT;
        if (cursor_u8(&operations) != OP_DEREF)
            return false;
        if (cursor_left(&operations) && (cursor_u8(&operations) != OP_PLUS_UCONST ||
                                         __builtin_add_overflow(cursor_uleb(&operations), 0, &ret->addend)))
            return false;
    }
    return !operations.failed && !cursor_left(&operations);
}

static struct cfi_rule read_expression(struct cursor *code, const struct cfi_fde *fde, uint8_t kind)
{
    int32_t offset = scale(code, code->at - fde->section->bytes, 1);
    struct cfi_rule rule;
    if (simplify(fde, cursor_split(code, cursor_uleb(code)), kind == CFI_AT_EXPRESSION, &rule))
        return rule;
    return (struct cfi_rule){.kind = kind, .offset = offset};
}

struct cursor cfi_row_expression(const struct cfi_row *row, struct cfi_rule rule)
{
    struct cursor cursor = cursor_of(row->section->bytes, row->section->size);
    cursor_bytes(&cursor, (uint64_t)rule.offset);
    return cursor_split(&cursor, cursor_uleb(&cursor));
}

static struct cfi_rule from_cfa(uint8_t kind, int32_t offset)
{
    return (struct cfi_rule){.kind = kind, .base = CFI_BASE_CFA, .offset = offset};
}

static struct cfi_rule read_register_rule(struct cfi_rows *rows, struct cursor *code, uint8_t opcode, uint64_t number)
{
    int64_t factor = rows->fde.data_alignment;
    switch (opcode) {
    case CFA_OFFSET_EXTENDED:
        return from_cfa(CFI_AT, read_unsigned(code, factor));
    case CFA_OFFSET_EXTENDED_SF:
        return from_cfa(CFI_AT, read_signed(code, factor));
    case CFA_GNU_NEGATIVE_OFFSET_EXTENDED:
        return from_cfa(CFI_AT, scale(code, read_unsigned(code, factor), -1));
    case CFA_VAL_OFFSET:
        return from_cfa(CFI_IS, read_unsigned(code, factor));
    case CFA_VAL_OFFSET_SF:
        return from_cfa(CFI_IS, read_signed(code, factor));
    case CFA_REGISTER:
        return (struct cfi_rule){.kind = CFI_IS, .base = base_of(&rows->fde, cursor_uleb(code))};
    case CFA_EXPRESSION:
        return read_expression(code, &rows->fde, CFI_AT_EXPRESSION);
    case CFA_VAL_EXPRESSION:
        return read_expression(code, &rows->fde, CFI_IS_EXPRESSION);
    case CFA_RESTORE_EXTENDED:
        return is_tracked(&rows->fde, number) ? rows->initial.registers[number] : (struct cfi_rule){0};
    case CFA_UNDEFINED:
        return (struct cfi_rule){.kind = CFI_UNDEFINED};
    case CFA_SAME_VALUE:
        return (struct cfi_rule){.kind = CFI_UNCHANGED};
    default:
        cursor_fail(code);
        return (struct cfi_rule){0};
    }
}

static void change_register(struct cfi_rows *rows, struct cursor *code, uint8_t opcode, uint64_t number)
{
    struct cfi_rule rule = read_register_rule(rows, code, opcode, number);
    if (is_tracked(&rows->fde, number))
        cfi_row_set(&rows->row, (unsigned)number, rule);
}

/*
 * DWARF allows a change of the register or the offset alone only while the rule has both. Hand-written assembly does it
 * after an expression too, and libgcc then takes the other half from before the expression: hence `plain`.
 */
static void change_cfa(struct cfi_rows *rows, struct cursor *code, uint8_t opcode)
{
    struct cfi_rule *plain = &rows->row.plain_cfa;
    if (opcode == CFA_DEF_CFA || opcode == CFA_DEF_CFA_SF || opcode == CFA_DEF_CFA_REGISTER) {
        plain->kind = CFI_IS;
        plain->base = base_of(&rows->fde, cursor_uleb(code));
        rows->row.cfa_is_expression = false;
    }
    if (opcode == CFA_DEF_CFA || opcode == CFA_DEF_CFA_OFFSET)
        plain->offset = read_unsigned(code, 1);
    else if (opcode != CFA_DEF_CFA_REGISTER)
        plain->offset = read_signed(code, rows->fde.data_alignment);

    if (!rows->row.cfa_is_expression)
        rows->row.cfa = *plain;
    rows->row.deepest_bytes =
        MAX(rows->row.deepest_bytes, plain->base == ISA_SP(rows->fde.isa) ? plain->offset : INT32_MAX);
}

static void change_row(struct cfi_rows *rows, struct cursor *code, uint8_t opcode)
{
    switch (opcode) {
    case CFA_NOP:
        break;
    case CFA_AARCH64_NEGATE_RA_STATE: /* the walkers strip every return address, signed or not */
    case CFA_AARCH64_NEGATE_RA_STATE_WITH_PC:
        if (rows->fde.isa != ISA_AARCH64)
            cursor_fail(code);
        break;
    case CFA_GNU_ARGS_SIZE:
        cursor_uleb(code);
        break;
    case CFA_REMEMBER_STATE:
        if (rows->depth == CFI_MAX_REMEMBERED_ROWS)
            cursor_fail(code);
        else
            rows->remembered[rows->depth++] = rows->row;
        break;
    case CFA_RESTORE_STATE:
        if (!rows->depth)
            cursor_fail(code);
        else
            rows->row = rows->remembered[--rows->depth];
        break;
    case CFA_DEF_CFA:
    case CFA_DEF_CFA_SF:
    case CFA_DEF_CFA_REGISTER:
    case CFA_DEF_CFA_OFFSET:
    case CFA_DEF_CFA_OFFSET_SF:
        change_cfa(rows, code, opcode);
        break;
    case CFA_DEF_CFA_EXPRESSION:
        rows->row.cfa = read_expression(code, &rows->fde, CFI_IS_EXPRESSION);
        rows->row.cfa_is_expression = true;
        rows->row.deepest_bytes = INT32_MAX;
        break;
    default:
        if (opcode >= CFA_RESTORE)
            change_register(rows, code, CFA_RESTORE_EXTENDED, opcode & CFA_OPERAND_MASK);
        else if (opcode >= CFA_OFFSET)
            change_register(rows, code, CFA_OFFSET_EXTENDED, opcode & CFA_OPERAND_MASK);
        else
            change_register(rows, code, opcode, cursor_uleb(code));
    }
}

static bool is_advance(uint8_t opcode)
{
    return (opcode & ~CFA_OPERAND_MASK) == CFA_ADVANCE_LOC || (opcode >= CFA_SET_LOC && opcode <= CFA_ADVANCE_LOC4);
}

static uint64_t read_location(const struct cfi_rows *rows, struct cursor *code, uint8_t opcode)
{
    if (opcode == CFA_SET_LOC)
        return cfi_read_pointer(code, rows->fde.section, rows->fde.pointer_encoding, 0);
    uint64_t delta = opcode == CFA_ADVANCE_LOC1   ? cursor_u8(code)
                     : opcode == CFA_ADVANCE_LOC2 ? cursor_u16(code)
                     : opcode == CFA_ADVANCE_LOC4 ? cursor_u32(code)
                                                  : opcode & CFA_OPERAND_MASK;
    return rows->start + delta * rows->fde.code_alignment;
}

/* Runs `code` until the location moves, which ends the row that begins at `rows->start`. */
static bool run(struct cfi_rows *rows, struct cursor *code)
{
    const uint8_t *first = code->at;
    while (cursor_left(code)) {
        if ((size_t)(code->at - first) > CFI_MAX_ROW_BYTES)
            return false;
        uint8_t opcode = cursor_u8(code);
        if (!is_advance(opcode)) {
            change_row(rows, code, opcode);
            continue;
        }
        uint64_t location = read_location(rows, code, opcode);
        if (location != rows->start) {
            rows->end = MIN(location, rows->fde.end);
            return location > rows->start && !code->failed;
        }
    }
    rows->end = rows->fde.end;
    return !code->failed;
}

bool cfi_rows_begin(const struct cfi_fde *fde, struct cfi_rows *rows)
{
    rows->fde = *fde;
    rows->start = fde->start;
    rows->depth = 0;
    rows->row = rows->initial = (struct cfi_row){.section = fde->section};
    if (!run(rows, &rows->fde.initial_instructions) || rows->end != fde->end)
        return false;
    rows->initial = rows->row;
    return run(rows, &rows->fde.instructions);
}

bool cfi_rows_next(struct cfi_rows *rows)
{
    rows->start = rows->end;
    return run(rows, &rows->fde.instructions);
}
