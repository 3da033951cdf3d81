#include "analysis/disassembler.h"
#include "base/text.h"
#include "unit.h"

#define CODE(bytes) cursor_of((const uint8_t *)(bytes), sizeof(bytes) - 1)

static struct instruction decode(enum assembly_syntax syntax, struct cursor code)
{
    CLEANUP(disassembler_destroy_pointer) struct disassembler *disassembler = NULL;
    assert_ok(disassembler_create(ISA_X86_64, syntax, &disassembler));
    struct instruction instruction;
    assert_true(disassembler_decode(disassembler, code, 0x1000, &instruction));
    assert_int_equal(instruction.size, cursor_left(&code));
    return instruction;
}

TEST(both_syntaxes)
{
    assert_string_equal(decode(SYNTAX_INTEL, CODE("\x48\x89\xd8")).operands, "rax, rbx");
    assert_string_equal(decode(SYNTAX_ATT, CODE("\x48\x89\xd8")).operands, "%rbx, %rax");
    assert_string_equal(decode(SYNTAX_ATT, CODE("\x62\xf1\x7c\x48\x10\x00")).mnemonic, "vmovups");
}

TEST(targets)
{
    struct instruction loop = decode(SYNTAX_INTEL, CODE("\x75\xf0"));
    assert_true(loop.kind == INSTRUCTION_JUMP && loop.is_direct && loop.target_elf_vaddr == 0xff2);
    struct instruction call = decode(SYNTAX_INTEL, CODE("\xff\x15\x10\x00\x00\x00"));
    assert_true(call.kind == INSTRUCTION_CALL && !call.is_direct && call.target_elf_vaddr == 0x1016);
    /* The immediate comes after the displacement, and is no part of the address. */
    assert_int_equal(decode(SYNTAX_INTEL, CODE("\x83\x05\x10\x00\x00\x00\x07")).target_elf_vaddr, 0x1017);
    assert_int_equal(decode(SYNTAX_INTEL, CODE("\xff\xd0")).target_elf_vaddr, 0);
}

TEST(what_capstone_4_misreads_or_lacks)
{
    assert_non_null(strstr(decode(SYNTAX_INTEL, CODE("\x62\xe1\xf5\x20\xef\x4c\x17\xfe")).operands, "rdi+rdx"));
    assert_string_equal(decode(SYNTAX_INTEL, CODE("\x66\x0f\xae\xf1")).mnemonic, "tpause");
    assert_string_equal(decode(SYNTAX_INTEL, CODE("\xf3\x0f\xc7\xf8")).mnemonic, "rdpid");
    assert_string_equal(decode(SYNTAX_INTEL, CODE("\xf3\x48\x0f\x1e\xc8")).mnemonic, "rdsspq");
    assert_string_equal(decode(SYNTAX_INTEL, CODE("\xc5\xfb\x93\xc0")).mnemonic, "kmovd");
    assert_string_equal(decode(SYNTAX_INTEL, CODE("\xf3\x0f\x1e\xfa")).mnemonic, "endbr64");
}

TEST(an_unassigned_opcode_keeps_its_length)
{
    struct instruction instruction = decode(SYNTAX_INTEL, CODE("\x0f\x38\x7f\x40\x08"));
    assert_int_equal(instruction.kind, INSTRUCTION_UNKNOWN);
    assert_string_equal(instruction.mnemonic, "");
}

TEST(random_bytes_stay_in_bounds)
{
    CLEANUP(disassembler_destroy_pointer) struct disassembler *disassembler = NULL;
    assert_ok(disassembler_create(ISA_X86_64, SYNTAX_INTEL, &disassembler));
    uint64_t seed = 1, decoded = 0;
    for (int round = 0; round < 20000; round++) {
        size_t size = 1 + random_below(&seed, MAX_INSTRUCTION_BYTES);
        AUTO_FREE uint8_t *bytes = malloc(size);
        for (size_t i = 0; i < size; i++)
            bytes[i] = (uint8_t)random_next(&seed);
        struct instruction instruction;
        if (!disassembler_decode(disassembler, cursor_of(bytes, size), 0, &instruction))
            continue;
        decoded++;
        assert_in_range(instruction.size, 1, size);
        assert_int_equal(instruction.kind == INSTRUCTION_UNKNOWN, !*instruction.mnemonic);
    }
    assert_true(decoded > 10000);
}

static struct instruction decode_aarch64(const uint32_t *words, size_t index)
{
    CLEANUP(disassembler_destroy_pointer) struct disassembler *disassembler = NULL;
    assert_ok(disassembler_create(ISA_AARCH64, SYNTAX_ATT, &disassembler));
    struct instruction instruction;
    assert_true(disassembler_decode(disassembler, cursor_of(&words[index], 4), 0x1000 + 4 * index, &instruction));
    instruction_find_target(ISA_AARCH64, cursor_of(words, 4 * index + 4), 4 * index, 0x1000 + 4 * index, &instruction);
    return instruction;
}

TEST(arm64_words_and_branches)
{
    static const struct {
        uint32_t word;
        enum instruction_kind kind;
        const char *mnemonic, *operands;
        uint64_t target;
    } cases[] = {
        {0x97fffffe, INSTRUCTION_CALL, "bl", "#0xff8", 0xff8},
        {0xd63f0020, INSTRUCTION_CALL, "blr", "x1"},
        {0x54000041, INSTRUCTION_JUMP, "b.ne", "#0x1008", 0x1008},
        {0x3607ffe0, INSTRUCTION_JUMP, "tbz", "w0, #0, #0xffc", 0xffc},
        {0xd65f0bff, INSTRUCTION_RETURN, "retaa", ""},
        {0xd503233f, INSTRUCTION_OTHER, "paciasp", ""},
        {0xb8e00020, INSTRUCTION_OTHER, "ldaddal", "w0, w0, [x1]"},
        {0xc8e07c41, INSTRUCTION_OTHER, "casa", "x0, x1, [x2]"},
        {0x386083ff, INSTRUCTION_OTHER, "swplb", "w0, wzr, [sp]"},
        {0x2518e3e0, INSTRUCTION_UNKNOWN, "", ""}, /* SVE's ptrue */
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct instruction instruction = decode_aarch64(&cases[i].word, 0);
        if (cases[i].kind == INSTRUCTION_UNKNOWN && instruction.kind == INSTRUCTION_OTHER)
            continue; /* a later Capstone */
        assert_int_equal(instruction.kind, cases[i].kind);
        assert_string_equal(instruction.mnemonic, cases[i].mnemonic);
        assert_string_equal(instruction.operands, cases[i].operands);
        assert_int_equal(instruction.target_elf_vaddr, cases[i].target);
    }
}

TEST(an_arm64_address_takes_two_instructions)
{
    /* adrp x0, 0x3000; ldr x1, [x0, #16]; add x0, x0, #8; ldr x1, [x0, #16] */
    static const uint32_t words[] = {0xd0000000, 0xf9400801, 0x91002000, 0xf9400801};
    assert_int_equal(decode_aarch64(words, 1).target_elf_vaddr, 0x3010);
    assert_int_equal(decode_aarch64(words, 2).target_elf_vaddr, 0x3008);
    assert_int_equal(decode_aarch64(words, 3).target_elf_vaddr, 0);
}

RUN_TESTS(cmocka_unit_test(arm64_words_and_branches), cmocka_unit_test(an_arm64_address_takes_two_instructions),
          cmocka_unit_test(both_syntaxes), cmocka_unit_test(targets),
          cmocka_unit_test(what_capstone_4_misreads_or_lacks), cmocka_unit_test(an_unassigned_opcode_keeps_its_length),
          cmocka_unit_test(random_bytes_stay_in_bounds))
