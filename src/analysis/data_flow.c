#include "analysis/data_flow.h"

#include "analysis/data_state.h"

enum {
    MAX_PASSES = 64, /* over one function, on average */
    JOIN_WORK = 4,
};

struct inflow {
    struct data_state state;
    bool is_reached, is_due;
};

struct solver {
    struct data_context context;
    struct inflow *inflows; /* for each block; then what holds at every indirect jump */
    uint64_t work_left;
};

static bool spend(struct solver *solver, uint64_t work)
{
    solver->work_left -= MIN(work, solver->work_left);
    return data_binary_spend(solver->context.binary, work) && solver->work_left;
}

static void merge(struct inflow *inflow, const struct data_state *state)
{
    if (inflow->is_reached)
        inflow->is_due |= data_state_join(&inflow->state, state);
    else
        *inflow = (struct inflow){*state, true, true};
}

static void set_frame(struct data_state *state, const struct data_block *block)
{
    if (block->frame_register != DATA_NO_REGISTER)
        state->registers[block->frame_register] =
            (struct data_value){VALUE_STACK, .offset = -(int64_t)block->frame_offset};
}

/* Variables apply before the join too, so that a way in that knows nothing does not undo what the others know. */
static void flow_into(struct solver *solver, uint32_t number, struct data_state state)
{
    if (number == DATA_NOWHERE)
        return;
    const struct data_block *block = &solver->context.code->blocks.items[number];
    set_frame(&state, block);
    if (solver->inflows[number].is_reached)
        data_state_find_strides(&state, &solver->inflows[number].state);
    data_state_assume(&state, &solver->context, block->first);
    merge(&solver->inflows[number], &state);
}

static struct data_site site_of(const struct data_state *state, struct data_context *context, uint32_t index)
{
    static const enum data_miss misses[] = {[OPERAND_NONE] = MISS_NO_OPERAND,
                                            [OPERAND_PUSHED] = MISS_STACK,
                                            [OPERAND_THREAD_LOCAL] = MISS_THREAD_LOCAL,
                                            [OPERAND_SCATTERED] = MISS_SCATTERED};
    struct data_site site = {.operation = &context->code->operations.items[index]};
    site.miss = site.operation->operand == OPERAND_PLAIN ? data_state_operand(state, context, index, &site.reach)
                                                         : misses[site.operation->operand];
    return site;
}

/* `sites` may be NULL. */
static struct data_state follow(struct solver *solver, size_t number, struct data_site *sites)
{
    const struct data_block *block = &solver->context.code->blocks.items[number];
    struct data_state state = solver->inflows[number].state;
    for (uint32_t i = block->first; i < block->end; i++) {
        data_state_assume(&state, &solver->context, i);
        if (sites)
            sites[i] = site_of(&state, &solver->context, i);
        data_state_step(&state, &solver->context, i);
    }
    return state;
}

/* One pass over the blocks that are due. Returns whether there were any. */
static bool advance(struct solver *solver)
{
    const struct data_code *code = solver->context.code;
    struct inflow *indirect = &solver->inflows[code->blocks.count];
    bool has_advanced = indirect->is_due;
    for (uint32_t i = 0; has_advanced && i < code->blocks.count; i++) {
        if (code->blocks.items[i].is_orphan && spend(solver, JOIN_WORK))
            flow_into(solver, i, indirect->state);
    }
    indirect->is_due = false;
    for (size_t i = 0; i < code->blocks.count; i++) {
        const struct data_block *block = &code->blocks.items[i];
        if (!solver->inflows[i].is_due || !spend(solver, block->end - block->first + JOIN_WORK))
            continue;
        solver->inflows[i].is_due = false;
        has_advanced = true;
        struct data_state state = follow(solver, i, NULL);
        const struct data_operation *last = &code->operations.items[block->end - 1];
        flow_into(solver, block->next, state);
        flow_into(solver, block->target, state);
        if (last->control == CONTROL_JUMP && !last->target_elf_vaddr)
            merge(indirect, &state);
    }
    return spend(solver, code->blocks.count / 16) && has_advanced;
}

static void settle(struct solver *solver)
{
    while (advance(solver))
        continue;
}

static bool solve(struct solver *solver)
{
    const struct data_code *code = solver->context.code;
    const struct data_machine *machine = solver->context.binary->machine;
    for (size_t i = 0; i <= code->blocks.count; i++)
        solver->inflows[i].is_reached = solver->inflows[i].is_due = false;
    solver->work_left = (code->operations.count + JOIN_WORK * code->blocks.count) * MAX_PASSES;
    struct data_state unknown;
    data_state_init(&unknown);
    struct data_state entry = unknown;
    entry.registers[machine->stack_register] = (struct data_value){VALUE_STACK, .offset = machine->entry_stack_offset};
    flow_into(solver, code->entry, entry);
    settle(solver);

    /* What is left is entered by an exception, or in some way that cannot be seen. */
    for (uint32_t i = 0; i < code->blocks.count; i++) {
        if (!solver->inflows[i].is_reached && code->blocks.items[i].is_orphan)
            flow_into(solver, i, unknown);
    }
    settle(solver);
    for (uint32_t i = 0; i < code->blocks.count; i++) {
        if (!solver->inflows[i].is_reached)
            flow_into(solver, i, unknown);
    }
    settle(solver);
    return spend(solver, 1);
}

static enum data_miss find_sites(struct data_flow *flow, struct data_binary *binary)
{
    const struct data_code *code = &flow->code;
    AUTO_FREE struct data_lesson *lessons = calloc(code->operations.count, sizeof(*lessons));
    AUTO_FREE struct inflow *inflows = calloc(code->blocks.count + 1, sizeof(*inflows));
    flow->sites = calloc(code->operations.count, sizeof(*flow->sites));
    struct solver solver = {{binary, code, lessons}, inflows};
    if (!lessons || !inflows || !flow->sites || !solve(&solver))
        return MISS_UNDECODED;
    solver.context.uses_lessons = true;
    if (solver.context.has_lessons && !solve(&solver))
        return MISS_UNDECODED;
    for (size_t i = 0; i < code->operations.count; i++)
        flow->sites[i] = (struct data_site){MISS_NO_OPERAND, .operation = &code->operations.items[i]};
    for (size_t i = 0; i < code->blocks.count; i++)
        follow(&solver, i, flow->sites);
    return binary->work_left ? MISS_NONE : MISS_UNDECODED;
}

struct data_site data_flow_site(struct data_flow *flow, struct data_binary *binary, uint64_t elf_vaddr)
{
    if (flow->miss == MISS_NO_DWARF || !spans_find(&flow->code.function.code, elf_vaddr)) {
        data_flow_deinit(flow);
        flow->miss = data_code_init(&flow->code, binary, elf_vaddr);
        if (!flow->miss)
            flow->miss = find_sites(flow, binary);
    }
    uint32_t index = flow->miss ? DATA_NOWHERE : data_code_find(&flow->code, elf_vaddr);
    return index == DATA_NOWHERE ? (struct data_site){flow->miss ? flow->miss : MISS_UNDECODED} : flow->sites[index];
}

void data_flow_deinit(struct data_flow *flow)
{
    data_code_deinit(&flow->code);
    free(flow->sites);
    *flow = (struct data_flow){0};
}

const struct data_machine *data_machine_of(const struct elf_file *file)
{
    uint16_t machine = elf_file_header(file)->e_machine;
    return machine == EM_X86_64 ? &x86_64_data_machine : machine == EM_AARCH64 ? &aarch64_data_machine : NULL;
}
