/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * The walk of one thread's Python frames, while that thread stands still. It comes in steps, since loops are helper
 * calls in the kernel. Everyone else calls python_walk_thread().
 *
 * Whoever includes this defines what "abi/python_code.h" asks for, python_should_describe() and python_word_is().
 */
#pragma once

#include "abi/glibc.h"
#include "abi/python_code.h"

/* Whether the reader may not know this code yet. If so, it is described at once. See python_note_described(). */
ABI_INLINE bool python_should_describe(struct python_memory *memory, uint64_t identity);

/* `address` may be in anybody's memory, which another thread can unmap at any moment. */
ABI_INLINE bool python_word_is(struct python_memory *memory, uint64_t address, uint64_t word);

/* The above, for those whose python_read() survives that. */
ABI_INLINE bool python_reads_as(struct python_memory *memory, uint64_t address, uint64_t word)
{
    uint64_t found = 0;
    return python_read(memory, &found, sizeof(found), address) && found == word;
}

/*
 * A thread keeps its state under a key of pthread_getspecific(), with or without the GIL. Where the key's number lies
 * differs even between patch releases, so the first keys are tried for a state that names this very thread.
 */
enum {
    PYTHON_KEY_BLOCK_WORDS = 64,
    PYTHON_KEY_BLOCKS = 4,
    PYTHON_SEARCH_STEPS = PYTHON_KEY_BLOCKS * PYTHON_KEY_BLOCK_WORDS,

    MUSL_KEYS = 0x80, /* from a thread's descriptor, on x86-64 */

    PYTHON_WINDOW_BYTES = 2048,
    PYTHON_SHIM_OWNER = 3,   /* and above */
    PYTHON_POINTER_TAGS = 3, /* from 3.14 */
    PYTHON_DESCRIBING_WORDS = PYTHON_BUFFER_WORDS - PYTHON_FRAME_LIMIT * PYTHON_WORDS(sizeof(struct python_frame)),
};

/* The caller sets `code.process`. The rest needs no initial value. */
struct python_walk {
    struct python_code_reader code;
    struct python_stack stack;
    uint64_t descriptor;      /* what pthread_self() gives */
    uint64_t frame, landmark; /* the next to read, and one that a circle would come back to */
    uint64_t must_pass;       /* 0 once it has */
    uint32_t first_word, next_word, frame_count, next_key;
    uint64_t key_blocks[PYTHON_KEY_BLOCKS];
    uint64_t window, window_reach; /* where `fields` is from, and the offsets at which a whole frame can begin */
    uint64_t fields[PYTHON_WORDS(PYTHON_WINDOW_BYTES)]; /* a block of keys, and later frames */
};

/* The run will begin at `first_word` of a buffer of PYTHON_BUFFER_WORDS. */
ABI_INLINE void python_walk_begin(struct python_walk *walk, struct python_memory *memory, uint64_t descriptor,
                                  uint32_t first_word)
{
    python_forget_code(&walk->code);
    walk->stack = (struct python_stack){.family = walk->code.process.family};
    walk->descriptor = descriptor;
    walk->frame = walk->landmark = walk->must_pass = walk->frame_count = walk->next_key = 0;
    walk->window_reach = 0;
    walk->first_word = first_word;
    walk->next_word = first_word + PYTHON_WORDS(sizeof(walk->stack));
    if (python_read(memory, walk->key_blocks, sizeof(walk->key_blocks), descriptor + GLIBC_KEY_BLOCKS) &&
        walk->key_blocks[0] == descriptor + GLIBC_FIRST_KEY_BLOCK)
        return;
    if (!python_read(memory, walk->key_blocks, sizeof(uint64_t), descriptor + MUSL_KEYS))
        walk->key_blocks[0] = 0;
    walk->key_blocks[1] = 0;
}

ABI_INLINE void python_find_gil(struct python_walk *walk, struct python_memory *memory, uint64_t state)
{
    const struct python_layout *layout = &walk->code.process.layout;
    uint64_t gil = walk->code.process.gil;
    if (layout->interpreter_gil && (!python_read(memory, &gil, sizeof(gil), state + layout->thread_interpreter) ||
                                    !python_read(memory, &gil, sizeof(gil), gil + layout->interpreter_gil)))
        return;
    if (!python_read(memory, walk->fields, PYTHON_GIL_LIMIT_BYTES, gil))
        return;
    walk->stack.gil = gil;
    walk->stack.holds_gil = (int32_t)python_field(walk->fields, PYTHON_GIL_LIMIT_BYTES, layout->gil_locked) == 1 &&
                            python_field(walk->fields, PYTHON_GIL_LIMIT_BYTES, layout->gil_holder) == state;
}

/*
 * The loop installs its _PyCFrame some instructions before it fills that in, and until then it leads to stale frames.
 * So the walk must pass the frame that the loop before is running, and otherwise begins again there.
 */
ABI_INLINE bool python_follow_cframe(struct python_walk *walk, struct python_memory *memory)
{
    const struct python_layout *layout = &walk->code.process.layout;
    if (!python_read(memory, walk->fields, PYTHON_CFRAME_LIMIT_BYTES, walk->frame))
        return false;
    walk->frame = python_field(walk->fields, PYTHON_CFRAME_LIMIT_BYTES, layout->cframe_frame);
    uint64_t previous = python_field(walk->fields, PYTHON_CFRAME_LIMIT_BYTES, layout->cframe_previous);
    if (previous && !python_read(memory, &walk->must_pass, sizeof(uint64_t), previous + layout->cframe_frame))
        walk->must_pass = 0;
    return true;
}

ABI_INLINE void python_take_state(struct python_walk *walk, struct python_memory *memory, uint64_t state)
{
    const struct python_layout *layout = &walk->code.process.layout;
    walk->stack.thread_state = state;
    if (python_read(memory, &walk->frame, sizeof(uint64_t), state + layout->thread_frame) &&
        (!layout->has_cframe || python_follow_cframe(walk, memory)))
        return;
    walk->frame = 0;
    walk->stack.outcome = PYTHON_BROKEN;
}

ABI_INLINE bool python_is_own_state(const struct python_walk *walk, struct python_memory *memory, uint64_t state)
{
    return state >= PYTHON_PAGE_BYTES &&
           python_word_is(memory, state + walk->code.process.layout.thread_id, walk->descriptor);
}

/* Before 3.12, a thread that enters a second interpreter takes up another state, but leaves the first under its key. */
ABI_INLINE void python_check_current_state(struct python_walk *walk, struct python_memory *memory)
{
    uint64_t current = walk->code.process.current_state;
    if (!current || !python_read(memory, &current, sizeof(current), current) || current == walk->stack.thread_state ||
        !python_is_own_state(walk, memory, current))
        return;
    walk->stack.holds_gil = true;
    walk->stack.outcome = PYTHON_ELSEWHERE;
}

/* Tries one key. False when the search is over. */
ABI_INLINE bool python_search_step(struct python_walk *walk, struct python_memory *memory)
{
    uint64_t key = walk->next_key++, block = walk->key_blocks[key / PYTHON_KEY_BLOCK_WORDS % PYTHON_KEY_BLOCKS];
    if (key % PYTHON_KEY_BLOCK_WORDS == 0 &&
        (!block || !python_read(memory, walk->fields, PYTHON_KEY_BLOCK_WORDS * sizeof(uint64_t), block)))
        return false;
    uint64_t state = walk->fields[key % PYTHON_KEY_BLOCK_WORDS];
    if (!python_is_own_state(walk, memory, state))
        return true;
    python_take_state(walk, memory, state);
    python_find_gil(walk, memory, state);
    python_check_current_state(walk, memory);
    return false;
}

ABI_INLINE uint64_t python_frame_field(const struct python_walk *walk, uint64_t offset)
{
    return python_field(walk->fields, PYTHON_WINDOW_BYTES, walk->frame - walk->window + offset);
}

/* Each read costs far more than its bytes do, and from 3.11 a frame's callers mostly lie just below it. */
ABI_INLINE bool python_reach_frame(struct python_walk *walk, struct python_memory *memory)
{
    const struct python_layout *layout = &walk->code.process.layout;
    if (walk->frame - walk->window < walk->window_reach)
        return true;
    uint64_t below = layout->entry_style == PYTHON_EVERY_FRAME_ENTERS ? 0 : walk->frame % PYTHON_PAGE_BYTES;
    if (below > PYTHON_WINDOW_BYTES - PYTHON_FRAME_LIMIT_BYTES)
        below = PYTHON_WINDOW_BYTES - PYTHON_FRAME_LIMIT_BYTES;
    walk->window = walk->frame - below;
    bool is_read =
        python_read_up_to(memory, walk->fields, PYTHON_WINDOW_BYTES, below + layout->frame_bytes, walk->window);
    walk->window_reach = is_read ? below + 1 : 0;
    return is_read;
}

/* Fills in all but `is_described`. */
ABI_INLINE bool python_read_frame(struct python_walk *walk, struct python_memory *memory, struct python_frame *frame)
{
    const struct python_layout *layout = &walk->code.process.layout;
    if (!python_reach_frame(walk, memory))
        return false;
    uint8_t entry = (uint8_t)python_frame_field(walk, layout->frame_entry);
    *frame = (struct python_frame){.is_entry = layout->entry_style == PYTHON_EVERY_FRAME_ENTERS || entry};
    if (layout->entry_style == PYTHON_ENTRY_IS_SHIM) {
        frame->is_entry = entry >= PYTHON_SHIM_OWNER;
        if (frame->is_entry)
            return true;
    }
    frame->is_paused =
        layout->frame_activity && (uint8_t)python_frame_field(walk, layout->frame_activity) != layout->running_mark;
    frame->code = python_frame_field(walk, layout->frame_code) & ~(uint64_t)PYTHON_POINTER_TAGS;
    uint64_t origin = layout->code_instructions ? frame->code + layout->code_instructions : 0;
    frame->instruction = (int32_t)(python_frame_field(walk, layout->frame_instruction) - origin);
    if (!python_identify(&walk->code, memory, frame->code))
        return false;
    frame->identity = walk->code.identity;
    return true;
}

/* The frames have ended, or broken off. Returns whether the walk begins again. */
ABI_INLINE bool python_leave_frames(struct python_walk *walk)
{
    if (!walk->must_pass) {
        walk->stack.outcome = walk->frame ? PYTHON_BROKEN : walk->stack.outcome;
        return false;
    }
    walk->stack.outcome = PYTHON_ENTERING;
    walk->frame = walk->must_pass;
    walk->must_pass = walk->landmark = walk->frame_count = 0;
    walk->next_word = walk->first_word + PYTHON_WORDS(sizeof(walk->stack));
    return true;
}

/* Adds one frame to `buffer`. False when the walk is over. */
ABI_INLINE bool python_frame_step(struct python_walk *walk, struct python_memory *memory, uint64_t *buffer)
{
    const uint64_t frame_words = PYTHON_WORDS(sizeof(struct python_frame));
    uint64_t at = walk->next_word;
    PYTHON_PIN(at);
    if (at > PYTHON_BUFFER_WORDS - frame_words)
        return false;
    struct python_frame *frame = (struct python_frame *)&buffer[at];
    if (!walk->frame || walk->frame == walk->landmark || !python_read_frame(walk, memory, frame))
        return python_leave_frames(walk);
    if (walk->frame == walk->must_pass)
        walk->must_pass = 0;
    walk->frame_count++;
    if (!(walk->frame_count & (walk->frame_count - 1)))
        walk->landmark = walk->frame;
    walk->frame = python_frame_field(walk, walk->code.process.layout.frame_previous);

    /* Descriptions leave room for all the frames. Those that do not fit go with a later sample. */
    at = walk->next_word += frame_words;
    PYTHON_PIN(at);
    if (frame->code && at <= PYTHON_DESCRIBING_WORDS - PYTHON_DESCRIPTION_LIMIT_WORDS &&
        python_should_describe(memory, frame->identity)) {
        uint64_t words = python_describe(&walk->code, memory, &buffer[at]);
        frame->is_described = words > 0;
        walk->next_word += (uint32_t)words;
    }
    return true;
}

/* Returns the length of the run, in words; 0 if it had no room. */
ABI_INLINE uint32_t python_walk_end(struct python_walk *walk, uint64_t *buffer)
{
    uint64_t first = walk->first_word;
    PYTHON_PIN(first);
    if (first > PYTHON_BUFFER_WORDS - PYTHON_WORDS(sizeof(walk->stack)))
        return 0;
    if (walk->frame && walk->stack.outcome != PYTHON_BROKEN)
        walk->stack.outcome = PYTHON_TOO_DEEP;
    walk->stack.words = walk->next_word - walk->first_word;
    *(struct python_stack *)&buffer[first] = walk->stack;
    return walk->stack.words;
}

/* Writes the frames of the thread whose pthread_self() is `descriptor`, and returns how many words they take. */
ABI_INLINE uint32_t python_walk_thread(struct python_walk *walk, struct python_memory *memory, uint64_t descriptor,
                                       uint64_t buffer[PYTHON_BUFFER_WORDS])
{
    python_walk_begin(walk, memory, descriptor, 0);
    for (int i = 0; i < PYTHON_SEARCH_STEPS && python_search_step(walk, memory); i++)
        continue;
    for (int i = 0; i < PYTHON_FRAME_LIMIT && python_frame_step(walk, memory, buffer); i++)
        continue;
    return python_walk_end(walk, buffer);
}
