#include "small_walk.h"

#include "../unit.h"
#include "abi/step.h"
#include "unwind/frame_state.h"

struct step_memory {
    struct frame_state state;
};

ABI_INLINE bool step_read(struct step_memory *memory, uint64_t address, uint64_t *ret)
{
    return !frame_read(&memory->state, address, sizeof(*ret), ret);
}

struct rule small_rule_at(struct unwind_module *module, uint64_t elf_vaddr)
{
    struct rule_row rows[RULE_BLOCK_BYTES];
    size_t count = unwind_module_compile(module, elf_vaddr - elf_vaddr % RULE_BLOCK_BYTES, RULE_BLOCK_BYTES, rows);
    while (rows[count - 1].elf_vaddr > elf_vaddr)
        count--;
    return rows[count - 1].rule;
}

static struct rule find_rule(const struct walk_input *input, uint64_t frame)
{
    struct code code = input->find_code(input->context, frame_address(frame));
    if (code.kind == CODE_ELF)
        return small_rule_at(code.module, code.elf_vaddr);
    return (struct rule){.kind = code.kind == CODE_ANONYMOUS ? RULE_FRAME_POINTER : RULE_MISS};
}

static void assert_resumed_walk_agrees(struct walker *walker, struct walk_input input, struct step_state state,
                                       struct step_memory *memory, const uint64_t *frames, size_t count)
{
    input.at_return_address = !(state.frame & FRAME_EXACT);
    input.registers.known = step_hand_over(input.registers.isa, &state, memory, input.registers.values);

    uint64_t resumed[MAX_USER_FRAMES];
    struct walk_result result = unwind_walk(walker, &input, resumed, count);
    assert_true(result.count == count || result.truncation);
    assert_memory_equal(resumed, frames, result.count * sizeof(*frames));
}

bool assert_small_walk_agrees(struct walker *walker, const struct walk_input *input, const uint64_t *frames,
                              struct walk_result result)
{
    const uint64_t *registers = input->registers.values;
    struct step_memory memory = {{.copies = input->copies, .copy_count = input->copy_count}};
    struct step_state state = step_begin(input->registers.isa, registers, AARCH64_SIGNATURE_BITS);
    if (input->at_return_address)
        state.frame &= ~FRAME_EXACT;
    for (size_t i = 0; i < result.count; i++) {
        struct rule rule = find_rule(input, state.frame);
        assert_int_equal(state.frame | (rule.flags & RULE_TRAMPOLINE ? FRAME_EXACT : 0) |
                             (rule.kind == RULE_MISS ? frames[i] & FRAME_EXACT : 0),
                         frames[i]);
        if (rule.kind == RULE_END || rule.kind == RULE_HOPELESS) {
            assert_int_equal(i + 1, result.count);
            assert_int_equal(result.truncation, rule.kind == RULE_END ? TRUNCATION_NONE : TRUNCATION_NO_UNWIND_INFO);
            return rule.kind == RULE_END;
        }
        if (!step_on(input->registers.isa, &state, &rule, &memory, i ? NULL : registers)) {
            assert_resumed_walk_agrees(walker, *input, state, &memory, frames + i, result.count - i);
            return false;
        }
    }
    assert_int_not_equal(result.truncation, TRUNCATION_NONE);
    return false;
}
