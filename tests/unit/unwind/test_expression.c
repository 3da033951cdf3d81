#include "../unit.h"
#include "image.h"
#include "object/cfi_opcodes.h"
#include "unwind/frame_state.h"

#define LIT(value) (OP_LIT0 + (value))
#define MINUS_SEVEN OP_CONST1S, -7

static enum truncation evaluate(struct text operations, uint64_t *ret)
{
    static const uint64_t words[] = {0x1122334455667788, 99};
    static const struct stack_copy copy = {0x7000, (const uint8_t *)words, sizeof(words)};
    struct frame_state state = {
        .words = {[X86_RSP] = 0x7000, [X86_RBX] = 0x7008},
        .in_hand = 1 << X86_RSP,
        .on_stack = 1 << X86_RBX,
        .copies = &copy,
        .copy_count = 1,
        .load_bias = 0x100,
    };
    return frame_evaluate(&state, cursor_of(operations.bytes, operations.length), &(uint64_t){1000}, ret);
}

static void assert_value(struct text operations, int64_t expected)
{
    uint64_t value;
    assert_int_equal(evaluate(operations, &value), TRUNCATION_NONE);
    assert_int_equal(value, expected);
}

static void assert_failure(struct text operations, enum truncation expected)
{
    uint64_t value;
    assert_int_equal(evaluate(operations, &value), expected);
}

TEST(constants_registers_and_memory)
{
    assert_value(BYTES(OP_NOP), 1000);
    assert_value(BYTES(OP_LIT31), 31);
    assert_value(BYTES(OP_CONST1U, -1), 255);
    assert_value(BYTES(OP_CONST1S, -1), -1);
    assert_value(BYTES(OP_CONST2U, 0, -1), 0xff00);
    assert_value(BYTES(OP_CONST2S, 0, -1), -256);
    assert_value(BYTES(OP_CONST4U, -2, -1, -1, -1), 0xfffffffe);
    assert_value(BYTES(OP_CONST4S, -2, -1, -1, -1), -2);
    assert_value(BYTES(OP_CONST8U, 0, 0, 0, 0, 0, 0, 0, 1), INT64_C(1) << 56);
    assert_value(BYTES(OP_CONST8S, 0, 0, 0, 0, 0, 0, 0, 0x80), INT64_MIN);
    assert_value(BYTES(OP_CONSTU, 0x7f), 127);
    assert_value(BYTES(OP_CONSTS, 0x7f), -1);
    assert_value(BYTES(OP_ADDR, 1, 0, 0, 0, 0, 0, 0, 0), 0x101);
    assert_value(BYTES(OP_BREG0 + X86_RBX, 0x7f), 98);
    assert_value(BYTES(OP_BREGX, X86_RSP, 8), 0x7008);
    assert_value(BYTES(OP_REG0 + X86_RBX), 99);
    assert_value(BYTES(OP_REGX, X86_RSP, OP_DEREF), 0x1122334455667788);
    assert_value(BYTES(OP_BREG0 + X86_RSP, 1, OP_DEREF_SIZE, 2), 0x6677);
}

TEST(stack_and_branches)
{
    assert_value(BYTES(OP_DUP, OP_PLUS), 2000);
    assert_value(BYTES(LIT(1), OP_DROP), 1000);
    assert_value(BYTES(LIT(1), LIT(2), OP_OVER), 1);
    assert_value(BYTES(LIT(1), LIT(2), OP_PICK, 2), 1000);
    assert_value(BYTES(LIT(1), OP_SWAP, OP_MINUS), -999);
    assert_value(BYTES(LIT(1), LIT(2), OP_ROT), 1);
    assert_value(BYTES(LIT(1), LIT(2), OP_ROT, OP_DROP, OP_DROP), 2);
    assert_value(BYTES(OP_SKIP, 1, 0, LIT(5)), 1000);
    assert_value(BYTES(LIT(0), OP_BRA, 1, 0, LIT(5)), 5);
    assert_value(BYTES(LIT(9), LIT(1), OP_MINUS, OP_DUP, OP_BRA, -6, -1), 0);
}

TEST(arithmetic)
{
    static const struct {
        char opcode;
        int64_t result;
    } of_minus_seven_and_two[] = {
        {OP_AND, 0},   {OP_OR, -5},  {OP_XOR, -5}, {OP_PLUS, -5}, {OP_MINUS, -9},
        {OP_MUL, -14}, {OP_DIV, -3}, {OP_MOD, 1},  {OP_SHL, -28}, {OP_SHR, (INT64_C(1) << 62) - 2},
        {OP_SHRA, -2}, {OP_EQ, 0},   {OP_NE, 1},   {OP_LT, 1},    {OP_LE, 1},
        {OP_GT, 0},    {OP_GE, 0},
    };
    for (size_t i = 0; i < ARRAY_SIZE(of_minus_seven_and_two); i++)
        assert_value(BYTES(MINUS_SEVEN, LIT(2), of_minus_seven_and_two[i].opcode), of_minus_seven_and_two[i].result);
    assert_value(BYTES(OP_DUP, OP_XOR), 0);
    assert_value(BYTES(OP_DUP, OP_GE), 1);
    assert_value(BYTES(OP_DUP, OP_LT), 0);
    assert_value(BYTES(MINUS_SEVEN, OP_ABS), 7);
    assert_value(BYTES(OP_NEG), -1000);
    assert_value(BYTES(OP_NOT), -1001);
    assert_value(BYTES(OP_PLUS_UCONST, 0x80, 1), 1128);
    assert_value(BYTES(OP_CONST1U, 64, OP_SHL), 0);
    assert_value(BYTES(OP_CONST8S, 0, 0, 0, 0, 0, 0, 0, 0x80, OP_CONST1S, -1, OP_DIV), INT64_MIN);
}

TEST(failures_say_why)
{
    assert_failure(BYTES(OP_BREG0 + X86_RBP, 0), TRUNCATION_REGISTER_LOST);
    assert_failure(BYTES(OP_BREGX, 100, 0), TRUNCATION_REGISTER_LOST);
    assert_failure(BYTES(OP_BREG0 + X86_RSP, 9, OP_DEREF), TRUNCATION_COPY_LIMIT);
    assert_failure(BYTES(OP_DEREF), TRUNCATION_BAD_STACK);

    const struct text bad[] = {
        BYTES(OP_DROP),
        BYTES(OP_PLUS),
        BYTES(OP_ROT),
        BYTES(OP_PICK, 1),
        BYTES(LIT(0), OP_DIV),
        BYTES(LIT(0), OP_MOD),
        BYTES(OP_CONST2U, 1),
        BYTES(OP_DEREF_SIZE, 9),
        BYTES(OP_DUP, 0x9c),
        BYTES(OP_SKIP, 1, 0),
        BYTES(OP_SKIP, -4, -1),
        BYTES(OP_SKIP, -3, -1),
        BYTES(OP_DUP, OP_SKIP, -4, -1),
    };
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        assert_failure(bad[i], TRUNCATION_BAD_UNWIND_INFO);
}

RUN_TESTS(cmocka_unit_test(constants_registers_and_memory), cmocka_unit_test(stack_and_branches),
          cmocka_unit_test(arithmetic), cmocka_unit_test(failures_say_why))
