#include "collect/bpf_record.h"

#include "abi/python.h"
#include "collect/file_name.h"
#include "collect/hit_record.h"

_Static_assert((int)COPY_PAGE_BYTES == (int)STACK_PAGE_BYTES, "the bits of absent pages are passed on as they are");

uint64_t bpf_record_time_ns(struct cursor record)
{
    cursor_bytes(&record, offsetof(struct sample_header, time_ns));
    return cursor_u64(&record);
}

static void decode_handoff(struct cursor *record, struct raw_sample *sample)
{
    struct handoff handoff;
    cursor_copy(record, &handoff, sizeof(handoff));
    memcpy(sample->registers.values, handoff.registers, sizeof(handoff.registers));
    sample->registers.known = handoff.known_registers;
    sample->frame_index = handoff.frame_index;
    sample->goroutine = handoff.goroutine;
    if (handoff.frame_index >= sample->user_count)
        cursor_fail(record);

    for (size_t i = 0; i < ARRAY_SIZE(handoff.copies) && handoff.copies[i].count; i++) {
        size_t size = MIN(handoff.copies[i].count, (size_t)MAX_COPY_PAGES) * COPY_PAGE_BYTES;
        sample->copies[sample->copy_count++] = (struct stack_copy){
            .address = handoff.copies[i].address,
            .bytes = cursor_bytes(record, size),
            .size = size,
            .absent_pages = handoff.copies[i].absent,
        };
    }
}

static void decode_wait(struct cursor details, struct raw_wait *ret)
{
    struct wait_record record;
    cursor_copy(&details, &record, offsetof(struct wait_record, file));
    ret->times = record.times;
    ret->facts = record.facts;
    ret->goes_on = record.goes_on;
    ret->repeated = record.repeated;
    ret->file_kind = FILE_IS_UNKNOWN;
    ret->file_name[0] = 0;
    if (cursor_left(&details) < sizeof(record.file))
        return;
    cursor_copy(&details, &record.file, sizeof(record.file));
    ret->file_kind = record.file.kind;
    file_name_format(&record.file, ret->file_name);
}

static void decode_waking(struct cursor details, struct raw_waking *ret)
{
    struct waking_record record;
    cursor_copy(&details, &record, sizeof(record));
    *ret = (struct raw_waking){record.woken_tid, record.since_ns, record.same_stack, record.foreign};
    memcpy(ret->name, record.name, sizeof(ret->name) - 1);
}

static void decode_life(struct cursor details, struct raw_life *ret)
{
    struct life_record record;
    cursor_copy(&details, &record, sizeof(record));
    *ret = (struct raw_life){record.since_ns, record.inner_tid, record.ended};
}

static void decode_block(struct cursor details, struct raw_block *ret)
{
    struct block_record record;
    cursor_copy(&details, &record, sizeof(record));
    *ret = (struct raw_block){
        .address = record.address,
        .size_bytes = record.size_bytes,
        .mapped = record.mapped,
        .untracked = record.untracked,
        .probed = true,
        .caller = record.caller,
    };
}

/* It adds to the sample. */
static void decode_hit(struct cursor details, struct event *event)
{
    union hit_cookie cookie = {cursor_u64(&details)};
    event->hit = (struct raw_hit){.event = cookie.event, .period = cursor_u64(&details)};
    if (!cursor_left(&details))
        return;
    struct overflow overflow;
    cursor_copy(&details, &overflow, sizeof(overflow));
    hit_take_overflow(cookie.flags, &overflow, event);
    event->sample.branches =
        (struct raw_branches){details.at, cursor_left(&details) / sizeof(struct perf_branch_entry), cookie.branch_type};
}

static void decode_python(struct cursor *record, struct raw_sample *sample)
{
    struct python_stack stack;
    struct cursor ahead = *record;
    cursor_copy(&ahead, &stack, sizeof(stack));
    sample->python_words = (const void *)cursor_bytes(record, stack.words * sizeof(uint64_t));
    sample->python_word_count = stack.words;
}

static bool decode_stack(struct cursor *record, const struct sample_header *header, struct raw_sample *sample)
{
    *sample = (struct raw_sample){
        .outcome = header->outcome,
        .used_frame_pointer = header->used_frame_pointer,
        .kernel_count = header->kernel_count,
        .user_count = header->user_count,
        .space_id = header->space_id,
        .exec_pages = header->exec_pages,
        .table_ns = header->table_ns,
    };
    sample->kernel_frames = (const void *)cursor_bytes(record, header->kernel_count * sizeof(uint64_t));
    sample->user_frames = (const void *)cursor_bytes(record, header->user_count * sizeof(uint64_t));
    if (header->has_python)
        decode_python(record, sample);
    if (header->copied)
        decode_handoff(record, sample);
    return !record->failed && header->kernel_count <= MAX_KERNEL_FRAMES && header->user_count <= MAX_USER_FRAMES;
}

bool bpf_record_decode(struct cursor record, struct event *ret)
{
    struct sample_header header;
    cursor_copy(&record, &header, sizeof(header));
    struct cursor details = cursor_split(&record, header.detail_words * sizeof(uint64_t));
    ret->time_ns = header.time_ns;
    ret->pid = header.pid;
    ret->tid = header.tid ? header.tid : header.pid; /* late in its exit, a thread has given up its id */

    switch (header.kind) {
    case RECORD_LIFE:
        ret->kind = EVENT_ALIVE;
        decode_life(details, &ret->life);
        return !record.failed;
    case RECORD_FREE:
    case RECORD_ALLOCATION:
        ret->kind = header.kind == RECORD_FREE ? EVENT_FREE : EVENT_ALLOCATION;
        decode_block(details, &ret->block);
        break;
    case RECORD_WAIT:
        ret->kind = EVENT_WAIT;
        decode_wait(details, &ret->wait);
        break;
    case RECORD_WAKING:
        ret->kind = EVENT_WAKING;
        decode_waking(details, &ret->waking);
        break;
    case RECORD_HIT:
        ret->kind = EVENT_HIT;
        break;
    default:
        ret->kind = EVENT_SAMPLE;
    }
    bool is_whole = decode_stack(&record, &header, &ret->sample);
    if (ret->kind == EVENT_HIT)
        decode_hit(details, ret);
    return is_whole;
}
