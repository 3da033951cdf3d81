/* A tree of stacks under construction, in the form that a view has. Private to this folder. */
#pragma once

#include "analysis/view.h"

struct stack_table {
    VECTOR(struct view_stack) stacks;
    struct index index;
    uint64_t steps;
};

/* Starts with the empty stack. */
MUST_CHECK struct error *stack_table_init(struct stack_table *table);
void stack_table_deinit(struct stack_table *table);

/* A small file can describe very many long paths that lead to few stacks, so the work is bounded as well. */
MUST_CHECK struct error *stack_table_count_step(struct stack_table *table);

/* Replaces `*stack` by the stack in which it calls `frame`, adding that if it is new. */
MUST_CHECK struct error *stack_table_descend(struct stack_table *table, uint32_t frame, uint32_t *stack);

static inline void stack_table_charge(struct stack_table *table, uint32_t stack, uint64_t samples, double weight)
{
    table->stacks.items[stack].samples += samples;
    table->stacks.items[stack].weight += weight;
}
