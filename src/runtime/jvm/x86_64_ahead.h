/*
 * HotSpot states only the size of a finished frame. Where a frame may be half built, half taken down, or have registers
 * pushed below it, the instructions that come next say where the caller is. So they are followed on paper, along one
 * path, for what they do to the stack.
 */
#pragma once

#include "runtime/jvm/blob.h"
#include "unwind/frame_state.h"

/* push rbp; mov rbp, rsp */
#define JVM_LINK_CODE "\x55\x48\x8b\xec"

enum {
    JVM_LINK_BYTES = 4,
    JVM_AHEAD_WRITE_LIMIT = 48,
};

enum jvm_ahead_end {
    JVM_AHEAD_UNREADABLE,
    JVM_AHEAD_STAYS,    /* in the blob, as far as it was followed */
    JVM_AHEAD_RETURNS,  /* the stack pointer is as before the return */
    JVM_AHEAD_LEAVES,   /* by a jump to other code */
    JVM_AHEAD_COMPUTES, /* where to jump */
};

struct jvm_value {
    uint64_t word;
    bool is_known;
};

struct jvm_ahead {
    enum jvm_ahead_end end;
    unsigned jump_register; /* if that is in a register; otherwise one that is never known */
    uint64_t body_sp;       /* of a method that stays: the stack pointer of its finished frame, or 0 */
    bool has_left_frame;    /* it has run "leave" */
    struct jvm_value registers[REGISTER_COUNT];

    const struct frame_state *state;
    struct {
        uint64_t address;
        struct jvm_value value;
    } writes[JVM_AHEAD_WRITE_LIMIT];
    size_t write_count;
};

/* Follows the code from the state's program counter. `state` must outlive the result. */
void jvm_look_ahead(struct jvm_vm *vm, const struct jvm_blob *blob, const struct frame_state *state,
                    struct jvm_ahead *ret);

/* A word of the stack, as it would be by then. */
struct jvm_value jvm_ahead_read(const struct jvm_ahead *ahead, uint64_t address);

/* Whether the instruction that ends at `address` can be read as a call. */
bool jvm_follows_call(struct jvm_vm *vm, const struct jvm_blob *blob, uint64_t address);
