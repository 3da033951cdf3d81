#include "runtime/weave.h"

struct error *weave_add(struct weave *weave, size_t native, enum weave_place place, const struct named_call *calls,
                        size_t count)
{
    struct woven_frame frame = {(uint32_t)native, (uint32_t)weave->frames.count, place, weave->kind};
    TRY(named_table_intern(weave->table, calls, count, &frame.code));
    TRY_ALLOC(VECTOR_PUSH(&weave->frames, frame));
    return NULL;
}

struct error *weave_add_for_now(struct weave *weave, size_t native, const struct named_call *call, uint64_t ticket)
{
    struct woven_frame frame = {(uint32_t)native, (uint32_t)weave->frames.count, WEAVE_INSTEAD, weave->kind};
    TRY(named_table_intern_ticket(weave->table, call, 1, ticket, &frame.code));
    TRY_ALLOC(VECTOR_PUSH(&weave->frames, frame));
    return NULL;
}

struct error *weave_settle(struct weave *weave, uint64_t ticket, const struct named_call *call)
{
    struct named_code *code;
    TRY(named_table_intern_ticket(weave->table, call, 1, ticket, &code));
    TRY_ALLOC(VECTOR_PUSH(&weave->settled, code));
    return NULL;
}

static int compare_frames(const void *left_pointer, const void *right_pointer)
{
    const struct woven_frame *left = left_pointer, *right = right_pointer;
    if (left->native != right->native)
        return COMPARE(right->native, left->native);
    return left->place != right->place ? COMPARE(left->place, right->place) : COMPARE(left->order, right->order);
}

void weave_sort(struct weave *weave)
{
    VECTOR_SORT(&weave->frames, compare_frames);
}
