/*
 * Compiled methods and most runtime stubs have frames of a stated size, in which rbp is saved but not set. The
 * interpreter and the other stubs link their frames by rbp. Since compiled code leaves rbp pointing at some older
 * frame, it is followed only in code that is known to have set it. Each step must lead to a place that makes a call.
 */
#include "runtime/jvm/method.h"
#include "runtime/jvm/routine.h"
#include "runtime/jvm/step.h"
#include "runtime/jvm/x86_64_ahead.h"

/* From an interpreter frame's rbp. */
enum {
    SENDER_SP_AT = -8, /* the caller's stack pointer, before arguments and locals were pushed */
    METHOD_AT = -24,
    BYTECODE_AT = -64,
};

/* The interpreter's own registers. */
enum {
    REGISTER_METHOD = X86_RBX,    /* on entry */
    REGISTER_SENDER_SP = X86_R13, /* on entry */
    REGISTER_BYTECODE = X86_R13,  /* later */
    REGISTER_HANDLER = X86_RBX,   /* of an exception, in the caller */
    REGISTER_THROWER = X86_RDX,   /* the address that an exception comes from, in compiled code too */
};

struct step {
    struct jvm_vm *vm;
    struct frame_state *state;
    const struct jvm_blob *blob;
    bool is_exact;
    uint64_t pc, sp;
    enum truncation failure; /* the most telling so far */
};

struct caller {
    uint64_t pc, sp;
    struct jvm_value fp;
};

static struct jvm_value read_stack(struct step *step, uint64_t address)
{
    struct jvm_value value = {0};
    enum truncation failure = frame_read(step->state, address, sizeof(value.word), &value.word);
    if (failure && failure != TRUNCATION_BAD_STACK && address >= step->sp)
        step->failure = failure;
    value.is_known = !failure;
    return value;
}

/* 0 if it is not known. */
static uint64_t read_register(const struct step *step, unsigned number)
{
    uint64_t word;
    return frame_register(step->state, number, &word) ? 0 : word;
}

/* A step out of generated code keeps no register but rbp. */
static bool has_called_c(const struct step *step)
{
    return (step->state->in_hand | step->state->on_stack) >> REGISTER_EXTRA & 1;
}

static bool is_deopt_handler(const struct jvm_blob *blob, uint64_t pc)
{
    return pc == blob->deopt_handlers[0] || pc == blob->deopt_handlers[1];
}

static bool is_return_address(struct step *step, uint64_t pc)
{
    struct jvm_vm *vm = step->vm;
    const struct jvm_blob *blob = jvm_find_blob(vm, pc - 1);
    if (!blob)
        return false;
    /* The interpreter pushes the address that it wants to go on at, and jumps. */
    if (pc == vm->call_stub_return || blob->kind == JVM_BLOB_INTERPRETER || is_deopt_handler(blob, pc))
        return true;
    const struct jvm_site *site = blob->kind == JVM_BLOB_METHOD ? jvm_find_site(vm, blob, pc) : NULL;
    if ((site && site->is_described) || jvm_follows_call(vm, blob, pc))
        return true;
    if (vm->exports.return_barrier && pc == jvm_read_word(&vm->reader, vm->exports.return_barrier))
        step->failure = TRUNCATION_VIRTUAL_THREAD;
    return false;
}

static bool move_to(struct step *step, struct caller caller)
{
    struct frame_state *state = step->state;
    state->words[REGISTER_PC] = caller.pc;
    state->words[REGISTER_SP] = caller.sp;
    state->words[REGISTER_FP] = caller.fp.word;
    state->in_hand =
        REGISTER_BIT(REGISTER_PC) | REGISTER_BIT(REGISTER_SP) | (uint64_t)caller.fp.is_known << REGISTER_FP;
    state->on_stack = 0;
    return true;
}

/* An adapter or an entry may hold the return address in a register, so the stack need not have shrunk. */
static bool try_caller(struct step *step, struct caller caller)
{
    bool is_outwards = caller.sp > step->sp || (step->is_exact && caller.sp);
    return is_outwards && is_return_address(step, caller.pc) && move_to(step, caller);
}

/* The caller of a frame that ends at `end`, with the return address and rbp. */
static struct caller caller_above(struct step *step, uint64_t end)
{
    return (struct caller){read_stack(step, end - 8).word, end, read_stack(step, end - 16)};
}

static bool try_frame_size(struct step *step)
{
    return step->blob->frame_bytes && try_caller(step, caller_above(step, step->sp + step->blob->frame_bytes));
}

static bool find_linked_caller(struct step *step, struct caller *ret)
{
    uint64_t fp = read_register(step, REGISTER_FP);
    if (fp < step->sp)
        return false;
    *ret = caller_above(step, fp + 16);
    return ret->pc;
}

/* The JVM's own functions, and C functions through upcalls, call stubs too. The walker checks those callers. */
static bool try_any_caller(struct step *step, struct caller caller)
{
    if (jvm_heap_of(step->vm, caller.pc))
        return try_caller(step, caller);
    return caller.pc && caller.sp > step->sp && move_to(step, caller);
}

/* The caller of code that has taken its frame down, or never made one. */
static struct caller caller_ahead(const struct jvm_ahead *ahead)
{
    struct jvm_value sp = ahead->registers[REGISTER_SP];
    if (!sp.is_known)
        return (struct caller){0};
    return (struct caller){jvm_ahead_read(ahead, sp.word).word, sp.word + 8, ahead->registers[REGISTER_FP]};
}

static bool leave_unsettled_method(struct step *step)
{
    const struct jvm_blob *blob = step->blob;
    struct jvm_ahead ahead;
    jvm_look_ahead(step->vm, blob, step->state, &ahead);
    if (ahead.end == JVM_AHEAD_UNREADABLE)
        return false;
    /* Within a frame, a computed jump is a switch. The intrinsics that link method handles have no frame. */
    if (ahead.end == JVM_AHEAD_RETURNS || ahead.end == JVM_AHEAD_LEAVES || !blob->frame_bytes)
        return try_caller(step, caller_ahead(&ahead)) || try_frame_size(step);
    uint64_t end = ahead.body_sp + blob->frame_bytes;
    struct caller caller = {jvm_ahead_read(&ahead, end - 8).word, end, jvm_ahead_read(&ahead, end - 16)};
    if (ahead.body_sp && !caller.pc)
        read_stack(step, end - 8); /* for the reason */
    return ahead.body_sp && try_caller(step, caller);
}

static bool step_from_method(struct step *step, struct jvm_frame *frame)
{
    const struct jvm_blob *blob = step->blob;
    uint64_t place = frame->frame;
    bool is_discarded = is_deopt_handler(blob, step->pc);
    if (is_discarded) {
        place = read_stack(step, step->sp + blob->original_pc_offset).word;
        if (place <= blob->code_start || place > blob->code_end)
            return false;
    }
    /* Code can no longer be checked once the JVM is gone, so it is not trusted where classes came and went. */
    if (step->vm->reader.is_gone && !jvm_find_method(step->vm, blob->method))
        return false;
    const struct jvm_site *site = jvm_find_site(step->vm, blob, place);
    if (!site || (step->vm->reader.sample_ns < blob->doubtful_until_ns && !site->is_described))
        return false;
    frame->site = site;
    /* Registers may be pushed around a call to C, which can seem described where all code is. */
    if (is_discarded || (site->is_described && !has_called_c(step)))
        return try_frame_size(step);

    if (!leave_unsettled_method(step))
        return false;

    /* A call to interpreted code goes through a stub at the method's end, whose caller is the method itself. */
    if (blob->frame_bytes && step->pc >= blob->stubs_start && step->state->words[REGISTER_SP] == step->sp + 8)
        *frame = (struct jvm_frame){frame->frame, .stub = "nmethod stub"};
    return true;
}

static bool name_interpreted(struct step *step, uint64_t address, uint64_t bytecode, struct jvm_frame *frame)
{
    const struct jvm_method *method = jvm_find_method(step->vm, address);
    if (!method)
        return frame->lacks_method = step->vm->reader.is_gone;

    /* A native method has no bytecodes. Those of another show whether this is really its frame. */
    uint64_t index = bytecode ? bytecode - method->bytecode_start : 0;
    if (method->bytecode_size && index >= method->bytecode_size)
        return false;
    /* The frame's copy is brought up to date only for calls. */
    if (step->is_exact && bytecode)
        index = read_register(step, REGISTER_BYTECODE) - method->bytecode_start;
    uint32_t line = index < method->bytecode_size ? jvm_method_line(step->vm, method, (uint32_t)index) : 0;
    frame->call = (struct named_call){method->name, method->file, line};
    return true;
}

/* Before an entry links its frame, it moves the return address through rax to make room for the locals. */
static bool leave_entry(struct step *step, const struct jvm_routine *entry, struct jvm_frame *frame)
{
    struct caller caller = {.sp = read_register(step, REGISTER_SENDER_SP)};
    caller.fp.is_known = !frame_register(step->state, REGISTER_FP, &caller.fp.word);
    if (entry->link_address && step->is_exact)
        name_interpreted(step, read_register(step, REGISTER_METHOD), 0, frame);
    uint64_t candidates[] = {read_stack(step, step->sp).word, read_register(step, X86_RAX),
                             read_stack(step, step->sp + 8).word};
    for (size_t i = 0; step->is_exact && i < ARRAY_SIZE(candidates); i++) {
        caller.pc = candidates[i];
        if (try_caller(step, caller))
            return true;
    }
    /* The entries of intrinsics make no frame, and call stubs. */
    struct jvm_ahead ahead;
    jvm_look_ahead(step->vm, step->blob, step->state, &ahead);
    caller.pc = ahead.registers[ahead.jump_register].word;
    return !entry->link_address && ahead.registers[ahead.jump_register].is_known && try_caller(step, caller);
}

/* Once it has left a frame, the interpreter jumps to the return address, or to the handler for an exception there. */
static bool try_end_of_frame(struct step *step)
{
    struct jvm_ahead ahead;
    jvm_look_ahead(step->vm, step->blob, step->state, &ahead);
    struct jvm_value sp = ahead.registers[REGISTER_SP];
    struct jvm_value pc =
        ahead.registers[ahead.jump_register == REGISTER_HANDLER ? REGISTER_THROWER : ahead.jump_register];
    return !ahead.has_left_frame && pc.is_known && sp.is_known &&
           try_caller(step, (struct caller){pc.word, sp.word, ahead.registers[REGISTER_FP]});
}

static bool step_from_interpreter(struct step *step, struct jvm_frame *frame)
{
    const struct jvm_routine *entry = jvm_find_entry(step->vm, frame_address(frame->frame));
    if (entry && (!entry->link_address || step->pc < entry->link_address + JVM_LINK_BYTES))
        return leave_entry(step, entry, frame);
    if ((step->is_exact || has_called_c(step)) && try_end_of_frame(step))
        return true;

    struct caller caller;
    if (!find_linked_caller(step, &caller))
        return false;
    uint64_t fp = caller.sp - 16;
    bool is_whole = step->sp <= fp + (uint64_t)BYTECODE_AT;
    if (!is_whole && !(entry && step->is_exact))
        return false;
    uint64_t method = is_whole ? read_stack(step, fp + (uint64_t)METHOD_AT).word : read_register(step, REGISTER_METHOD);
    if (!name_interpreted(step, method, is_whole ? read_stack(step, fp + (uint64_t)BYTECODE_AT).word : 0, frame))
        return false;
    caller.sp =
        step->sp < fp ? read_stack(step, fp + (uint64_t)SENDER_SP_AT).word : read_register(step, REGISTER_SENDER_SP);
    return try_caller(step, caller);
}

static bool has_linked_frame(struct step *step, uint64_t start)
{
    uint8_t bytes[JVM_LINK_BYTES];
    struct cursor code = jvm_read_fixed(&step->vm->reader, step->blob->serial, start, bytes, sizeof(bytes));
    return step->pc >= start + JVM_LINK_BYTES && cursor_left(&code) == JVM_LINK_BYTES &&
           memcmp(bytes, JVM_LINK_CODE, JVM_LINK_BYTES) == 0;
}

static bool is_compiled(struct step *step, uint64_t return_address)
{
    const struct jvm_blob *blob = jvm_find_blob(step->vm, return_address - 1);
    return blob && blob->kind == JVM_BLOB_METHOD;
}

static bool try_end_of_stub(struct step *step, const struct jvm_ahead *ahead)
{
    struct caller caller = caller_ahead(ahead);
    if (ahead->end == JVM_AHEAD_RETURNS)
        return try_any_caller(step, caller);

    /* On its way to an exception's handler, a stub has popped the return address. */
    struct jvm_value thrower = ahead->registers[REGISTER_THROWER];
    if (caller.sp && thrower.is_known && thrower.word == jvm_ahead_read(ahead, caller.sp - 16).word &&
        try_caller(step, (struct caller){thrower.word, caller.sp - 8, caller.fp}))
        return true;

    /* On its way to the interpreter, an adapter has put the arguments below its caller's frame. */
    struct jvm_value sender_sp = ahead->registers[REGISTER_SENDER_SP];
    if (step->blob->kind == JVM_BLOB_ADAPTERS && ahead->end == JVM_AHEAD_COMPUTES && is_compiled(step, caller.pc))
        caller.sp = sender_sp.is_known ? sender_sp.word : 0;
    return try_caller(step, caller);
}

static bool step_from_stub(struct step *step, struct jvm_frame *frame)
{
    const struct jvm_blob *blob = step->blob;
    const struct jvm_routine *stub = blob->frame_bytes ? NULL : jvm_find_stub(step->vm, frame_address(frame->frame));
    uint64_t start = stub ? stub->start : blob->code_start;
    if (stub)
        memcpy(frame->stub, stub->name, sizeof(frame->stub));

    struct caller caller;
    if (!step->is_exact && step->pc == step->vm->call_stub_return) {
        *frame = (struct jvm_frame){frame->frame, .stub = "call_stub"};
        return find_linked_caller(step, &caller) && try_any_caller(step, caller);
    }
    if (!step->is_exact && try_frame_size(step))
        return true;

    struct jvm_ahead ahead;
    jvm_look_ahead(step->vm, blob, step->state, &ahead);
    if (ahead.end == JVM_AHEAD_UNREADABLE)
        return false;
    if (ahead.end != JVM_AHEAD_STAYS && try_end_of_stub(step, &ahead))
        return true;
    if (has_linked_frame(step, start) && find_linked_caller(step, &caller) && try_any_caller(step, caller))
        return true;
    return step->is_exact && try_frame_size(step);
}

enum truncation jvm_step(struct jvm_vm *vm, struct frame_state *state, bool is_exact, struct jvm_frame *ret)
{
    uint64_t pc = state->words[REGISTER_PC];
    *ret = (struct jvm_frame){.frame = is_exact ? pc | FRAME_EXACT : pc};
    const struct jvm_blob *blob = jvm_find_blob(vm, frame_address(ret->frame));
    struct step step = {vm, state, blob, is_exact, pc, state->words[REGISTER_SP], TRUNCATION_JIT_FRAME};
    bool has_moved = false;
    if (blob && blob->kind == JVM_BLOB_METHOD) {
        has_moved = step_from_method(&step, ret);
    } else if (blob) {
        memcpy(ret->stub, blob->name, sizeof(ret->stub));
        has_moved = (blob->kind == JVM_BLOB_INTERPRETER ? step_from_interpreter : step_from_stub)(&step, ret);
    }
    return has_moved ? TRUNCATION_NONE : step.failure;
}
