#include "collect/perf_record.h"

#include <linux/perf_event.h>
#include <sys/sysmacros.h>

#include "collect/perf_registers.h"

uint64_t perf_record_time_ns(struct cursor record)
{
    /* A sample begins with its ids and time, and every other record ends with them. */
    bool is_sample = perf_record_header(&record).type == PERF_RECORD_SAMPLE;
    cursor_bytes(&record, is_sample ? 2 * sizeof(uint32_t) : cursor_left(&record) - sizeof(uint64_t));
    return cursor_u64(&record);
}

static void decode_kernel_frames(struct cursor *record, struct raw_sample *sample)
{
    uint64_t count = cursor_u64(record);
    const uint64_t *frames = (const void *)cursor_bytes(record, MIN(count, UINT16_MAX) * sizeof(uint64_t));
    if (frames && count > 1 && frames[0] == PERF_CONTEXT_KERNEL) {
        sample->kernel_frames = frames + 1;
        sample->kernel_count = MIN(count - 1, (size_t)MAX_KERNEL_FRAMES);
    }
}

void perf_record_decode_user_stack(struct cursor *record, uint64_t register_mask, struct raw_sample *sample)
{
    sample->outcome = WALK_KERNEL_THREAD;
    uint64_t abi = cursor_u64(record);
    if (abi == PERF_SAMPLE_REGS_ABI_NONE)
        return;
    if (!perf_registers_read(record, register_mask, &sample->registers) || abi != PERF_SAMPLE_REGS_ABI_64) {
        sample->outcome = WALK_32_BIT;
        return;
    }
    uint64_t sp = sample->registers.values[ISA_SP(sample->registers.isa)];
    if (!sp && !sample->registers.values[ISA_PC(sample->registers.isa)])
        return; /* a worker of io_uring */

    uint64_t room = cursor_u64(record);
    const uint8_t *bytes = cursor_bytes(record, room);
    uint64_t filled = room ? cursor_u64(record) : 0;
    sample->outcome = WALK_MISSED;
    sample->copies[0] = (struct stack_copy){.address = sp, .bytes = bytes, .size = MIN(filled, room)};
    sample->copy_count = 1;

    /*
     * The copy stops at the first page that is not in memory. Include that page, so that a walk can name the cause. On
     * arm64 it may stop a few words short of it.
     */
    if (filled < room && (sp + filled) % STACK_PAGE_BYTES == 0) {
        sample->copies[0].size = room;
        sample->copies[0].absent_pages = UINT64_MAX << ((sp + filled) / STACK_PAGE_BYTES - sp / STACK_PAGE_BYTES) % 64;
    }
}

static void decode_sample(struct cursor *record, struct raw_sample *sample)
{
    *sample = (struct raw_sample){0};
    cursor_u64(record); /* the time */
    decode_kernel_frames(record, sample);
    perf_record_decode_user_stack(record, perf_registers_mask(), sample);
}

static void decode_mapping(struct cursor *record, struct perf_event_header header, struct mapping_report *mapping)
{
    *mapping = (struct mapping_report){.start = cursor_u64(record)};
    mapping->end = mapping->start + cursor_u64(record);
    mapping->file_offset = cursor_u64(record);
    if (header.type == PERF_RECORD_MMAP2) {
        uint32_t major = cursor_u32(record), minor = cursor_u32(record);
        mapping->identity.device = makedev(major, minor);
        mapping->identity.inode = cursor_u64(record);
        mapping->identity.generation = cursor_u64(record);
        cursor_u64(record); /* protection and flags */
    }
    mapping->path = cursor_string(record).bytes;
}

/* What follows the ids. */
static bool decode_change(struct cursor *record, struct perf_event_header header, struct event *ret)
{
    switch (header.type) {
    case PERF_RECORD_MMAP:
    case PERF_RECORD_MMAP2:
        ret->kind = EVENT_MAPPING;
        decode_mapping(record, header, &ret->mapping);
        return true;
    case PERF_RECORD_COMM:
        ret->kind = header.misc & PERF_RECORD_MISC_COMM_EXEC ? EVENT_EXEC : EVENT_RENAME;
        ret->name = cursor_string(record).bytes;
        return true;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
        ret->kind = header.type == PERF_RECORD_FORK ? EVENT_FORK : EVENT_EXIT;
        ret->parent.pid = ret->tid; /* here the order is pid, ppid, tid, ptid */
        ret->tid = cursor_u32(record);
        ret->parent.tid = cursor_u32(record);
        return true;
    default:
        return false;
    }
}

bool perf_record_decode_change(struct cursor record, struct event *ret)
{
    struct perf_event_header header = perf_record_header(&record);
    ret->pid = cursor_u32(&record);
    ret->tid = cursor_u32(&record);
    return decode_change(&record, header, ret) && !record.failed;
}

bool perf_record_decode(struct cursor record, struct event *ret)
{
    ret->time_ns = perf_record_time_ns(record);
    struct perf_event_header header = perf_record_header(&record);
    if (header.type == PERF_RECORD_SWITCH_CPU_WIDE)
        cursor_u64(&record); /* the other thread of the switch */
    ret->pid = cursor_u32(&record);
    ret->tid = cursor_u32(&record);

    if (header.type == PERF_RECORD_SAMPLE) {
        ret->kind = EVENT_SAMPLE;
        decode_sample(&record, &ret->sample);
    } else if (header.type == PERF_RECORD_SWITCH || header.type == PERF_RECORD_SWITCH_CPU_WIDE) {
        ret->kind = header.misc & PERF_RECORD_MISC_SWITCH_OUT ? EVENT_SWITCH_OUT : EVENT_SWITCH_IN;
        ret->preempted = header.misc & PERF_RECORD_MISC_SWITCH_OUT_PREEMPT;
    } else if (!decode_change(&record, header, ret)) {
        return false;
    }
    /* A task outside dwell's PID namespace reads as 0, and one that has been reaped as -1. */
    return !record.failed && (int32_t)ret->pid > 0 && (int32_t)ret->tid > 0;
}

uint64_t perf_record_lost_count(struct cursor record)
{
    if (perf_record_header(&record).type != PERF_RECORD_LOST)
        return 0;
    cursor_u64(&record); /* the event's id */
    return cursor_u64(&record);
}

bool perf_record_is_throttle(struct cursor record)
{
    return perf_record_header(&record).type == PERF_RECORD_THROTTLE;
}
