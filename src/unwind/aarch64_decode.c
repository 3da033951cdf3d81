/* The classes and their masks are those of the Arm Architecture Reference Manual, C4.1. */
#include "unwind/aarch64_decode.h"

#define MATCHES(word, mask, value) (((word) & (mask)) == (value))

/* Number 31 is the stack pointer in a few places, and the zero register in the rest. */
static uint8_t register_at(uint32_t word, unsigned lowest, bool may_be_sp)
{
    uint8_t number = aarch64_field(word, lowest, 5);
    return number == AARCH64_SP && !may_be_sp ? AARCH64_NO_REGISTER : number;
}

static void note_written(struct aarch64_instruction *instruction, uint8_t number)
{
    instruction->written |= (uint32_t)REGISTER_BIT(number);
}

static void decode_with_immediate(uint32_t word, struct aarch64_instruction *ret)
{
    bool adds = MATCHES(word, 0x3f000000, 0x11000000);
    bool is_logical = MATCHES(word, 0x1f800000, 0x12000000) && aarch64_field(word, 29, 2) != 3;
    ret->first = register_at(word, 0, adds || is_logical);
    note_written(ret, ret->first);
    uint64_t wide = (uint64_t)aarch64_field(word, 5, 16) << 16 * aarch64_field(word, 21, 2);
    if (MATCHES(word, 0xbf800000, 0x91000000)) {
        int32_t amount = (int32_t)(aarch64_field(word, 10, 12) << 12 * aarch64_field(word, 22, 1));
        ret->effect = AARCH64_ADDRESS;
        ret->base = register_at(word, 5, true);
        ret->offset = aarch64_field(word, 30, 1) ? -amount : amount;
    } else if (MATCHES(word, 0x7f800000, 0x52800000) && wide <= INT32_MAX) {
        ret->effect = AARCH64_CONSTANT;
        ret->offset = (int32_t)wide;
    } else if (MATCHES(word, 0x7fe00000, 0x72a00000) && wide <= INT32_MAX) {
        ret->effect = AARCH64_INSERT;
        ret->offset = (int32_t)wide;
    }
}

static void decode_with_registers(uint32_t word, struct aarch64_instruction *ret)
{
    if (MATCHES(word, 0x1fe00000, 0x1a400000)) /* a conditional comparison */
        return;
    ret->first = register_at(word, 0, MATCHES(word, 0x3fe00000, 0x0b200000));
    note_written(ret, ret->first);
    if (MATCHES(word, 0xffe0ffe0, 0xaa0003e0)) {
        ret->effect = AARCH64_ADDRESS;
        ret->base = register_at(word, 16, false);
    } else if (MATCHES(word, 0xbfe0fc00, 0x8b206000)) {
        ret->effect = AARCH64_ADD;
        ret->base = register_at(word, 5, true);
        ret->second = register_at(word, 16, false);
        ret->offset = aarch64_field(word, 30, 1) ? -1 : 1;
    }
}

/* `indexing` is 1 if the base moves after the access, and 3 if before. */
static void set_address(struct aarch64_instruction *ret, int64_t offset, uint32_t indexing)
{
    ret->offset = indexing == 1 ? 0 : (int32_t)offset;
    if (indexing & 1) {
        ret->advance = (int32_t)offset;
        note_written(ret, ret->base);
    }
}

static void decode_pair(uint32_t word, bool is_vector, struct aarch64_instruction *ret)
{
    uint32_t size = word >> 30;
    bool loads = aarch64_field(word, 22, 1);
    int64_t unit = is_vector ? 4 << size : size == 2 ? 8 : size == 1 && !loads ? 16 : 4;
    set_address(ret, aarch64_signed_field(word, 15, 7) * unit, aarch64_field(word, 23, 2));
    if (is_vector)
        return;
    ret->second = register_at(word, 10, false);
    if (size == 2)
        ret->effect = loads ? AARCH64_LOAD : AARCH64_STORE;
    if (loads) {
        note_written(ret, ret->first);
        note_written(ret, ret->second);
    }
}

static void decode_single(uint32_t word, bool is_vector, struct aarch64_instruction *ret)
{
    uint32_t size = word >> 30, operation = aarch64_field(word, 22, 2), form = aarch64_field(word, 10, 2);
    bool is_scaled = aarch64_field(word, 24, 1), has_offset = is_scaled || !aarch64_field(word, 21, 1);
    if (is_scaled)
        set_address(ret, aarch64_field(word, 10, 12) << size, 0);
    else if (has_offset)
        set_address(ret, aarch64_signed_field(word, 12, 9), form);
    else if (form == 3) /* ldraa */
        note_written(ret, ret->base);

    bool is_atomic = !has_offset && form != 2, prefetches = size == 3 && operation == 2;
    if (!is_vector && (is_atomic || (operation && !prefetches)))
        note_written(ret, ret->first);
    if (!is_vector && has_offset && size == 3 && operation <= 1)
        ret->effect = operation ? AARCH64_LOAD : AARCH64_STORE;
}

static void decode_access(uint32_t word, struct aarch64_instruction *ret)
{
    bool is_vector = aarch64_field(word, 26, 1);
    ret->first = register_at(word, 0, false);
    ret->base = register_at(word, 5, true);
    if (MATCHES(word, 0x3a000000, 0x28000000)) {
        decode_pair(word, is_vector, ret);
    } else if (MATCHES(word, 0x3a000000, 0x38000000)) {
        decode_single(word, is_vector, ret);
    } else if (MATCHES(word, 0xbe800000, 0x0c800000) || MATCHES(word, 0xff200400, 0xd9200400)) {
        note_written(ret, ret->base);                   /* a list of vectors, or a memory tag */
    } else if (MATCHES(word, 0x3f000000, 0x08000000)) { /* exclusive or ordered */
        note_written(ret, register_at(word, 16, false));
        note_written(ret, register_at(word, 10, false));
        if (aarch64_field(word, 22, 1))
            note_written(ret, ret->first);
    } else if (!is_vector) {
        note_written(ret, ret->first);
    }
}

static bool gives_integer(uint32_t word)
{
    uint32_t conversion = aarch64_field(word, 16, 3);
    bool converts = MATCHES(word, 0x5f20fc00, 0x1e200000) || MATCHES(word, 0x5f200000, 0x1e000000);
    return (converts && conversion != 2 && conversion != 3 && conversion != 7) ||
           MATCHES(word, 0xbfe0ec00, 0x0e002c00) || /* umov, smov */
           MATCHES(word, 0xff20e000, 0x0420e000) || /* SVE's counts of elements */
           MATCHES(word, 0xfff00000, 0xd5300000);   /* mrs */
}

struct aarch64_instruction aarch64_decode(uint32_t word)
{
    struct aarch64_instruction instruction = {aarch64_branch_of(word), AARCH64_OTHER, AARCH64_NO_REGISTER,
                                              AARCH64_NO_REGISTER, AARCH64_NO_REGISTER};
    if (MATCHES(word, 0x1c000000, 0x10000000))
        decode_with_immediate(word, &instruction);
    else if (MATCHES(word, 0x0e000000, 0x0a000000))
        decode_with_registers(word, &instruction);
    else if (MATCHES(word, 0x0a000000, 0x08000000))
        decode_access(word, &instruction);
    else if (MATCHES(word, 0xff20f800, 0x04205000)) /* addvl, addpl, rdvl */
        note_written(&instruction, register_at(word, 0, true));
    else if (gives_integer(word))
        note_written(&instruction, register_at(word, 0, false));
    else if (word == AARCH64_SVC)
        note_written(&instruction, AARCH64_X0);
    return instruction;
}
