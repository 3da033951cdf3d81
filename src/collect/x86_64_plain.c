#include "collect/x86_64_plain.h"

enum {
    REX_BASE = 1,
    REX_REGISTER = 4,
    REX_WIDE = 8,
    EXTENSION_ADD = 0,
    EXTENSION_COMPARE = 7,
};

struct encoding {
    uint8_t rex, opcode;
    bool is_narrow;    /* it has the prefix for 16 bits */
    uint8_t extension; /* the middle of the ModRM byte, */
    uint8_t reg;       /* and the same read as a register */
    uint8_t rm;        /* PLAIN_NONE for memory */
    struct cursor rest;
};

static struct encoding read_encoding(struct cursor code)
{
    struct encoding read = {.opcode = cursor_u8(&code)};
    while (read.opcode == 0x66 || read.opcode == 0x64 || read.opcode == 0x2e) { /* and %fs: and %cs: */
        read.is_narrow |= read.opcode == 0x66;
        read.opcode = cursor_u8(&code);
    }
    if ((read.opcode & 0xf0) == 0x40) {
        read.rex = read.opcode;
        read.opcode = cursor_u8(&code);
    }
    uint8_t operands = cursor_u8(&code);
    read.extension = operands >> 3 & 7;
    read.reg = read.extension | (read.rex & REX_REGISTER ? 8 : 0);
    read.rm = operands >> 6 == 3 ? (operands & 7) | (read.rex & REX_BASE ? 8 : 0) : PLAIN_NONE;
    read.rest = code;
    return read;
}

static bool is_padding(struct cursor code, const struct encoding *read)
{
    struct cursor whole = code;
    if (cursor_u32(&whole) == 0xfa1e0ff3) /* endbr64 */
        return true;
    return (read->opcode == 0x90 && !read->rex) || (read->opcode == 0x0f && read->rest.at[-1] == 0x1f);
}

static void write_rm(const struct encoding *read, struct plain_instruction *ret)
{
    ret->target = read->rm;
    ret->stores = read->rm == PLAIN_NONE;
}

static void decode_with_constant(struct encoding *read, struct plain_instruction *ret)
{
    if (read->rm == PLAIN_RSP && read->extension == EXTENSION_ADD && read->rex & REX_WIDE)
        ret->popped_bytes = read->opcode == 0x83 ? (int8_t)cursor_u8(&read->rest) : (int32_t)cursor_u32(&read->rest);
    else if (read->extension != EXTENSION_COMPARE)
        write_rm(read, ret);
}

bool x86_decode_plain(struct cursor code, struct plain_instruction *ret)
{
    struct encoding read = read_encoding(code);
    *ret = (struct plain_instruction){.target = PLAIN_NONE, .source = PLAIN_NONE};
    if (is_padding(code, &read))
        return true;
    bool pops = (read.opcode & 0xf8) == 0x58, loads_constant = (read.opcode & 0xf8) == 0xb8;
    if (pops || loads_constant) {
        ret->target = (read.opcode & 7) | (read.rex & REX_BASE ? 8 : 0);
        ret->popped_bytes = pops ? sizeof(uint64_t) : 0;
        return !read.is_narrow;
    }
    switch (read.opcode) {
    case 0x39: /* cmp */
    case 0x3b:
    case 0x85: /* test */
        return true;
    case 0x80: /* of a byte */
        return read.extension == EXTENSION_COMPARE;
    case 0x81:
    case 0x83:
        decode_with_constant(&read, ret);
        return true;
    case 0x25: /* and */
        ret->target = PLAIN_RAX;
        return true;
    case 0x89: /* mov */
        ret->source = read.rex & REX_WIDE ? read.reg : PLAIN_NONE;
        write_rm(&read, ret);
        return true;
    case 0x01: /* add */
    case 0x29: /* sub */
    case 0x31: /* xor */
    case 0xc1: /* shifts */
        write_rm(&read, ret);
        return true;
    case 0xc7: /* mov of a constant */
        write_rm(&read, ret);
        return read.extension == 0;
    case 0x03: /* add */
    case 0x33: /* xor */
    case 0x8b: /* mov */
    case 0x8d: /* lea */
        ret->target = read.reg;
        return true;
    default:
        return false;
    }
}
