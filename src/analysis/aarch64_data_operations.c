/*
 * A64 by the groups of its encoding index. What is not modelled clobbers its destination, whose place is the same in
 * nearly every instruction.
 */
#include "analysis/data_operation.h"

#define NOP 0xd503201f

enum {
    FIRST_SAVED = 19,
    SP = 31,
    CALL_CLOBBERED = 0x4007ffff, /* x0 to x18, and the link register */
};

static uint32_t bits(uint32_t word, unsigned low, unsigned count)
{
    return word >> low & ((1U << count) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned low, unsigned count)
{
    int64_t sign = (int64_t)1 << (count - 1);
    return (bits(word, low, count) ^ sign) - sign;
}

/* For a field in which 31 is the zero register. */
static uint8_t plain_register(uint32_t word, unsigned low)
{
    return bits(word, low, 5) == SP ? DATA_NO_REGISTER : (uint8_t)bits(word, low, 5);
}

static void clobber(struct data_operation *operation, uint8_t number)
{
    operation->clobbered |= (uint64_t)1 << number;
}

static void compute(struct data_operation *operation, uint32_t word, enum data_step_kind kind, uint8_t target,
                    struct data_sum sum)
{
    if (target != DATA_NO_REGISTER)
        data_operation_add(operation, kind, target, sum, !bits(word, 31, 1));
}

/* Only the lowest bit of a mask matters. Its pattern is a run of ones, rotated to the right within an element. */
static int64_t lowest_mask_bit(uint32_t word)
{
    unsigned width = bits(word, 22, 1) ? 64 : 32, rotation = bits(word, 16, 6), last = bits(word, 10, 6);
    if (last >= width || rotation >= width || rotation <= last || width - rotation > 32)
        return 1;
    return (int64_t)1 << (width - rotation);
}

/* Shifts to the left, extensions of 32 bits, and both at once. */
static void decode_bit_field(struct data_operation *operation, uint32_t word)
{
    unsigned width = bits(word, 31, 1) ? 64 : 32, rotation = bits(word, 16, 6), last = bits(word, 10, 6);
    bool shifts = last < rotation && rotation < width && width - rotation < 32, extends = !rotation && last == 31;
    uint8_t target = plain_register(word, 0);
    if (bits(word, 29, 2) == 1 || !(shifts || extends) || target == DATA_NO_REGISTER) {
        clobber(operation, target);
        return;
    }
    struct data_sum sum = {DATA_NO_REGISTER, plain_register(word, 5), shifts ? (int64_t)1 << (width - rotation) : 1};
    data_operation_add(operation, DATA_SET, target, sum, true);
}

static void decode_immediate(struct data_operation *operation, uint32_t word)
{
    uint8_t target = plain_register(word, 0), target_or_sp = (uint8_t)bits(word, 0, 5);
    unsigned group = bits(word, 23, 3), opcode = bits(word, 29, 2);
    if (group <= 1 && target != DATA_NO_REGISTER) { /* adr, adrp */
        uint64_t distance = (uint64_t)(signed_bits(word, 5, 19) * 4 + opcode), here = operation->elf_vaddr;
        uint64_t address = bits(word, 31, 1) ? (here & ~(uint64_t)0xfff) + (distance << 12) : here + distance;
        data_operation_add(operation, DATA_SET, target, data_sum_of(DATA_FILE_BASE, (int64_t)address), false);
    } else if (group == 2) { /* add, sub */
        int64_t amount = (int64_t)bits(word, 10, 12) << (bits(word, 22, 1) ? 12 : 0);
        compute(operation, word, DATA_SET, opcode & 1 ? target : target_or_sp,
                data_sum_of((uint8_t)bits(word, 5, 5), opcode & 2 ? -amount : amount));
    } else if (group == 4 && (opcode == 0 || opcode == 3)) { /* and, ands */
        compute(operation, word, DATA_MASK, opcode ? target : target_or_sp,
                data_sum_of(plain_register(word, 5), lowest_mask_bit(word)));
    } else if (group == 5 && !(opcode & 1)) { /* movn, movz */
        uint64_t value = (uint64_t)bits(word, 5, 16) << 16 * bits(word, 21, 2);
        compute(operation, word, DATA_SET, target, data_sum_of(DATA_NO_REGISTER, (int64_t)(opcode ? value : ~value)));
    } else if (group == 6) {
        decode_bit_field(operation, word);
    } else {
        clobber(operation, group == 3 || group == 4 ? target_or_sp : target);
    }
}

static void decode_register(struct data_operation *operation, uint32_t word)
{
    uint8_t target = plain_register(word, 0), first = plain_register(word, 5), second = plain_register(word, 16);
    int64_t sign = bits(word, 30, 1) ? -1 : 1;
    if ((word & 0x7fe0ffe0) == 0x2a0003e0) { /* mov */
        compute(operation, word, DATA_SET, target, data_sum_of(second, 0));
    } else if ((word & 0x1fe08000) == 0x0b000000) { /* add, sub: shifted left by less than 32 */
        compute(operation, word, DATA_SET, target, (struct data_sum){first, second, sign * (1L << bits(word, 10, 5))});
    } else if ((word & 0x1fe00000) == 0x0b200000) { /* add, sub: extended */
        if (!bits(word, 14, 1))
            second = DATA_SCRATCH; /* a byte or two of it, which are unknown */
        compute(operation, word, DATA_SET, bits(word, 29, 1) ? target : (uint8_t)bits(word, 0, 5),
                (struct data_sum){(uint8_t)bits(word, 5, 5), second, sign * (1L << bits(word, 10, 3))});
    } else if ((word & 0x7fe00c00) == 0x1a800000) { /* csel */
        compute(operation, word, DATA_SELECT, target, (struct data_sum){first, second});
    } else if ((word & 0x7f400000) == 0x1b000000) { /* madd, msub, and their long forms */
        compute(operation, word, DATA_MULTIPLY, DATA_SCRATCH, (struct data_sum){first, second});
        compute(operation, word, DATA_SET, target,
                (struct data_sum){plain_register(word, 10), DATA_SCRATCH, bits(word, 15, 1) ? -1 : 1});
    } else if ((word & 0x1fe00000) != 0x1a400000) { /* ccmp has flags where others have a destination */
        clobber(operation, target);
    }
}

static void decode_branch(struct data_operation *operation, uint32_t word)
{
    int64_t distance = 0;
    if (bits(word, 26, 5) == 0x05) { /* b, bl */
        operation->control = bits(word, 31, 1) ? CONTROL_CALL : CONTROL_JUMP;
        distance = signed_bits(word, 0, 26);
    } else if (bits(word, 25, 6) == 0x1a || bits(word, 24, 8) == 0x54) { /* cbz, cbnz, b.cond */
        operation->control = CONTROL_BRANCH;
        distance = signed_bits(word, 5, 19);
    } else if (bits(word, 25, 6) == 0x1b) { /* tbz, tbnz */
        operation->control = CONTROL_BRANCH;
        distance = signed_bits(word, 5, 14);
    } else {
        unsigned opcode = bits(word, 21, 3);
        if (bits(word, 25, 7) == 0x6b)
            operation->control = opcode == 0 ? CONTROL_JUMP : opcode == 1 ? CONTROL_CALL : CONTROL_END;
        else if (bits(word, 24, 8) == 0xd4) /* svc, brk */
            operation->control = opcode == 0 ? CONTROL_CALL : CONTROL_END;
        else if (bits(word, 21, 11) == 0x6a9) /* mrs */
            clobber(operation, plain_register(word, 0));
        else if (bits(word, 5, 27) == 0x6a85ba1) /* dc zva */
            operation->operand = OPERAND_SCATTERED;
        else if (word == NOP)
            operation->control = CONTROL_PADDING;
        operation->writes = operation->operand != OPERAND_NONE;
        return;
    }
    operation->target_elf_vaddr = operation->elf_vaddr + (uint64_t)distance * 4;
}

static void set_access(struct data_operation *operation, struct data_sum address, unsigned bytes, bool loads)
{
    operation->operand = OPERAND_PLAIN;
    operation->address = address;
    operation->bytes = (uint16_t)bytes;
    operation->reads = loads;
    operation->writes = !loads;
}

static void transfer(struct data_operation *operation, uint8_t number, int64_t offset, unsigned bytes)
{
    struct data_sum address = operation->address;
    address.displacement += offset;
    if (number != DATA_NO_REGISTER && bytes == 8)
        data_operation_add(operation, operation->reads ? DATA_LOAD : DATA_STORE, number, address, false);
    else if (operation->reads)
        clobber(operation, number);
}

static void write_back(struct data_operation *operation, int64_t distance)
{
    uint8_t base = operation->address.base;
    if (base == SP)
        operation->operand = OPERAND_PUSHED;
    data_operation_add(operation, DATA_SET, base, data_sum_of(base, distance), false);
}

static void decode_pair(struct data_operation *operation, uint32_t word)
{
    bool is_vector = bits(word, 26, 1);
    unsigned opcode = bits(word, 30, 2), mode = bits(word, 23, 2), bytes = 4U << (is_vector ? opcode : opcode >> 1);
    uint8_t base = (uint8_t)bits(word, 5, 5), first = plain_register(word, 0), second = plain_register(word, 10);
    int64_t distance = signed_bits(word, 15, 7) * bytes;
    set_access(operation, data_sum_of(base, mode == 1 ? 0 : distance), 2 * bytes, bits(word, 22, 1));
    /* Prologues save registers before the stack pointer is where variables are reckoned from. */
    bool are_saved = is_vector
                         ? bytes == 8 && first >> 3 == 1 && second >> 3 == 1
                         : bytes == 8 && first >= FIRST_SAVED && first < SP && second >= FIRST_SAVED && second < SP;
    if (base == SP && are_saved)
        operation->operand = OPERAND_PUSHED;
    if (!is_vector) {
        /* A load into the base comes last. */
        bool swaps = first == base;
        transfer(operation, swaps ? second : first, swaps ? bytes : 0, bytes);
        transfer(operation, swaps ? first : second, swaps ? 0 : bytes, bytes);
    }
    if (mode & 1)
        write_back(operation, distance);
}

static void decode_single(struct data_operation *operation, uint32_t word)
{
    bool is_vector = bits(word, 26, 1), is_unsigned = bits(word, 24, 1), has_register = bits(word, 21, 1);
    unsigned opcode = bits(word, 22, 2), mode = bits(word, 10, 2);
    unsigned shift = is_vector && opcode >= 2 ? 4 : bits(word, 30, 2);
    uint8_t number = is_vector ? DATA_NO_REGISTER : plain_register(word, 0);
    struct data_sum address = data_sum_of((uint8_t)bits(word, 5, 5), 0);
    if (!is_unsigned && has_register && mode != 2) { /* atomics, and loads that authenticate their base */
        set_access(operation, address, 1U << shift, true);
        operation->writes = !mode && bits(word, 12, 4) != 0xc; /* ldapr */
        operation->operand = mode ? OPERAND_SCATTERED : OPERAND_PLAIN;
        clobber(operation, number);
        clobber(operation, mode ? address.base : DATA_NO_REGISTER);
        return;
    }
    if (!is_vector && shift == 3 && opcode >= 2) /* prfm */
        return;
    if (is_unsigned)
        address.displacement = (int64_t)bits(word, 10, 12) << shift;
    else if (has_register)
        address = (struct data_sum){address.base, plain_register(word, 16), bits(word, 12, 1) ? 1 << shift : 1};
    else if (mode != 1)
        address.displacement = signed_bits(word, 12, 9);
    set_access(operation, address, 1U << shift, is_vector ? opcode & 1 : opcode);
    transfer(operation, number, 0, operation->bytes);
    if (!is_unsigned && !has_register && mode & 1)
        write_back(operation, signed_bits(word, 12, 9));
}

/* Exclusive and ordered accesses, and compare-and-swap. */
static void decode_ordered(struct data_operation *operation, uint32_t word)
{
    bool is_exclusive = !bits(word, 23, 1), has_two = bits(word, 21, 1);
    set_access(operation, data_sum_of((uint8_t)bits(word, 5, 5), 0), 1U << bits(word, 30, 2), bits(word, 22, 1));
    if (is_exclusive && has_two) {
        operation->operand = OPERAND_SCATTERED;
        operation->clobbered = (1U << SP) - 1;
        return;
    }
    if (has_two)
        operation->reads = operation->writes = true;
    else
        transfer(operation, plain_register(word, 0), 0, operation->bytes);
    clobber(operation, plain_register(word, 16));
}

static void decode_memory(struct data_operation *operation, uint32_t word)
{
    bool is_vector = bits(word, 26, 1);
    unsigned group = bits(word, 28, 2);
    if (group == 3) {
        decode_single(operation, word);
    } else if (group == 2) {
        decode_pair(operation, word);
    } else if (group == 0 && !is_vector && !bits(word, 24, 1)) {
        decode_ordered(operation, word);
    } else { /* vectors of structures, literals, tags and blocks */
        operation->operand = OPERAND_SCATTERED;
        operation->reads = bits(word, 22, 1) || (group == 1 && !bits(word, 24, 1));
        operation->writes = !operation->reads;
        if (group == 0 ? bits(word, 23, 1) : bits(word, 24, 1))
            clobber(operation, (uint8_t)bits(word, 5, 5));
        if (group == 1) {
            clobber(operation, plain_register(word, 0));
            clobber(operation, bits(word, 24, 1) ? plain_register(word, 16) : DATA_NO_REGISTER);
        }
    }
}

/* Conversions to an integer, and moves out of a lane. */
static bool vector_sets_register(uint32_t word)
{
    bool converts = (word & 0x5f20fc00) == 0x1e200000 || (word & 0x5f200000) == 0x1e000000;
    unsigned opcode = bits(word, 16, 3);
    return converts ? opcode != 2 && opcode != 3 && opcode != 7 : (word & 0xbfe0ec00) == 0x0e002c00;
}

static bool decode(const void *decoder, struct cursor code, struct data_operation *operation)
{
    (void)decoder;
    uint32_t word = cursor_u32(&code), group = bits(word, 25, 4);
    operation->size = sizeof(word);
    if (group >> 1 == 4) {
        decode_immediate(operation, word);
    } else if (group >> 1 == 5) {
        decode_branch(operation, word);
    } else if ((group & 5) == 4) {
        decode_memory(operation, word);
    } else if ((group & 7) == 5) {
        decode_register(operation, word);
    } else if ((group & 7) != 7) { /* SVE and SME, whose loads and stores have the top bit */
        operation->operand = bits(word, 31, 1) ? OPERAND_SCATTERED : OPERAND_NONE;
        clobber(operation, (uint8_t)bits(word, 0, 5));
    } else if (vector_sets_register(word)) {
        clobber(operation, plain_register(word, 0));
    }
    return !code.failed;
}

const struct data_machine aarch64_data_machine = {
    .stack_register = SP, .call_clobbered = CALL_CLOBBERED, .decode = decode};
