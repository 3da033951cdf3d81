#include "analysis/stack_table.h"

#include "base/hash.h"

struct error *stack_table_init(struct stack_table *table)
{
    *table = (struct stack_table){0};
    TRY_ALLOC(VECTOR_PUSH(&table->stacks, (struct view_stack){0}));
    return NULL;
}

void stack_table_deinit(struct stack_table *table)
{
    vector_deinit(&table->stacks);
    index_deinit(&table->index);
}

struct error *stack_table_count_step(struct stack_table *table)
{
    if (++table->steps > VIEW_MAX_STEPS)
        return error_new("its stacks add up to more than the limit of %d frames; select a part of it", VIEW_MAX_STEPS);
    return NULL;
}

static bool is_call(const struct stack_table *table, uint32_t stack, uint32_t caller, uint32_t frame)
{
    return table->stacks.items[stack].caller == caller && table->stacks.items[stack].frame == frame;
}

static struct error *add_call(struct stack_table *table, uint32_t caller, uint32_t frame, uint32_t *ret)
{
    if (table->stacks.count >= VIEW_MAX_STACKS)
        return error_new("the call tree has more than the limit of %d nodes; select a part of it", VIEW_MAX_STACKS);
    *ret = (uint32_t)table->stacks.count;
    TRY_ALLOC(VECTOR_PUSH(&table->stacks, (struct view_stack){.caller = caller, .frame = frame}));
    return NULL;
}

struct error *stack_table_descend(struct stack_table *table, uint32_t frame, uint32_t *stack)
{
    TRY(stack_table_count_step(table));
    uint32_t caller = (*stack)++;

    /* As in a profile, a stack that directly follows its caller stays out of the index. */
    if (*stack == table->stacks.count)
        return add_call(table, caller, frame, stack);
    if (is_call(table, *stack, caller, frame))
        return NULL;

    uint64_t hash = hash_pair(caller, frame);
    for (struct index_probe probe = index_probe(&table->index, hash); index_next(&table->index, &probe, stack);) {
        if (is_call(table, *stack, caller, frame))
            return NULL;
    }
    TRY(add_call(table, caller, frame, stack));
    TRY_ALLOC(index_add(&table->index, hash, *stack));
    return NULL;
}
