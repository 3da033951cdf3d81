#include "collect/heap_record.h"

#include "base/cursor.h"
#include "base/hash.h"

static void decode_handoff(struct cursor *record, struct raw_sample *sample)
{
    struct channel_handoff handoff;
    cursor_copy(record, &handoff, sizeof(handoff));
    CACHE_BARRIER(); /* or the compiler may read the original again */
    memcpy(sample->registers.values, handoff.registers, sizeof(handoff.registers));
    sample->registers.known = handoff.known_registers & (REGISTER_BIT(REGISTER_COUNT) - 1);
    sample->registers.isa = ISA_HOST;
    sample->frame_index = handoff.frame_index;
    sample->goroutine = handoff.goroutine;
    if (handoff.frame_index >= sample->user_count)
        cursor_fail(record);

    for (const struct channel_copy *copy = handoff.copies; copy < handoff.copies + ARRAY_SIZE(handoff.copies); copy++) {
        if (!copy->size_bytes)
            continue;
        if (copy->size_bytes > CHANNEL_COPY_BYTES || copy->address > INT64_MAX)
            cursor_fail(record);
        sample->copies[sample->copy_count++] = (struct stack_copy){
            .address = copy->address,
            .bytes = cursor_bytes(record, copy->size_bytes),
            .size = copy->size_bytes,
        };
    }
}

static bool decode_stack(struct cursor record, struct event *event)
{
    struct channel_stack stack;
    cursor_copy(&record, &stack, sizeof(stack));
    CACHE_BARRIER();
    if (!stack.frame_count || stack.frame_count > MAX_USER_FRAMES || stack.outcome > WALK_TOO_DEEP || !stack.caller)
        return false;

    /* Field by field: most of a sample is the hand-off, and clearing that would take as long as all the rest. */
    struct raw_sample *sample = &event->sample;
    sample->outcome = stack.outcome;
    sample->used_frame_pointer = stack.used_frame_pointer;
    sample->kernel_frames = NULL;
    sample->user_frames = (const void *)cursor_bytes(&record, stack.frame_count * sizeof(uint64_t));
    sample->user_count = stack.frame_count;
    size_t python_bytes = stack.python_words * sizeof(uint64_t);
    sample->python_words = python_bytes ? (const void *)cursor_bytes(&record, python_bytes) : NULL;
    sample->python_word_count = stack.python_words;
    sample->space_id = event->pid;
    sample->exec_pages = stack.generation;
    sample->table_ns = stack.table_ns;
    sample->kernel_count = sample->frame_index = sample->copy_count = 0;
    if (stack.copied)
        decode_handoff(&record, sample);
    event->block.caller = stack.caller;
    event->block.stack_key = stack.copied || stack.outcome == WALK_MISSED ? 0 : stack.hash;
    /* One native stack runs any Python code at all. */
    if (event->block.stack_key && sample->python_words)
        event->block.stack_key = hash_pair(stack.hash, hash_bytes(sample->python_words, python_bytes));
    return !record.failed && !cursor_left(&record) && stack.python_words <= PYTHON_BUFFER_WORDS;
}

bool heap_record_decode(const struct channel_record *header, const uint8_t *rest, struct event *ret)
{
    if (!header->pid || header->pid >= PID_LIMIT || !header->tid || header->tid >= PID_LIMIT ||
        header->size_bytes > INT64_MAX || header->address + header->size_bytes < header->address ||
        header->halvings > CHANNEL_MOST_HALVINGS)
        return false;
    ret->time_ns = header->time_ns;
    ret->pid = header->pid;
    ret->tid = header->tid;
    ret->block = (struct raw_block){
        .address = header->address,
        .size_bytes = header->size_bytes,
        .mapped = header->mapped,
        .halvings = header->halvings,
    };
    size_t rest_bytes = header->record_bytes - sizeof(*header);
    if (header->kind == CHANNEL_FREE || header->kind == CHANNEL_GREETING) {
        ret->kind = header->kind == CHANNEL_FREE ? EVENT_FREE : EVENT_HOOKED;
        return !rest_bytes;
    }
    ret->kind = EVENT_ALLOCATION;
    return header->kind == CHANNEL_ALLOCATION && decode_stack(cursor_of(rest, rest_bytes), ret);
}
