#include "runtime/python/merge.h"

/* The library that gevent and others switch stacks with. */
#define GREENLET_PREFIX "_greenlet."

enum {
    ERRAND_FRAMES = 1 /* without a frame, the loop calls no more than a check of the recursion or of its result */
};

enum fit {
    FIT_EXACT,       /* from the innermost loop outwards */
    FIT_AFTER_FIRST, /* the innermost loop has yet to take up its frame, or has put it down */
    FIT_THROWING,    /* exact, if delegates are not taken for entries */
    FIT_NONE,
};

static bool is_loop(const struct eval_loop *loop, const struct native_frame *frame)
{
    return eval_loop_holds(loop, frame_address(frame->frame));
}

size_t python_count_loops(const struct eval_loop *loop, const struct runtime_sample *sample)
{
    size_t count = 0;
    for (size_t i = 0; i < sample->frame_count; i++)
        count += is_loop(loop, &sample->frames[i]);
    return count;
}

bool python_is_in_loop(const struct eval_loop *loop, const struct runtime_sample *sample)
{
    return sample->frame_count && is_loop(loop, &sample->frames[0]);
}

/* The first of the loop's frames from `index` on, or the place after the last frame. */
static size_t next_loop(const struct eval_loop *loop, const struct runtime_sample *sample, size_t index)
{
    while (index < sample->frame_count && !is_loop(loop, &sample->frames[index]))
        index++;
    return MIN(index, sample->frame_count);
}

/* A greenlet's Python frames end where it began. The native stack goes on into whatever started it. */
static bool fills_greenlet(const struct eval_loop *loop, const struct runtime_sample *sample, size_t entries)
{
    size_t loops = 0;
    for (size_t i = 0; i < sample->frame_count && loops <= entries; i++) {
        const struct native_frame *frame = &sample->frames[i];
        loops += is_loop(loop, frame);
        if (loops == entries && frame->file &&
            string_starts_with(path_base_name(elf_file_path(frame->file)), GREENLET_PREFIX))
            return true;
    }
    return false;
}

/*
 * To throw into what a coroutine awaits, CPython before 3.12 links the coroutine's frame as an entry, but does not run
 * it. A frame that is being traced, or has just returned, looks the same: only the count of loops can tell.
 */
static bool may_be_delegate(struct python_calls calls, size_t index)
{
    return calls.items[index].is_entry && calls.items[index].is_paused && (!index || calls.items[index - 1].is_entry);
}

static enum fit find_fit(const struct eval_loop *loop, const struct runtime_sample *sample, struct python_calls calls)
{
    size_t loops = python_count_loops(loop, sample), entries = 0, delegates = 0;
    for (size_t i = 0; i < calls.count; i++) {
        entries += calls.items[i].is_entry;
        delegates += may_be_delegate(calls, i);
    }
    if (!calls.is_whole)
        return sample->truncation || entries <= loops ? FIT_EXACT : FIT_NONE;
    if (calls.count && !calls.items[calls.count - 1].is_entry)
        return FIT_NONE;
    if (loops == entries || (sample->truncation && loops < entries))
        return FIT_EXACT;
    if (loops && loops + delegates == entries)
        return FIT_THROWING;
    if (loops > entries && fills_greenlet(loop, sample, entries))
        return FIT_EXACT;
    return loops == entries + 1 && next_loop(loop, sample, 0) <= ERRAND_FRAMES ? FIT_AFTER_FIRST : FIT_NONE;
}

/* Adds the calls from `first` up to `end` at one native frame. */
static struct error *add_calls(struct weave *weave, size_t native, const struct python_call *first,
                               const struct python_call *end)
{
    while (end-- > first)
        TRY(end->call.function.length ? weave_add(weave, native, WEAVE_WITHIN, &end->call, 1) : NULL);
    return NULL;
}

struct error *python_merge(const struct eval_loop *loop, const struct runtime_sample *sample, struct python_calls calls,
                           struct weave *weave)
{
    enum fit fit = find_fit(loop, sample, calls);
    if (fit == FIT_NONE && !weave->truncation)
        weave->truncation = TRUNCATION_INTERPRETER;

    size_t native = next_loop(loop, sample, 0);
    if (fit == FIT_AFTER_FIRST)
        native = next_loop(loop, sample, native + 1);
    for (size_t first = 0, end = 1; end <= calls.count; end++) {
        bool takes_rest = fit == FIT_NONE || native == sample->frame_count;
        bool is_entry = calls.items[end - 1].is_entry && !(fit == FIT_THROWING && may_be_delegate(calls, end - 1));
        if (end < calls.count && (takes_rest || !is_entry))
            continue;
        TRY(add_calls(weave, native, &calls.items[first], &calls.items[end]));
        if (native < sample->frame_count)
            weave->listed[native] = loop->parts[0].start | FRAME_EXACT;
        first = end;
        native = next_loop(loop, sample, native + 1);
    }
    return NULL;
}
