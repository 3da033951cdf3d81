#include "collect/hit_record.h"

#include "collect/event_list.h"
#include "collect/perf_record.h"
#include "collect/perf_registers.h"

struct perf_event_attr hit_attributes(const struct perf_event_attr *listed)
{
    struct perf_event_attr attributes = *listed, common = perf_event_dummy();
    attributes.sample_type |= common.sample_type;
    attributes.sample_id_all = common.sample_id_all;
    attributes.use_clockid = common.use_clockid;
    attributes.clockid = common.clockid;
    attributes.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING | PERF_FORMAT_LOST;
    /* Only the chain has the interrupt's own frames, and the kernel attaches no program to a precise event without. */
    attributes.sample_type |= attributes.precise_ip ? PERF_SAMPLE_CALLCHAIN : 0;
    return attributes;
}

struct perf_event_attr hit_record_attributes(const struct perf_event_attr *listed, uint32_t stack_bytes,
                                             bool has_user_chain)
{
    struct perf_event_attr attributes = hit_attributes(listed);
    attributes.sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_IP | PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER |
                              PERF_SAMPLE_STACK_USER;
    /* With this field and a fixed period, the kernel samples every hit of its own events, whatever each adds. */
    attributes.sample_type |= attributes.freq || attributes.sample_period == 1 ? PERF_SAMPLE_PERIOD : 0;
    attributes.sample_regs_user = perf_registers_mask();
    attributes.sample_stack_user = stack_bytes;
    attributes.exclude_callchain_user = !has_user_chain && !attributes.precise_ip;
    attributes.exclude_callchain_kernel = attributes.exclude_kernel;
    return attributes;
}

uint64_t hit_record_time_ns(struct cursor record)
{
    /* In a sample it follows the event's id, the address and the thread. Other records end with it and the id. */
    bool is_sample = perf_record_header(&record).type == PERF_RECORD_SAMPLE;
    cursor_bytes(&record, is_sample ? 3 * sizeof(uint64_t) : cursor_left(&record) - 2 * sizeof(uint64_t));
    return cursor_u64(&record);
}

uint64_t hit_record_id(struct cursor record)
{
    return perf_record_header(&record).type == PERF_RECORD_SAMPLE ? cursor_u64(&record) : 0;
}

/* Returns the first user frame, or NULL. */
static const uint64_t *decode_chain(struct cursor *record, struct raw_sample *sample)
{
    uint64_t count = cursor_u64(record), kernel_end = 0;
    count = MIN(count, UINT16_MAX);
    const uint64_t *frames = (const void *)cursor_bytes(record, count * sizeof(uint64_t));
    if (!frames)
        return NULL;
    while (kernel_end < count && frames[kernel_end] != PERF_CONTEXT_USER)
        kernel_end++;
    if (kernel_end > 1 && frames[0] == PERF_CONTEXT_KERNEL) {
        sample->kernel_frames = frames + 1;
        sample->kernel_count = MIN(kernel_end - 1, (size_t)MAX_KERNEL_FRAMES);
    }
    return kernel_end + 1 < count ? &frames[kernel_end + 1] : NULL;
}

static void decode_branches(struct cursor *record, uint64_t sample_type, struct raw_branches *ret)
{
    uint64_t count = cursor_u64(record);
    count = MIN(count, UINT16_MAX);
    const void *entries = cursor_bytes(record, count * sizeof(struct perf_branch_entry));
    *ret = (struct raw_branches){entries, entries ? count : 0, sample_type};
}

/* Takes them off the end, since the fields before them are not all read if the code is 32-bit. */
static void decode_cost(struct cursor *record, struct overflow *overflow)
{
    struct cursor before = cursor_split(record, cursor_left(record) - 2 * sizeof(uint64_t));
    overflow->latency = cursor_u64(record);
    overflow->source = cursor_u64(record);
    if (!record->failed)
        *record = before;
}

/* A precise event's registers have its own instruction, and the rest of them may be from then or from the interrupt. */
static void restore_interrupted_pc(uint64_t interrupted_pc, struct event *event)
{
    uint64_t *pc = &event->sample.registers.values[REGISTER_PC];
    if (event->sample.outcome != WALK_MISSED || *pc == interrupted_pc)
        return;
    event->hit.has_mixed_registers = true;
    *pc = interrupted_pc;
}

uint16_t hit_flags(const struct perf_event_attr *attributes)
{
    return (attributes->precise_ip ? HIT_IS_PRECISE : 0) |
           (listed_attributes_are_fault(attributes) ? HIT_IS_FAULT : 0) |
           (attributes->sample_type & PERF_SAMPLE_ADDR ? HIT_HAS_DATA : 0);
}

void hit_take_overflow(uint16_t flags, const struct overflow *overflow, struct event *event)
{
    event->hit.precise_pc = flags & (HIT_IS_PRECISE | HIT_IS_EXACT) ? overflow->pc : 0;
    const uint64_t no_source = PERF_MEM_S(OP, NA) | PERF_MEM_S(LVL, NA);
    uint32_t known = (overflow->address || flags & HIT_IS_FAULT ? ACCESS_HAS_ADDRESS : 0) |
                     (overflow->latency ? ACCESS_HAS_LATENCY : 0) |
                     (overflow->source && (overflow->source & no_source) != no_source ? ACCESS_HAS_SOURCE : 0);
    if (!(flags & HIT_HAS_DATA) || !known)
        return;
    event->sample.access = (struct profile_access){
        .address = overflow->address,
        .instruction = overflow->pc,
        .source = known & ACCESS_HAS_SOURCE ? overflow->source : 0,
        .latency = (uint32_t)MIN(overflow->latency, UINT32_MAX),
        .flags = known | (flags & (HIT_IS_FAULT | HIT_IS_EXACT) ? ACCESS_IS_EXACT : 0),
    };
}

bool hit_record_decode(const struct perf_event_attr *attributes, struct cursor record, struct event *ret,
                       bool *has_user_chain_ret)
{
    uint64_t fields = attributes->sample_type;
    bool is_exact = perf_record_header(&record).misc & PERF_RECORD_MISC_EXACT_IP;
    cursor_u64(&record); /* the id */
    struct overflow overflow = {.pc = cursor_u64(&record)};
    *ret = (struct event){.kind = EVENT_HIT, .pid = cursor_u32(&record)};
    uint32_t tid = cursor_u32(&record);
    ret->tid = (int32_t)tid > 0 ? tid : ret->pid; /* late in its exit, a thread has given up its id */
    ret->time_ns = cursor_u64(&record);
    overflow.address = fields & PERF_SAMPLE_ADDR ? cursor_u64(&record) : 0;
    uint64_t period = fields & PERF_SAMPLE_PERIOD ? cursor_u64(&record) : 0;
    ret->hit = (struct raw_hit){.period = attributes->freq ? period : attributes->sample_period};

    const uint64_t *user_chain = decode_chain(&record, &ret->sample);
    if (fields & PERF_SAMPLE_BRANCH_STACK)
        decode_branches(&record, attributes->branch_sample_type, &ret->sample.branches);
    if (fields & PERF_SAMPLE_DATA_SRC)
        decode_cost(&record, &overflow);
    perf_record_decode_user_stack(&record, attributes->sample_regs_user, &ret->sample);
    hit_take_overflow(hit_flags(attributes) | (is_exact ? HIT_IS_EXACT : 0), &overflow, ret);
    if (attributes->precise_ip && user_chain)
        restore_interrupted_pc(*user_chain, ret);
    *has_user_chain_ret = user_chain;
    return !record.failed;
}
