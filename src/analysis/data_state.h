/* What is known of the registers and the stack before an operation, and what the operation makes of it. Private. */
#pragma once

#include "analysis/data_code.h"
#include "analysis/data_value.h"

enum {
    DATA_MAX_SLOTS = 16
};

/* A word that was spilled. */
struct data_slot {
    uint32_t origin; /* with the offset, as in a VALUE_STACK */
    int64_t offset;
    struct data_value value;
};

struct data_state {
    struct data_value registers[DATA_REGISTER_COUNT];
    struct data_slot slots[DATA_MAX_SLOTS]; /* oldest first */
    size_t slot_count;
    bool is_pushing; /* Clang places variables by the stack pointer, and makes no allowance for pushed arguments */
};

/* What the result of a call has turned out to be. An allocator's is often used before a variable has it. */
struct data_lesson {
    struct data_value value; /* a VALUE_OBJECT, once there is one */
    bool is_contradicted;
};

struct data_context {
    struct data_binary *binary;
    const struct data_code *code;
    struct data_lesson *lessons; /* for each operation */
    bool has_lessons, uses_lessons;
};

/* Knows nothing. */
void data_state_init(struct data_state *state);

/* Makes `state` hold of `other` too. Returns whether that changed it. */
bool data_state_join(struct data_state *state, const struct data_state *other);

/* Joins only the pointers that have one type in both, so that one which a loop has moved on is seen to be in an array.
 */
void data_state_find_strides(struct data_state *state, const struct data_state *earlier);

/* Takes in what the variables say before operation `index`. */
void data_state_assume(struct data_state *state, struct data_context *context, uint32_t index);

void data_state_step(struct data_state *state, struct data_context *context, uint32_t index);

/* What the plain operand of operation `index` refers to. */
enum data_miss data_state_operand(const struct data_state *state, struct data_context *context, uint32_t index,
                                  struct data_reach *ret);
