/* The encodings are those of Intel's Software Developer's Manual, volume 2, chapter 2 and appendix A. */
#include "unwind/x86_64_decode.h"

/*
 * What follows each opcode:  .  nothing     m  ModRM               b  8 bits          w  16 bits    e  24 bits
 *                            d  32 bits     z  16 or 32 bits       v  16 to 64 bits   a  an address
 *                            B  ModRM, b    Z  ModRM, z            x  invalid, or a prefix
 *
 * What it writes:            r  ModRM.reg   m  ModRM.rm   x  both   o  the register in the opcode; capitals for bytes
 */
/* clang-format off */
static const char one_byte_operands[] =
    "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx" "mmmmbzxxmmmmbzxx"  /* 00 */
    "xxxxxxxxxxxxxxxx" "................" "xxxmxxxxzZbB...." "bbbbbbbbbbbbbbbb"  /* 40 */
    "BZxBmmmmmmmmmmmm" "..........x....." "aaaa....bz......" "bbbbbbbbvvvvvvvv"  /* 80 */
    "BBw.xxBZe.w..bx." "mmmmxxx.mmmmmmmm" "bbbbbbbbddxb...." "x.xx..mm......mm"; /* c0 */
static const char one_byte_writes[] =
    "MmRr....MmRr...." "MmRr....MmRr...." "MmRr....MmRr...." "MmRr............"  /* 00 */
    "................" "........oooooooo" "...r.....r.r...." "................"  /* 40 */
    "Mm.m..XxMmRrmr.m" "oooooooo........" "................" "OOOOOOOOoooooooo"  /* 80 */
    "Mm....Mm........" "MmMm............" "................" "......Mm......Mm"; /* c0 */
static const char two_byte_operands[] =
    "mmmmx.....x.xm.B" "mmmmmmmmmmmmmmmm" "mmmmxxxxmmmmmmmm" "......x.xxxxxxxx"  /* 00 */
    "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "BBBBmmm.mmmmmmmm"  /* 40 */
    "dddddddddddddddd" "mmmmmmmmmmmmmmmm" "...mBmmm...mBmmm" "mmmmmmmmmmBmmmmm"  /* 80 */
    "mmBmBBBm........" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm" "mmmmmmmmmmmmmmmm"; /* c0 */
static const char two_byte_writes[] =
    "m.rr............" "..............m." "............rr.." "................"  /* 00 */
    "rrrrrrrrrrrrrrrr" "r..............." "................" "..............m."  /* 40 */
    "................" "MMMMMMMMMMMMMMMM" "....mm.....mmmmr" "Mmrmrrrrr.mmrrrr"  /* 80 */
    "Xx...r.moooooooo" ".......r........" "................" "................"; /* c0 */
/* clang-format on */

static const uint8_t dwarf_numbers[16] = {X86_RAX, X86_RCX, X86_RDX, X86_RBX, X86_RSP, X86_RBP, X86_RSI, X86_RDI,
                                          X86_R8,  X86_R9,  X86_R10, X86_R11, X86_R12, X86_R13, X86_R14, X86_R15};

enum {
    REX_B = 1,
    REX_X = 2,
    REX_R = 4,
    REX_W = 8,
    REX_PRESENT = 0x40
};

enum opcode_map {
    MAP_ONE_BYTE,
    MAP_0F,
    MAP_0F38,
    MAP_0F3A
};

/* The fields of an instruction. Registers go by the processor's numbers, but for `base`. */
struct fields {
    uint8_t map, opcode, rex;
    uint8_t repeat; /* the prefix f2 or f3, or 0 */
    bool is_vector, has_short_operand, has_short_address, has_segment;
    uint8_t vector_register;

    uint8_t reg, rm;
    bool rm_is_register, is_pc_relative, is_table;
    uint8_t base; /* of a memory operand that is just a register and `displacement` */
    int32_t displacement;
    int64_t immediate;
};

static int64_t read_signed(struct cursor *code, size_t size)
{
    switch (size) {
    case 1:
        return (int8_t)cursor_u8(code);
    case 2:
        return (int16_t)cursor_u16(code);
    case 4:
        return (int32_t)cursor_u32(code);
    default:
        cursor_bytes(code, size);
        return 0;
    }
}

/* Returns the first byte that is no prefix. */
static uint8_t read_prefixes(struct cursor *code, struct fields *fields)
{
    for (;;) {
        uint8_t byte = cursor_u8(code);
        if ((byte & 0xf0) == REX_PRESENT) {
            fields->rex = byte;
            continue;
        }
        if (byte == 0x66)
            fields->has_short_operand = true;
        else if (byte == 0x67)
            fields->has_short_address = true;
        else if (byte == 0x64 || byte == 0x65)
            fields->has_segment = true;
        else if (byte == 0xf2 || byte == 0xf3)
            fields->repeat = byte;
        else if (byte != 0xf0 && (byte & 0xe7) != 0x26)
            return byte;
        fields->rex = 0; /* it counts only just before the opcode */
    }
}

/* VEX in two bytes (c5) or three (c4), or EVEX (62). They store register bits inverted. */
static void read_vector_prefix(struct cursor *code, uint8_t escape, struct fields *fields)
{
    static const uint8_t repeats[] = {0, 0, 0xf3, 0xf2};
    uint8_t first = cursor_u8(code), second = escape == 0xc5 ? first : cursor_u8(code);
    if (escape == 0x62)
        cursor_u8(code);
    fields->is_vector = true;
    fields->map = escape == 0xc5 ? MAP_0F : first & (escape == 0x62 ? 0x07 : 0x1f);
    fields->rex = REX_PRESENT | ((uint8_t)~first >> 5 & (escape == 0xc5 ? REX_R : REX_R | REX_X | REX_B));
    fields->vector_register = (uint8_t)~second >> 3 & 0x0f;
    fields->repeat = repeats[second & 3];
    if (fields->map == MAP_ONE_BYTE || fields->map > 6)
        cursor_fail(code);
}

static void read_opcode(struct cursor *code, struct fields *fields)
{
    uint8_t byte = read_prefixes(code, fields);
    if (byte == 0xc4 || byte == 0xc5 || byte == 0x62) {
        read_vector_prefix(code, byte, fields);
        byte = cursor_u8(code);
    } else if (byte == 0x0f) {
        byte = cursor_u8(code);
        fields->map = byte == 0x38 ? MAP_0F38 : byte == 0x3a ? MAP_0F3A : MAP_0F;
        if (fields->map != MAP_0F)
            byte = cursor_u8(code);
    }
    fields->opcode = byte;
}

static void read_modrm(struct cursor *code, struct fields *fields)
{
    uint8_t modrm = cursor_u8(code), mode = modrm >> 6, low = modrm & 7;
    bool has_index = false;
    fields->reg = (modrm >> 3 & 7) | (fields->rex & REX_R ? 8 : 0);
    fields->rm_is_register = mode == 3;
    fields->is_pc_relative = mode == 0 && low == 5;
    if (mode != 3 && low == 4) {
        uint8_t sib = cursor_u8(code);
        has_index = (sib >> 3 & 7) != 4 || fields->rex & REX_X;
        low = sib & 7;
    }
    fields->rm = low | (fields->rex & REX_B ? 8 : 0);

    bool lacks_base = mode == 0 && low == 5;
    fields->is_table = lacks_base && has_index;
    fields->displacement = (int32_t)read_signed(code, mode == 1 ? 1 : mode == 2 || lacks_base ? 4 : 0);
    if (mode != 3 && !lacks_base && !has_index && !fields->has_short_address && !fields->has_segment)
        fields->base = dwarf_numbers[fields->rm];
}

static void read_operands(struct cursor *code, struct fields *fields)
{
    char shape = fields->map == MAP_ONE_BYTE ? one_byte_operands[fields->opcode]
                 : fields->map == MAP_0F     ? two_byte_operands[fields->opcode]
                 : fields->map == MAP_0F3A   ? 'B'
                                             : 'm';
    if (shape == 'm' || shape == 'B' || shape == 'Z')
        read_modrm(code, fields);
    if (fields->map == MAP_ONE_BYTE) {
        if ((fields->opcode == 0xf6 || fields->opcode == 0xf7) && fields->reg % 8 < 2) /* test */
            shape = fields->opcode == 0xf6 ? 'b' : 'z';
        if (fields->opcode == 0x8f && fields->reg % 8) /* AMD's abandoned XOP */
            shape = 'x';
    }

    bool is_wide = fields->rex & REX_W;
    size_t operand_bytes = fields->has_short_operand && !is_wide ? 2 : 4;
    switch (shape) {
    case 'b':
    case 'B':
        fields->immediate = read_signed(code, 1);
        break;
    case 'z':
    case 'Z':
    case 'v':
        fields->immediate = read_signed(code, shape == 'v' && is_wide ? 8 : operand_bytes);
        break;
    case 'd':
        fields->immediate = read_signed(code, 4);
        break;
    case 'w':
    case 'e':
        cursor_bytes(code, shape == 'w' ? 2 : 3);
        break;
    case 'a':
        cursor_bytes(code, fields->has_short_address ? 4 : 8);
        break;
    case 'x':
        cursor_fail(code);
        break;
    default:
        break;
    }
}

/* As in the tables, and 'v' for the register in a vector prefix, 'w' for that and ModRM.reg. */
static char written_operands(const struct fields *fields)
{
    uint8_t opcode = fields->opcode, group = fields->reg % 8;
    if (fields->map == MAP_ONE_BYTE) {
        bool only_reads = ((opcode & 0xfc) == 0x80 && group == 7) || /* cmp */
                          ((opcode & 0xfe) == 0xf6 && group != 2 && group != 3) || (opcode >= 0xfe && group > 1);
        return only_reads ? '.' : one_byte_writes[opcode];
    }
    if (fields->map == MAP_0F38) { /* bit manipulation */
        if (fields->is_vector && (opcode == 0xf3 || opcode == 0xf6))
            return opcode == 0xf3 ? 'v' : 'w';
        return opcode >= 0xf0 ? 'r' : '.';
    }
    if (fields->map == MAP_0F3A) /* extractions, and rorx */
        return opcode >= 0x14 && opcode <= 0x17 ? 'm' : opcode == 0xf0 ? 'r' : '.';

    if ((opcode == 0x7e && fields->repeat == 0xf3) || (opcode == 0xba && group == 4)) /* movq between vectors; bt */
        return '.';
    if (fields->is_vector && (opcode == 0x93 || ((opcode & 0xfe) == 0x78 && fields->repeat))) /* kmov; conversions */
        return 'r';
    if (fields->is_vector && ((opcode & 0xf0) == 0x40 || (opcode & 0xf0) == 0x90)) /* mask registers */
        return '.';
    return two_byte_writes[opcode];
}

static uint8_t opcode_register(const struct fields *fields)
{
    return (fields->opcode & 7) | (fields->rex & REX_B ? 8 : 0);
}

static uint32_t clobbered_registers(const struct fields *fields)
{
    if (fields->map == MAP_0F && fields->opcode == 0xa2) /* cpuid */
        return 1U << X86_RBX;
    if (fields->map == MAP_ONE_BYTE && fields->opcode == 0xc8) /* enter */
        return 1U << X86_RSP | 1U << X86_RBP;
    if (fields->map == MAP_0F && !fields->is_vector && (fields->opcode & 0xf6) == 0xa0) /* push or pop of fs or gs */
        return 1U << X86_RSP;

    char written = written_operands(fields), kind = (char)(written | 0x20);
    /* Without REX, the byte registers 4 to 7 are the second bytes of registers 0 to 3. */
    unsigned mask = written != kind && !fields->rex ? 3 : 15;
    uint32_t clobbered = 0;
    if (kind == 'r' || kind == 'x' || kind == 'w')
        clobbered |= 1U << dwarf_numbers[fields->reg & mask];
    if ((kind == 'm' || kind == 'x') && fields->rm_is_register)
        clobbered |= 1U << dwarf_numbers[fields->rm & mask];
    if (kind == 'o')
        clobbered |= 1U << dwarf_numbers[opcode_register(fields) & mask];
    if (kind == 'v' || kind == 'w')
        clobbered |= 1U << dwarf_numbers[fields->vector_register];
    return clobbered;
}

/* The moves and additions of whole registers. */
static enum x86_effect classify_move(const struct fields *fields, struct x86_instruction *instruction)
{
    uint8_t reg = dwarf_numbers[fields->reg], rm = dwarf_numbers[fields->rm], opcode = fields->opcode;
    if (!(fields->rex & REX_W))
        return X86_OTHER;
    if (!fields->rm_is_register) {
        instruction->target = instruction->source = reg;
        instruction->base = fields->base;
        instruction->offset = fields->displacement;
        if (opcode == 0x8d && fields->is_pc_relative)
            return X86_CONSTANT;
        return opcode == 0x89 ? X86_STORE : opcode == 0x8b ? X86_LOAD : opcode == 0x8d ? X86_ADDRESS : X86_OTHER;
    }
    if (opcode == 0x01) {
        instruction->target = rm;
        instruction->source = reg;
        return X86_ADD;
    }
    if (opcode == 0x89 || opcode == 0x8b) {
        instruction->target = opcode == 0x89 ? rm : reg;
        instruction->base = opcode == 0x89 ? reg : rm;
        return X86_ADDRESS;
    }
    bool adds = fields->reg % 8 == 0, subtracts = fields->reg % 8 == 5;
    if (opcode == 0x8d || !(adds || subtracts) || fields->immediate == INT32_MIN)
        return X86_OTHER;
    instruction->target = instruction->base = rm;
    instruction->offset = (int32_t)(adds ? fields->immediate : -fields->immediate);
    return X86_ADDRESS;
}

static enum x86_effect classify_group_ff(const struct fields *fields, struct x86_instruction *instruction)
{
    static const uint8_t effects[] = {X86_OTHER, X86_OTHER, X86_CALL, X86_TRAP, X86_JUMP, X86_TRAP, X86_PUSH, X86_TRAP};
    instruction->route = fields->is_pc_relative ? X86_THROUGH_SLOT : X86_COMPUTED;
    if (!fields->is_pc_relative && !fields->is_table)
        instruction->destination = 0;
    if (effects[fields->reg % 8] == X86_PUSH && !fields->rm_is_register) {
        instruction->base = fields->base;
        instruction->offset = fields->displacement;
    }
    return effects[fields->reg % 8];
}

static enum x86_effect classify_one_byte(const struct fields *fields, struct x86_instruction *instruction)
{
    switch (fields->opcode) {
    case 0x50 ... 0x57:
        instruction->source = dwarf_numbers[opcode_register(fields)];
        return X86_PUSH;
    case 0x58 ... 0x5f:
        instruction->target = dwarf_numbers[opcode_register(fields)];
        return X86_POP;
    case 0x68:
    case 0x6a:
    case 0x9c:
        return X86_PUSH;
    case 0x8f:
    case 0x9d:
        instruction->target = fields->rm_is_register ? dwarf_numbers[fields->rm] : X86_NO_REGISTER;
        return X86_POP;
    case 0x01:
    case 0x81:
    case 0x83:
    case 0x89:
    case 0x8b:
    case 0x8d:
        return classify_move(fields, instruction);
    case 0x90:
        return fields->rex & REX_B || fields->repeat ? X86_OTHER : X86_PADDING;
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        return X86_BRANCH;
    case 0xe8:
        return X86_CALL;
    case 0xe9:
    case 0xeb:
        return X86_JUMP;
    case 0xc3:
        return X86_RETURN;
    case 0xc9:
        return X86_LEAVE;
    case 0xc2: /* returns that no 64-bit convention uses */
    case 0xca ... 0xcc:
    case 0xcf:
    case 0xf1:
    case 0xf4:
        return X86_TRAP;
    case 0xff:
        return classify_group_ff(fields, instruction);
    default:
        return X86_OTHER;
    }
}

static enum x86_effect classify(const struct fields *fields, struct x86_instruction *instruction)
{
    uint8_t opcode = fields->opcode;
    if (fields->map == MAP_ONE_BYTE)
        return classify_one_byte(fields, instruction);
    if (fields->map != MAP_0F || fields->is_vector)
        return X86_OTHER;
    if (opcode == 0x0b || opcode == 0xb9 || opcode == 0xff)
        return X86_TRAP;
    return (opcode & 0xf0) == 0x80 ? X86_BRANCH : opcode == 0x1f ? X86_PADDING : X86_OTHER;
}

bool x86_decode(struct cursor code, uint64_t elf_vaddr, struct x86_instruction *ret)
{
    struct fields fields = {.base = X86_NO_REGISTER};
    size_t available = MIN(cursor_left(&code), X86_MAX_INSTRUCTION_BYTES);
    code = cursor_split(&code, available);
    read_opcode(&code, &fields);
    read_operands(&code, &fields);
    if (code.failed)
        return false;

    *ret = (struct x86_instruction){.length = (uint8_t)(available - cursor_left(&code))};
    ret->target = ret->source = ret->base = X86_NO_REGISTER;
    ret->destination =
        (fields.is_table ? 0 : elf_vaddr + ret->length) + (uint64_t)(fields.immediate + fields.displacement);
    if (fields.is_pc_relative)
        ret->operand_elf_vaddr = elf_vaddr + ret->length + (uint64_t)(int64_t)fields.displacement;
    ret->effect = classify(&fields, ret);
    if (ret->effect == X86_OTHER || ret->effect == X86_CONSTANT || ret->effect == X86_ADD)
        ret->clobbered = clobbered_registers(&fields);
    return true;
}

struct cursor x86_code_at(const struct elf_file *file, uint64_t elf_vaddr)
{
    struct elf_section code;
    return elf_file_bytes_at(file, elf_vaddr, &code) ? cursor_of(code.bytes, code.size) : (struct cursor){0};
}

bool x86_call_before(const struct elf_file *file, uint64_t elf_vaddr, struct x86_instruction *ret)
{
    /* Most calls are direct. Prefixes do not change where a call ends, so no longer form need be tried. */
    static const uint8_t lengths[] = {5, 6, 2, 3, 4, 7};
    for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
        uint64_t start = elf_vaddr - lengths[i];
        if (x86_decode(x86_code_at(file, start), start, ret) && ret->effect == X86_CALL && ret->length == lengths[i] &&
            (ret->route != X86_DIRECT || elf_file_is_code(file, ret->destination)))
            return true;
    }
    return false;
}
