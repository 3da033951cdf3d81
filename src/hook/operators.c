/*
 * C++'s new and delete. Every form has at most three arguments, all in integer registers, so one signature serves.
 * Failure is always left to the real operator, which calls the new-handler and throws.
 */
#include <stdlib.h>
#include <unwind.h>

#include "hook/blocks.h"
#include "hook/next.h"

typedef void *new_operator(size_t size, size_t second, size_t third);
typedef void delete_operator(void *block, size_t second, size_t third);

struct new_form {
    enum operator_number number;
    bool is_aligned, throws;
};

/* Called by the unwinder for the frame of call_native(). A cleanup attribute would need libgcc in every program. */
__attribute__((used)) static _Unwind_Reason_Code leave_on_throw(int version, _Unwind_Action actions)
{
    (void)version;
    if (actions & _UA_CLEANUP_PHASE)
        sampler_leave();
    return _URC_CONTINUE_UNWIND;
}

static HOOK_APART void *call_native(new_operator *real, size_t size, size_t second, size_t third, const void *caller)
{
    __asm__(".cfi_personality 0x1b, leave_on_throw"); /* a 32-bit offset */
    struct allocation allocation = allocation_begin(size, caller);
    return allocation_end(&allocation, real(size, second, third));
}

static void *allocate_as_standard(size_t size, size_t alignment, const void *caller)
{
    struct allocation allocation = allocation_begin(size, caller);
    return allocation_end(&allocation, alignment ? next.memalign(alignment, size) : next.malloc(size));
}

static HOOK_APART void *watch_new(size_t size, size_t second, size_t third, struct new_form form, const void *caller)
{
    next_prepare();
    if (next.operators_kind == OPERATORS_STANDARD) {
        void *block = allocate_as_standard(size, form.is_aligned ? second : 0, caller);
        if (block)
            return block;
    }
    new_operator *real = next_operator(form.number);
    if (!real && form.throws)
        abort(); /* nothing is loaded that could throw */
    if (!real)
        return NULL;
    if (next.operators_kind == OPERATORS_NATIVE && library_holds(next.allocator, real))
        return call_native(real, size, second, third, caller);
    return real(size, second, third);
}

HOOK_INLINE void *any_new(size_t size, size_t second, size_t third, struct new_form form)
{
    if (!form.is_aligned && next.operators_kind == OPERATORS_STANDARD && sampler_skips(size)) {
        void *block = next.malloc(size);
        if (HOOK_LIKELY(block))
            return block;
    } else if (!form.is_aligned && next.operators_kind == OPERATORS_NATIVE &&
               library_holds(next.allocator, next.operators[form.number]) && sampler_skips(size)) {
        return ((new_operator *)next.operators[form.number])(size, second, third);
    }
    return watch_new(size, second, third, form, HOOK_CALLER);
}

static HOOK_APART void watch_delete(void *block, size_t second, size_t third, enum operator_number number)
{
    next_prepare();
    if (next.operators_kind != OPERATORS_REPLACED)
        block_release(block);
    delete_operator *real = next.operators_kind == OPERATORS_STANDARD ? NULL : next_operator(number);
    if (real)
        real(block, second, third);
    else
        free(block);
}

HOOK_INLINE void any_delete(void *block, size_t second, size_t third, enum operator_number number)
{
    if (next.operators_kind == OPERATORS_STANDARD)
        free(block);
    else if (next.operators[number] && !block_may_be_sampled(block))
        ((delete_operator *)next.operators[number])(block, second, third);
    else
        watch_delete(block, second, third, number);
}

#define DEFINE_NEW(name, is_aligned, throws)                                                        \
    HOOK_EXPORT new_operator name;                                                                  \
    void *name(size_t size, size_t second, size_t third)                                            \
    {                                                                                               \
        return any_new(size, second, third, (struct new_form){OPERATOR##name, is_aligned, throws}); \
    }

#define DEFINE_DELETE(name)                               \
    HOOK_EXPORT delete_operator name;                     \
    void name(void *block, size_t second, size_t third)   \
    {                                                     \
        any_delete(block, second, third, OPERATOR##name); \
    }

NEW_OPERATORS(DEFINE_NEW)
DELETE_OPERATORS(DEFINE_DELETE)
