#include "runtime/jvm/x86_64_ahead.h"

#include "runtime/jvm/site.h"
#include "unwind/x86_64_decode.h"

enum {
    /* How many instructions are followed. */
    INTERPRETER_LIMIT = 24,
    METHOD_QUIET_LIMIT = 48, /* in a row that leave the stack pointer alone: more than restore all vector registers */
    INSTRUCTION_LIMIT = 2048,

    BRANCH_SLOTS = 256,
    CALLEE_SAVED =
        1 << X86_RSP | 1 << X86_RBP | 1 << X86_RBX | 1 << X86_R12 | 1 << X86_R13 | 1 << X86_R14 | 1 << X86_R15,
};

struct jvm_value jvm_ahead_read(const struct jvm_ahead *ahead, uint64_t address)
{
    for (size_t i = 0; i < ahead->write_count; i++) {
        if (ahead->writes[i].address == address)
            return ahead->writes[i].value;
    }
    struct jvm_value value = {0};
    value.is_known = !frame_read(ahead->state, address, sizeof(value.word), &value.word);
    return value;
}

/* A write that finds no room is a spill: frames are built first. */
static void write_stack(struct jvm_ahead *ahead, struct jvm_value address, struct jvm_value value)
{
    size_t slot = 0;
    while (slot < ahead->write_count && ahead->writes[slot].address != address.word)
        slot++;
    if (!address.is_known || slot == JVM_AHEAD_WRITE_LIMIT)
        return;
    ahead->writes[slot].address = address.word;
    ahead->writes[slot].value = value;
    ahead->write_count = MAX(ahead->write_count, slot + 1);
}

static struct jvm_value load(const struct jvm_ahead *ahead, struct jvm_value address)
{
    return address.is_known ? jvm_ahead_read(ahead, address.word) : address;
}

static void pop(struct jvm_ahead *ahead, unsigned target)
{
    struct jvm_value value = load(ahead, ahead->registers[X86_RSP]);
    ahead->registers[X86_RSP].word += 8;
    ahead->registers[target] = value;
}

static void forget_registers(struct jvm_ahead *ahead, uint32_t which)
{
    for (which &= (1U << X86_REGISTER_COUNT) - 1; which; which &= which - 1)
        ahead->registers[__builtin_ctz(which)].is_known = false;
}

static void move_data(struct jvm_ahead *ahead, const struct x86_instruction *instruction, const uint8_t *code)
{
    struct jvm_value *registers = ahead->registers, address = registers[instruction->base];
    address.word += (uint64_t)instruction->offset;
    switch (instruction->effect) {
    case X86_PUSH:
        registers[X86_RSP].word -= 8;
        write_stack(ahead, registers[X86_RSP], registers[instruction->source]);
        break;
    case X86_LEAVE:
        registers[X86_RSP] = registers[X86_RBP];
        pop(ahead, X86_RBP);
        ahead->has_left_frame = true;
        break;
    case X86_POP:
        pop(ahead, instruction->target);
        break;
    case X86_ADDRESS:
        registers[instruction->target] = address;
        break;
    case X86_LOAD:
        registers[instruction->target] = load(ahead, address);
        break;
    case X86_STORE:
        if (instruction->base == X86_RSP)
            write_stack(ahead, address, registers[instruction->source]);
        break;
    case X86_CALL:
        forget_registers(ahead, ~(uint32_t)CALLEE_SAVED);
        break;
    default:
        if (instruction->length == 4 && memcmp(code, "\x48\x83\xe4", 3) == 0) /* and rsp, imm8 */
            registers[X86_RSP].word &= (uint64_t)(int8_t)code[3];
        else
            forget_registers(ahead, instruction->clobbered);
    }
    registers[X86_NO_REGISTER].is_known = false;
}

/* That of "jmp REGISTER". */
static unsigned jump_register(const struct x86_instruction *jump, const uint8_t *code)
{
    static const uint8_t low_registers[] = {X86_RAX, X86_RCX, X86_RDX, X86_RBX, X86_RSP, X86_RBP, X86_RSI, X86_RDI};
    uint8_t modrm = code[jump->length - 1];
    bool is_high = jump->length == 3 && code[0] == 0x41;
    if ((jump->length != 2 && !is_high) || modrm >> 3 != 0x1c)
        return X86_NO_REGISTER;
    return is_high ? X86_R8 + modrm % 8U : low_registers[modrm % 8];
}

struct path {
    const struct jvm_blob *blob;
    uint64_t pc;
    uint8_t visits[BRANCH_SLOTS];
};

static bool is_inside(const struct jvm_blob *blob, uint64_t address)
{
    return address >= blob->code_start && address < blob->code_end;
}

/* False where the path ends. */
static bool take_instruction(struct jvm_vm *vm, struct path *path, struct jvm_ahead *ahead)
{
    uint8_t bytes[X86_MAX_INSTRUCTION_BYTES];
    struct cursor code = jvm_read_fixed(&vm->reader, path->blob->serial, path->pc, bytes, sizeof(bytes));
    struct x86_instruction instruction;
    if (!x86_decode(code, path->pc, &instruction)) {
        ahead->end = cursor_left(&code) < sizeof(bytes) ? JVM_AHEAD_UNREADABLE : JVM_AHEAD_STAYS;
        return false;
    }
    path->pc += instruction.length;
    switch (instruction.effect) {
    case X86_RETURN:
        ahead->end = JVM_AHEAD_RETURNS;
        return false;
    case X86_TRAP:
        return false;
    case X86_JUMP:
        if (instruction.route != X86_DIRECT) {
            ahead->jump_register = jump_register(&instruction, bytes);
            ahead->end = JVM_AHEAD_COMPUTES;
            return false;
        }
        path->pc = instruction.destination;
        if (!is_inside(path->blob, path->pc))
            ahead->end = JVM_AHEAD_LEAVES;
        return ahead->end == JVM_AHEAD_STAYS;
    case X86_BRANCH: /* taken every second time, which gets out of loops */
        if (path->visits[path->pc % BRANCH_SLOTS]++ % 2 && is_inside(path->blob, instruction.destination))
            path->pc = instruction.destination;
        return true;
    default:
        move_data(ahead, &instruction, bytes);
        /* Such a call is made from the finished frame. It may never return, and then other code follows it. */
        return instruction.effect != X86_CALL || path->blob->kind != JVM_BLOB_METHOD ||
               !jvm_is_call_described(vm, path->blob, path->pc);
    }
}

/* A method's stack pointer rises above that of its finished frame only on the way out. */
static void follow_method(struct jvm_vm *vm, struct path *path, struct jvm_ahead *ahead)
{
    const struct jvm_value *sp = &ahead->registers[X86_RSP];
    for (size_t i = 0; i < METHOD_QUIET_LIMIT && path->pc < path->blob->body_start; i++) {
        if (!take_instruction(vm, path, ahead) && ahead->end != JVM_AHEAD_STAYS)
            return;
        if (path->pc >= path->blob->body_start) {
            ahead->body_sp = sp->is_known ? sp->word : 0;
            return;
        }
    }
    for (size_t i = 0, quiet = 0; i < INSTRUCTION_LIMIT && quiet < METHOD_QUIET_LIMIT; i++) {
        uint64_t before = sp->word;
        if (sp->is_known)
            ahead->body_sp = MAX(ahead->body_sp, sp->word);
        if (!take_instruction(vm, path, ahead))
            return;
        quiet = sp->word == before ? quiet + 1 : 0;
    }
}

void jvm_look_ahead(struct jvm_vm *vm, const struct jvm_blob *blob, const struct frame_state *state,
                    struct jvm_ahead *ret)
{
    *ret = (struct jvm_ahead){.end = JVM_AHEAD_STAYS, .jump_register = X86_NO_REGISTER, .state = state};
    for (unsigned number = 0; number < X86_NO_REGISTER; number++)
        ret->registers[number].is_known = !frame_register(state, number, &ret->registers[number].word);
    struct path path = {blob, state->words[REGISTER_PC]};
    if (blob->kind == JVM_BLOB_METHOD) {
        follow_method(vm, &path, ret);
        return;
    }
    size_t left = blob->kind == JVM_BLOB_INTERPRETER ? INTERPRETER_LIMIT : INSTRUCTION_LIMIT;
    while (left && take_instruction(vm, &path, ret))
        left--;
}

bool jvm_follows_call(struct jvm_vm *vm, const struct jvm_blob *blob, uint64_t address)
{
    uint8_t bytes[7];
    struct cursor code = jvm_read_fixed(&vm->reader, blob->serial, address - sizeof(bytes), bytes, sizeof(bytes));
    for (size_t length = 2; length <= sizeof(bytes) && cursor_left(&code) == sizeof(bytes); length++) {
        struct x86_instruction call;
        if (x86_decode(cursor_of(bytes + sizeof(bytes) - length, length), address - length, &call) &&
            call.effect == X86_CALL && call.length == length)
            return true;
    }
    return false;
}
