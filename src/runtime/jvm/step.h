/* One step from a frame of a JVM's generated code to its caller. */
#pragma once

#include "runtime/jvm/site.h"
#include "unwind/frame_state.h"

/* Its texts last until jvm_vm_forget(). */
struct jvm_frame {
    uint64_t frame;                 /* as in "abi/frame.h" */
    const struct jvm_site *site;    /* of compiled code */
    struct named_call call;         /* of an interpreted method */
    char stub[JVM_STUB_NAME_BYTES]; /* the name of any other code; empty if it is not known */
    bool lacks_method;              /* the interpreter ran one that can no longer be read */
};

/* Names the frame, as far as that is certain, and moves `state` to its caller unless it returns a reason. */
enum truncation jvm_step(struct jvm_vm *vm, struct frame_state *state, bool is_exact, struct jvm_frame *ret);
