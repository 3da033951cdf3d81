/* Linked with arm64's reader of signs, whatever the host. */
#include "../unit.h"
#include "record/code_signs.h"

#define SIGNS_OF(...) \
    code_signs_read(cursor_of((const uint32_t[]){__VA_ARGS__}, sizeof((const uint32_t[]){__VA_ARGS__})), NULL, 0)

TEST(constants_are_followed_to_a_swap)
{
    /* mov w2, #2; mov w1, w2; swpa w1, w0, [x19] */
    assert_int_equal(SIGNS_OF(0x52800042, 0x2a0203e1, 0xb8a18260), SIGN_ATOMIC | SIGN_SWAPS_TWO);
    /* mov w1, #2; ldr w1, [x0]; swpa w1, w0, [x19] */
    assert_int_equal(SIGNS_OF(0x52800041, 0xb9400001, 0xb8a18260), SIGN_ATOMIC);
    /* mov w1, #2; blr x8; swpa w1, w0, [x19] */
    assert_int_equal(SIGNS_OF(0x52800041, 0xd63f0100, 0xb8a18260), SIGN_ATOMIC);
    /* mov w1, #-1; ldaxr w0, [x19]; stxr w2, w1, [x19] */
    assert_int_equal(SIGNS_OF(0x12800001, 0x885ffe60, 0x88027e61), SIGN_ATOMIC | SIGN_SWAPS_MINUS_ONE);
}

TEST(the_own_id_is_read_through_the_thread_pointer)
{
    /* mrs x20, tpidr_el0; sub x20, x20, #0x740; ldr w0, [x20, #208] */
    assert_int_equal(SIGNS_OF(0xd53bd054, 0xd11d0294, 0xb940d280), SIGN_OWN_THREAD | SIGN_OWN_TID);
    assert_int_equal(SIGNS_OF(0xd11d0294, 0xb940d280), 0);
}

TEST(constants_are_known_in_each_encoding)
{
    /* mov x2, #0x7fffffff; mov w19, #35; mov w0, #2; stlr w0, [x20] */
    assert_int_equal(SIGNS_OF(0xb2407be2, 0x52800473, 0x52800040, 0x889ffe80),
                     SIGN_INT_MAX | SIGN_EDEADLK | SIGN_STORES_TWO);
    /* mov w1, #0x7fffffff; and w0, w0, #0x3fffffff; udiv w0, w1, w2 */
    assert_int_equal(SIGNS_OF(0x12b00001, 0x12007400, 0x1ac20820), SIGN_INT_MAX | SIGN_LOW_30_BITS | SIGN_DIVIDES);
}

RUN_TESTS(cmocka_unit_test(constants_are_followed_to_a_swap),
          cmocka_unit_test(the_own_id_is_read_through_the_thread_pointer),
          cmocka_unit_test(constants_are_known_in_each_encoding))
