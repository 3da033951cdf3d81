/* The DWARF expressions that call frame information may hold: DWARF 5, sections 2.5.1 and 6.4.2. */
#include "object/cfi_opcodes.h"
#include "unwind/frame_state.h"

enum {
    MAX_DEPTH = 64,
    MAX_STEPS = 256, /* real expressions take a dozen, and one row may have eighteen of them */
};

struct machine {
    const struct frame_state *state;
    struct cursor whole, code;
    enum truncation failure;
    size_t depth;
    uint64_t stack[MAX_DEPTH];
};

static void note(struct machine *machine, enum truncation failure)
{
    if (!machine->failure)
        machine->failure = failure;
}

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth == MAX_DEPTH)
        note(machine, TRUNCATION_BAD_UNWIND_INFO);
    else
        machine->stack[machine->depth++] = value;
}

static uint64_t peek(struct machine *machine, size_t below_top)
{
    if (below_top < machine->depth)
        return machine->stack[machine->depth - 1 - below_top];
    note(machine, TRUNCATION_BAD_UNWIND_INFO);
    return 0;
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = peek(machine, 0);
    machine->depth -= machine->depth > 0;
    return value;
}

/* Moves the top of the stack down, below the `count` - 1 values under it. */
static void rotate(struct machine *machine, size_t count)
{
    uint64_t top = peek(machine, 0);
    peek(machine, count - 1);
    if (machine->failure)
        return;
    uint64_t *lowest = &machine->stack[machine->depth - count];
    memmove(lowest + 1, lowest, (count - 1) * sizeof(*lowest));
    *lowest = top;
}

static void push_register(struct machine *machine, uint64_t number, bool has_offset)
{
    uint64_t value = 0;
    note(machine, frame_register(machine->state, number, &value));
    push(machine, value + (has_offset ? (uint64_t)cursor_sleb(&machine->code) : 0));
}

static void dereference(struct machine *machine, size_t size)
{
    uint64_t address = pop(machine), value = 0;
    bool is_valid = size >= 1 && size <= sizeof(value);
    note(machine, is_valid ? frame_read(machine->state, address, size, &value) : TRUNCATION_BAD_UNWIND_INFO);
    push(machine, value);
}

static void branch(struct machine *machine, bool is_taken)
{
    int16_t distance = (int16_t)cursor_u16(&machine->code);
    if (!is_taken || machine->code.failed)
        return;
    int64_t target = machine->code.at - machine->whole.at + distance;
    machine->code = machine->whole;
    cursor_bytes(&machine->code, (uint64_t)target);
}

static bool read_constant(struct machine *machine, uint8_t opcode, uint64_t *ret)
{
    struct cursor *code = &machine->code;
    if (opcode >= OP_LIT0 && opcode <= OP_LIT31) {
        *ret = opcode - OP_LIT0;
    } else if (opcode >= OP_CONST1U && opcode <= OP_CONST8S) {
        /* Unsigned and signed take turns, at 1, 2, 4 and 8 bytes. */
        unsigned size = 1U << (opcode - OP_CONST1U) / 2;
        uint64_t sign = (opcode - OP_CONST1U) % 2 ? UINT64_C(0x80) << 8 * (size - 1) : 0;
        *ret = 0;
        cursor_copy(code, ret, size);
        *ret = (*ret ^ sign) - sign;
    } else if (opcode == OP_CONSTU) {
        *ret = cursor_uleb(code);
    } else if (opcode == OP_CONSTS) {
        *ret = (uint64_t)cursor_sleb(code);
    } else if (opcode == OP_ADDR) {
        *ret = cursor_u64(code) + machine->state->load_bias;
    } else {
        return false;
    }
    return true;
}

static uint64_t combine(struct machine *machine, uint8_t opcode, uint64_t left, uint64_t right)
{
    int64_t signed_left = (int64_t)left, signed_right = (int64_t)right;
    switch (opcode) {
    case OP_AND:
        return left & right;
    case OP_OR:
        return left | right;
    case OP_XOR:
        return left ^ right;
    case OP_PLUS:
        return left + right;
    case OP_MINUS:
        return left - right;
    case OP_MUL:
        return left * right;
    case OP_SHL:
        return right < 64 ? left << right : 0;
    case OP_SHR:
        return right < 64 ? left >> right : 0;
    case OP_SHRA:
        return (uint64_t)(signed_left >> MIN(right, 63));
    case OP_EQ:
        return left == right;
    case OP_NE:
        return left != right;
    case OP_GE:
        return signed_left >= signed_right;
    case OP_GT:
        return signed_left > signed_right;
    case OP_LE:
        return signed_left <= signed_right;
    case OP_LT:
        return signed_left < signed_right;
    default:
        if (opcode == OP_MOD && right)
            return left % right;
        if (opcode == OP_DIV && right) /* the processor traps on INT64_MIN / -1 */
            return signed_right == -1 ? -left : (uint64_t)(signed_left / signed_right);
        note(machine, TRUNCATION_BAD_UNWIND_INFO);
        return 0;
    }
}

static void operate(struct machine *machine, uint8_t opcode)
{
    uint64_t value;
    switch (opcode) {
    case OP_NOP:
        break;
    case OP_BREG0 ... OP_BREG31:
    case OP_REG0 ... OP_REG31: /* not for CFI, says DWARF, but libgcc takes it for the register's value */
        push_register(machine, opcode - (opcode >= OP_BREG0 ? OP_BREG0 : OP_REG0), opcode >= OP_BREG0);
        break;
    case OP_BREGX:
    case OP_REGX:
        push_register(machine, cursor_uleb(&machine->code), opcode == OP_BREGX);
        break;
    case OP_DEREF:
    case OP_DEREF_SIZE:
        dereference(machine, opcode == OP_DEREF ? sizeof(value) : cursor_u8(&machine->code));
        break;
    case OP_DUP:
    case OP_OVER:
    case OP_PICK:
        push(machine, peek(machine, opcode == OP_PICK ? cursor_u8(&machine->code) : opcode == OP_OVER));
        break;
    case OP_DROP:
        pop(machine);
        break;
    case OP_SWAP:
    case OP_ROT:
        rotate(machine, opcode == OP_SWAP ? 2 : 3);
        break;
    case OP_ABS:
    case OP_NEG:
        value = pop(machine);
        push(machine, opcode == OP_NEG || (int64_t)value < 0 ? -value : value);
        break;
    case OP_NOT:
        push(machine, ~pop(machine));
        break;
    case OP_PLUS_UCONST:
        push(machine, pop(machine) + cursor_uleb(&machine->code));
        break;
    case OP_SKIP:
    case OP_BRA:
        branch(machine, opcode == OP_SKIP || pop(machine));
        break;
    default:
        if (!read_constant(machine, opcode, &value)) {
            uint64_t right = pop(machine), left = pop(machine);
            value = combine(machine, opcode, left, right);
        }
        push(machine, value);
    }
}

enum truncation frame_evaluate(const struct frame_state *state, struct cursor operations, const uint64_t *cfa,
                               uint64_t *ret)
{
    struct machine machine = {.state = state, .whole = operations, .code = operations};
    if (cfa)
        push(&machine, *cfa);
    for (unsigned steps = 0; steps < MAX_STEPS && cursor_left(&machine.code) && !machine.failure; steps++)
        operate(&machine, cursor_u8(&machine.code));
    if (machine.code.failed || cursor_left(&machine.code))
        note(&machine, TRUNCATION_BAD_UNWIND_INFO);
    *ret = pop(&machine);
    return machine.failure;
}
