/* Zydis gives every operand, hidden ones too, with its size and whether it is written. */
#include <Zydis/Zydis.h>
#include <dlfcn.h>
#include <stdio.h>

#include "analysis/data_operation.h"

enum {
    RAX = 0,
    RSP = 7,
    CALL_CLOBBERED = 0x0f37, /* rax, rdx, rcx, rsi, rdi, and r8 to r11 */
};

struct decoder {
    void *library;
    ZydisDecoder zydis;
    __typeof__(ZydisDecoderDecodeFull) *decode;
    __typeof__(ZydisRegisterGetLargestEnclosing) *enclosing;
};

struct decoded {
    const struct decoder *decoder;
    struct data_operation *operation;
    ZydisDecodedInstruction instruction;
    ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static void close_decoder(void *opened)
{
    struct decoder *decoder = opened;
    if (decoder->library)
        dlclose(decoder->library);
    free(decoder);
}

static struct error *open_decoder(void **ret)
{
    unsigned major = ZYDIS_VERSION_MAJOR(ZYDIS_VERSION), minor = ZYDIS_VERSION_MINOR(ZYDIS_VERSION);
    char soname[32];
    snprintf(soname, sizeof(soname), "libZydis.so.%u.%u", major, minor);
    struct decoder *decoder = calloc(1, sizeof(*decoder));
    TRY_ALLOC(decoder);
    __typeof__(ZydisDecoderInit) *init;
    if (!(decoder->library = dlopen(soname, RTLD_LAZY | RTLD_LOCAL)) ||
        !(init = dlsym(decoder->library, "ZydisDecoderInit")) ||
        !(decoder->decode = dlsym(decoder->library, "ZydisDecoderDecodeFull")) ||
        !(decoder->enclosing = dlsym(decoder->library, "ZydisRegisterGetLargestEnclosing"))) {
        struct error *error = error_new("%s; install Zydis (on Debian, libzydis%u.%u)", dlerror(), major, minor);
        close_decoder(decoder);
        return error;
    }
    init(&decoder->zydis, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    *ret = decoder;
    return NULL;
}

static uint8_t number_of(const struct decoded *decoded, ZydisRegister part)
{
    static const uint8_t numbers[] = {0, 2, 1, 3, 7, 6, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15};
    size_t whole = (size_t)decoded->decoder->enclosing(ZYDIS_MACHINE_MODE_LONG_64, part) - ZYDIS_REGISTER_RAX;
    return whole < ARRAY_SIZE(numbers) ? numbers[whole] : DATA_NO_REGISTER;
}

/* A general register of 32 or 64 bits, or else none. */
static uint8_t register_of(const struct decoded *decoded, const ZydisDecodedOperand *operand)
{
    bool is_wide = operand->type == ZYDIS_OPERAND_TYPE_REGISTER && operand->size >= 32;
    return is_wide ? number_of(decoded, operand->reg.value) : DATA_NO_REGISTER;
}

static uint64_t from_next(const struct decoded *decoded, int64_t distance)
{
    return decoded->operation->elf_vaddr + decoded->instruction.length + (uint64_t)distance;
}

static struct data_sum address_of(const struct decoded *decoded, const ZydisDecodedOperandMem *memory)
{
    if (memory->base == ZYDIS_REGISTER_RIP)
        return data_sum_of(DATA_FILE_BASE, (int64_t)from_next(decoded, memory->disp.value));
    return (struct data_sum){number_of(decoded, memory->base), number_of(decoded, memory->index), memory->scale,
                             memory->disp.value};
}

static enum data_operand kind_of(const struct decoded *decoded, const ZydisDecodedOperand *operand)
{
    const ZydisDecodedInstruction *instruction = &decoded->instruction;
    ZydisMaskMode mask = instruction->avx.mask.mode;
    if (operand->mem.segment == ZYDIS_REGISTER_FS || operand->mem.segment == ZYDIS_REGISTER_GS)
        return OPERAND_THREAD_LOCAL;
    if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN)
        return operand->mem.segment == ZYDIS_REGISTER_SS ? OPERAND_PUSHED : OPERAND_SCATTERED;
    bool is_bit_string = (instruction->mnemonic == ZYDIS_MNEMONIC_BT || instruction->mnemonic == ZYDIS_MNEMONIC_BTC ||
                          instruction->mnemonic == ZYDIS_MNEMONIC_BTR || instruction->mnemonic == ZYDIS_MNEMONIC_BTS) &&
                         decoded->operands[1].type == ZYDIS_OPERAND_TYPE_REGISTER;
    bool is_plain = operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && operand->size >= 8 && !is_bit_string &&
                    instruction->address_width == 64 &&
                    (mask == ZYDIS_MASK_MODE_INVALID || mask == ZYDIS_MASK_MODE_DISABLED);
    return is_plain ? OPERAND_PLAIN : OPERAND_SCATTERED;
}

static void read_operands(const struct decoded *decoded)
{
    struct data_operation *operation = decoded->operation;
    ZydisInstructionCategory category = decoded->instruction.meta.category;
    bool is_hint =
        category == ZYDIS_CATEGORY_WIDENOP || category == ZYDIS_CATEGORY_NOP || category == ZYDIS_CATEGORY_PREFETCH;
    for (size_t i = 0; i < decoded->instruction.operand_count && !is_hint; i++) {
        const ZydisDecodedOperand *operand = &decoded->operands[i];
        bool writes = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
        if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER && writes)
            operation->clobbered |= (uint64_t)1 << number_of(decoded, operand->reg.value);
        if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand->imm.is_relative)
            operation->target_elf_vaddr = from_next(decoded, operand->imm.value.s);
        if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY || operand->mem.type == ZYDIS_MEMOP_TYPE_AGEN)
            continue;
        if (operation->operand == OPERAND_NONE) {
            operation->operand = kind_of(decoded, operand);
            operation->address = address_of(decoded, &operand->mem);
            operation->bytes = operand->size / 8;
        } else if (operation->operand == OPERAND_PLAIN) {
            continue; /* the stack, in a push of memory or a call through it */
        }
        operation->reads |= (operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ) != 0;
        operation->writes |= writes;
    }
}

static enum data_control control_of(const ZydisDecodedInstruction *instruction)
{
    switch (instruction->meta.category) {
    case ZYDIS_CATEGORY_CALL:
        return CONTROL_CALL;
    case ZYDIS_CATEGORY_COND_BR:
        return CONTROL_BRANCH;
    case ZYDIS_CATEGORY_UNCOND_BR:
        return CONTROL_JUMP;
    case ZYDIS_CATEGORY_RET:
        return CONTROL_END;
    default:
        if (instruction->mnemonic == ZYDIS_MNEMONIC_NOP || instruction->mnemonic == ZYDIS_MNEMONIC_INT3)
            return CONTROL_PADDING;
        return instruction->mnemonic == ZYDIS_MNEMONIC_UD2 ? CONTROL_END : CONTROL_NEXT;
    }
}

static void add_step(const struct decoded *decoded, enum data_step_kind kind, uint8_t target, struct data_sum sum)
{
    bool is_narrow = target != DATA_SCRATCH && target != RSP && decoded->instruction.operand_width < 64;
    data_operation_add(decoded->operation, kind, target, sum, is_narrow);
    decoded->operation->clobbered &= ~((uint64_t)1 << target);
}

/* The register that has the operand's value, after any step that is needed to put it there. */
static uint8_t fetch(const struct decoded *decoded, const ZydisDecodedOperand *operand)
{
    if (operand->type == ZYDIS_OPERAND_TYPE_IMMEDIATE)
        add_step(decoded, DATA_SET, DATA_SCRATCH, data_sum_of(DATA_NO_REGISTER, operand->imm.value.s));
    else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY && decoded->operation->operand == OPERAND_PLAIN &&
             operand->size == 64)
        add_step(decoded, DATA_LOAD, DATA_SCRATCH, decoded->operation->address);
    else if (register_of(decoded, operand) != DATA_NO_REGISTER)
        return register_of(decoded, operand);
    return DATA_SCRATCH; /* which is unknown until it is set */
}

static void add_arithmetic(const struct decoded *decoded, uint8_t target)
{
    const ZydisDecodedOperand *source = &decoded->operands[1];
    bool is_constant = source->type == ZYDIS_OPERAND_TYPE_IMMEDIATE;
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
    switch (mnemonic) {
    case ZYDIS_MNEMONIC_MOV:
    case ZYDIS_MNEMONIC_MOVSXD:
    case ZYDIS_MNEMONIC_CDQE:
        add_step(decoded, DATA_SET, target, data_sum_of(fetch(decoded, source), 0));
        break;
    case ZYDIS_MNEMONIC_LEA:
        add_step(decoded, DATA_SET, target, address_of(decoded, &source->mem));
        break;
    case ZYDIS_MNEMONIC_ADD:
    case ZYDIS_MNEMONIC_SUB:
        add_step(decoded, DATA_SET, target,
                 (struct data_sum){target, fetch(decoded, source), mnemonic == ZYDIS_MNEMONIC_ADD ? 1 : -1});
        break;
    case ZYDIS_MNEMONIC_INC:
    case ZYDIS_MNEMONIC_DEC:
        add_step(decoded, DATA_SET, target, data_sum_of(target, mnemonic == ZYDIS_MNEMONIC_INC ? 1 : -1));
        break;
    case ZYDIS_MNEMONIC_NEG:
        add_step(decoded, DATA_SET, target, (struct data_sum){DATA_NO_REGISTER, target, -1});
        break;
    case ZYDIS_MNEMONIC_SHL:
        if (is_constant && source->imm.value.u < 32)
            add_step(decoded, DATA_SET, target,
                     (struct data_sum){DATA_NO_REGISTER, target, (int64_t)1 << source->imm.value.u});
        break;
    case ZYDIS_MNEMONIC_IMUL:
        if (decoded->instruction.operand_count_visible == 3)
            add_step(decoded, DATA_SET, target,
                     (struct data_sum){DATA_NO_REGISTER, fetch(decoded, source), decoded->operands[2].imm.value.s});
        else if (decoded->instruction.operand_count_visible == 2)
            add_step(decoded, DATA_MULTIPLY, target, (struct data_sum){target, fetch(decoded, source)});
        break;
    case ZYDIS_MNEMONIC_AND:
        if (is_constant)
            add_step(decoded, DATA_MASK, target, data_sum_of(target, source->imm.value.s));
        break;
    case ZYDIS_MNEMONIC_XOR:
        if (register_of(decoded, source) == target)
            add_step(decoded, DATA_SET, target, data_sum_of(DATA_NO_REGISTER, 0));
        break;
    default:
        if (decoded->instruction.meta.category == ZYDIS_CATEGORY_CMOV)
            add_step(decoded, DATA_SELECT, target, (struct data_sum){target, fetch(decoded, source)});
    }
}

static void add_steps(const struct decoded *decoded)
{
    struct data_operation *operation = decoded->operation;
    ZydisMnemonic mnemonic = decoded->instruction.mnemonic;
    uint8_t first = register_of(decoded, &decoded->operands[0]), second = register_of(decoded, &decoded->operands[1]);
    if (operation->control == CONTROL_CALL) {
        operation->clobbered = 0;
    } else if ((mnemonic == ZYDIS_MNEMONIC_PUSH || mnemonic == ZYDIS_MNEMONIC_POP) && first != RSP) {
        add_step(decoded, DATA_SET, RSP, data_sum_of(RSP, mnemonic == ZYDIS_MNEMONIC_PUSH ? -8 : 8));
    } else if (mnemonic == ZYDIS_MNEMONIC_SYSCALL) {
        operation->clobbered |= 1 << RAX;
    } else if (first != DATA_NO_REGISTER) {
        add_arithmetic(decoded, first);
    } else if (mnemonic == ZYDIS_MNEMONIC_MOV && operation->operand == OPERAND_PLAIN && operation->bytes == 8 &&
               second != DATA_NO_REGISTER) {
        data_operation_add(operation, DATA_STORE, second, operation->address, false);
    }
}

static bool decode(const void *decoder, struct cursor code, struct data_operation *operation)
{
    struct decoded decoded = {decoder, operation};
    if (!ZYAN_SUCCESS(decoded.decoder->decode(&decoded.decoder->zydis, code.at, cursor_left(&code),
                                              &decoded.instruction, decoded.operands)))
        return false;
    operation->size = decoded.instruction.length;
    operation->control = control_of(&decoded.instruction);
    read_operands(&decoded);
    add_steps(&decoded);
    return true;
}

const struct data_machine x86_64_data_machine = {
    .stack_register = RSP,
    .result_register = RAX,
    .entry_stack_offset = -8,
    .pushes_arguments = true,
    .call_clobbered = CALL_CLOBBERED,
    .open = open_decoder,
    .close = close_decoder,
    .decode = decode,
};
