/* One pass in the order of the addresses, which follows small constants through registers and ignores jumps. */
#include <errno.h>

#include "record/code_signs.h"
#include "unwind/x86_64_decode.h"

enum {
    /* In struct pthread. */
    GLIBC_SELF_OFFSET = 0x10,
    GLIBC_TID_OFFSET = 0x2d0,
    GLIBC_PTHREAD_ALIGNMENT = 64,
    FRESH_INSTRUCTIONS = 4, /* a register that was set longer ago may have been changed in a way that is not followed */

    PREFIX_FS = 0x64,
    PREFIX_LOCK = 0xf0,
    OPCODE_XOR = 0x31,
    OPCODE_EXCHANGE = 0x87,
    OPCODE_STORE = 0x89,
    OPCODE_LOAD = 0x8b,
    OPCODE_SET_REGISTER = 0xb8, /* plus the register */
    OPCODE_SET_MEMORY = 0xc7,
    OPCODE_UNARY = 0xf7,
    UNARY_DIVIDE = 6,
};

/* The parts of an instruction whose opcode is one byte. Registers go by their numbers in the encoding. */
struct fields {
    uint8_t opcode;
    uint8_t reg, rm, opcode_reg;
    bool locked, thread_local, wide, in_memory;
    uint32_t last_word; /* the immediate value, or the displacement, of an instruction that ends with one */
};

struct known_register {
    uint32_t value;
    unsigned set_at; /* the number of the instruction; 0 if the value is unknown */
};

static struct fields read_fields(const uint8_t *bytes, size_t length)
{
    struct cursor code = cursor_of(bytes, length);
    struct fields fields = {0};
    uint8_t byte = cursor_u8(&code), rex = 0;
    for (; byte == PREFIX_FS || byte == PREFIX_LOCK; byte = cursor_u8(&code)) {
        fields.locked |= byte == PREFIX_LOCK;
        fields.thread_local |= byte == PREFIX_FS;
    }
    if ((byte & 0xf0) == 0x40) {
        rex = byte;
        byte = cursor_u8(&code);
    }
    uint8_t modrm = cursor_u8(&code);
    fields.opcode = byte;
    fields.wide = rex & 8;
    fields.in_memory = modrm >> 6 != 3;
    fields.reg = (uint8_t)((modrm >> 3 & 7) | (rex & 4) << 1);
    fields.rm = (uint8_t)((modrm & 7) | (rex & 1) << 3);
    fields.opcode_reg = (uint8_t)((byte & 7) | (rex & 1) << 3);
    if (length > sizeof(uint32_t))
        memcpy(&fields.last_word, bytes + length - sizeof(uint32_t), sizeof(uint32_t));
    return fields;
}

static bool sets_register(const struct fields *fields)
{
    return (fields->opcode & ~7) == OPCODE_SET_REGISTER && !fields->wide;
}

static unsigned constant_signs(const struct fields *fields)
{
    switch (fields->last_word) {
    case 2:
        return fields->opcode == OPCODE_SET_MEMORY && !fields->wide ? SIGN_STORES_TWO : 0;
    case EDEADLK:
        return sets_register(fields) ? SIGN_EDEADLK : 0;
    case GLIBC_TID_OFFSET:
        return fields->thread_local ? SIGN_OWN_TID : 0;
    case GLIBC_SELF_OFFSET:
        return fields->thread_local ? SIGN_OWN_THREAD : 0;
    case INT32_MAX:
        return SIGN_INT_MAX;
    case (1 << 30) - 1:
    case (1 << 30) - 2:
        return SIGN_LOW_30_BITS;
    default:
        return 0;
    }
}

static unsigned swap_signs(struct known_register swapped, unsigned now)
{
    if (!swapped.set_at || now - swapped.set_at > FRESH_INSTRUCTIONS)
        return 0;
    return swapped.value == 0            ? SIGN_SWAPS_ZERO
           : swapped.value == 2          ? SIGN_SWAPS_TWO
           : swapped.value == UINT32_MAX ? SIGN_SWAPS_MINUS_ONE
                                         : 0;
}

static void follow(struct known_register *registers, const struct fields *fields, unsigned now)
{
    if (sets_register(fields)) {
        registers[fields->opcode_reg] = (struct known_register){fields->last_word, now};
    } else if (fields->opcode == OPCODE_XOR && !fields->in_memory) {
        registers[fields->rm] = (struct known_register){0, fields->reg == fields->rm ? now : 0};
    } else if (fields->opcode == OPCODE_STORE && !fields->in_memory) {
        struct known_register source = registers[fields->reg];
        registers[fields->rm] = (struct known_register){source.value, source.set_at ? now : 0};
    } else if (fields->opcode == OPCODE_LOAD || fields->opcode == OPCODE_EXCHANGE) {
        registers[fields->reg].set_at = 0;
    }
}

unsigned code_signs_read(struct cursor code, const struct elf_file *file, uint64_t elf_vaddr)
{
    (void)file, (void)elf_vaddr; /* atomic operations are never calls here */
    struct known_register registers[16] = {0};
    struct x86_instruction instruction;
    unsigned signs = 0;
    for (unsigned now = 1; x86_decode(code, 0, &instruction); now++) {
        struct fields fields = read_fields(cursor_bytes(&code, instruction.length), instruction.length);
        if (instruction.effect >= X86_CALL)
            continue;
        bool swaps = fields.opcode == OPCODE_EXCHANGE && fields.in_memory;
        signs |= constant_signs(&fields) | (swaps || fields.locked ? SIGN_ATOMIC : 0);
        if (fields.opcode == OPCODE_UNARY && fields.reg == UNARY_DIVIDE)
            signs |= SIGN_DIVIDES;
        if (swaps && !fields.wide)
            signs |= swap_signs(registers[fields.reg], now);
        follow(registers, &fields, now);
    }
    return signs;
}

bool code_may_be_tid_field(uint64_t address)
{
    return address % GLIBC_PTHREAD_ALIGNMENT == GLIBC_TID_OFFSET % GLIBC_PTHREAD_ALIGNMENT;
}
