#include "format/perf_data/sample.h"

#define WORD_BYTES sizeof(uint64_t)

/* Of the fields in `which` that are present, each of which is a word. */
static size_t bytes_of(uint64_t present, uint64_t which)
{
    return (size_t)__builtin_popcountll(present & which) * WORD_BYTES;
}

static uint64_t read_if(struct cursor *record, uint64_t present)
{
    return present ? cursor_u64(record) : 0;
}

/* perf sees to it that all events have their ids in one place. What it has made up itself has the id 0. */
static const struct data_event *find_event(const struct data_header *header, struct cursor body, bool is_sample)
{
    const struct data_event *first = header->events.items;
    if (header->events.count < 2 || !(is_sample || first->attributes.sample_id_all))
        return first;
    uint64_t type = first->attributes.sample_type;
    if (type & PERF_SAMPLE_IDENTIFIER)
        cursor_bytes(&body, is_sample ? 0 : cursor_left(&body) - WORD_BYTES);
    else if (!(type & PERF_SAMPLE_ID))
        return first;
    else if (is_sample)
        cursor_bytes(&body, bytes_of(type, PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR));
    else
        cursor_bytes(&body,
                     cursor_left(&body) - bytes_of(type, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    uint64_t id = cursor_u64(&body);
    return id ? data_header_event(header, id) : first;
}

bool data_stamp_read(const struct data_header *header, const struct data_record *record, struct data_stamp *ret)
{
    struct cursor body = data_record_body(record);
    bool is_sample = record->type == PERF_RECORD_SAMPLE;
    *ret = (struct data_stamp){.event = find_event(header, body, is_sample), .pid = DATA_NO_TASK, .tid = DATA_NO_TASK};
    if (!ret->event || !(is_sample || ret->event->attributes.sample_id_all))
        return ret->event != NULL;

    uint64_t type = ret->event->attributes.sample_type;
    if (is_sample) {
        read_if(&body, type & PERF_SAMPLE_IDENTIFIER);
        ret->ip = read_if(&body, type & PERF_SAMPLE_IP);
    } else {
        const uint64_t at_end = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |
                                PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER;
        cursor_bytes(&body, cursor_left(&body) - bytes_of(type, at_end));
    }
    if (type & PERF_SAMPLE_TID) {
        ret->pid = cursor_u32(&body);
        ret->tid = cursor_u32(&body);
    }
    /* `perf record --off-cpu` dates its totals to the end of time. */
    uint64_t time_ns = read_if(&body, type & PERF_SAMPLE_TIME);
    ret->time_ns = time_ns <= INT64_MAX ? time_ns : 0;
    ret->rest = body;
    return !body.failed;
}

struct cursor data_read_array(struct cursor *record, size_t item_bytes)
{
    uint64_t count = cursor_u64(record);
    return cursor_split(record, MIN(count, UINT16_MAX) * item_bytes);
}

static void read_values(struct cursor *record, uint64_t format, struct data_sample *sample)
{
    size_t times_bytes = bytes_of(format, PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
    uint64_t count = 1;
    sample->value_id_at = WORD_BYTES;
    if (format & PERF_FORMAT_GROUP) {
        count = cursor_u64(record);
        cursor_bytes(record, times_bytes);
    } else {
        sample->value_id_at += times_bytes;
    }
    sample->value_bytes = sample->value_id_at + bytes_of(format, PERF_FORMAT_ID | DATA_FORMAT_LOST);
    struct cursor values = cursor_split(record, MIN(count, UINT16_MAX) * sample->value_bytes);
    if (format & PERF_FORMAT_ID)
        sample->values = values;
}

static struct raw_branches read_branches(struct cursor *record, uint64_t branch_type)
{
    uint64_t count = cursor_u64(record);
    count = MIN(count, UINT16_MAX);
    read_if(record, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
    struct cursor branches = cursor_split(record, count * sizeof(struct perf_branch_entry));
    cursor_bytes(record, count * bytes_of(branch_type, DATA_BRANCH_COUNTERS));
    return (struct raw_branches){branches.at, cursor_left(&branches) / sizeof(struct perf_branch_entry), branch_type};
}

static void skip_user_state(struct cursor *record, const struct perf_event_attr *attributes)
{
    if (read_if(record, attributes->sample_type & PERF_SAMPLE_REGS_USER) != PERF_SAMPLE_REGS_ABI_NONE)
        cursor_bytes(record, bytes_of(attributes->sample_regs_user, UINT64_MAX));
    uint64_t stack_bytes = read_if(record, attributes->sample_type & PERF_SAMPLE_STACK_USER);
    cursor_bytes(record, stack_bytes);
    read_if(record, stack_bytes);
}

static bool is_page_fault(const struct perf_event_attr *attributes)
{
    uint64_t config = attributes->config;
    return attributes->type == PERF_TYPE_SOFTWARE &&
           (config == PERF_COUNT_SW_PAGE_FAULTS || config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
            config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
}

/* An event that knows nothing of memory writes these fields all the same: zeros, and a source that is not available. */
static void read_access(struct cursor rest, uint64_t address, struct data_sample *sample)
{
    const struct perf_event_attr *attributes = &sample->stamp.event->attributes;
    uint64_t type = attributes->sample_type;
    skip_user_state(&rest, attributes);
    uint64_t weight = read_if(&rest, type & PERF_SAMPLE_WEIGHT_TYPE);
    union perf_mem_data_src source = {.val = read_if(&rest, type & PERF_SAMPLE_DATA_SRC)};
    bool is_fault = is_page_fault(attributes), has_address = address || (is_fault && type & PERF_SAMPLE_ADDR);
    bool has_source = (source.mem_op | source.mem_lvl) & ~(PERF_MEM_OP_NA | PERF_MEM_LVL_NA);
    if (!has_address && !has_source)
        return;
    uint32_t latency = (uint32_t)(type & PERF_SAMPLE_WEIGHT_STRUCT ? weight : MIN(weight, UINT32_MAX));
    sample->access = (struct profile_access){
        .address = address,
        .instruction = sample->stamp.ip,
        .source = has_source ? source.val : 0,
        .latency = latency,
        .flags = (has_address ? ACCESS_HAS_ADDRESS : 0) | (latency ? ACCESS_HAS_LATENCY : 0) |
                 (has_source ? ACCESS_HAS_SOURCE : 0) | (is_fault || sample->is_precise ? ACCESS_IS_EXACT : 0),
    };
}

/* Whatever later kernels add comes after the source of the data, which is the last field of use here. */
bool data_sample_read(const struct data_header *header, const struct data_record *record, struct data_sample *ret)
{
    *ret = (struct data_sample){.mode = record->misc & PERF_RECORD_MISC_CPUMODE_MASK,
                                .is_precise = record->misc & PERF_RECORD_MISC_EXACT_IP};
    if (!data_stamp_read(header, record, &ret->stamp))
        return false;
    const struct perf_event_attr *attributes = &ret->stamp.event->attributes;
    uint64_t type = attributes->sample_type;
    struct cursor body = ret->stamp.rest;
    uint64_t address = read_if(&body, type & PERF_SAMPLE_ADDR);
    cursor_bytes(&body, bytes_of(type, PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU));
    ret->period = type & PERF_SAMPLE_PERIOD ? cursor_u64(&body) : attributes->freq ? 0 : attributes->sample_period;
    if (type & PERF_SAMPLE_READ)
        read_values(&body, attributes->read_format, ret);
    if (type & PERF_SAMPLE_CALLCHAIN)
        ret->chain = data_read_array(&body, WORD_BYTES);
    if (type & PERF_SAMPLE_RAW)
        ret->raw = cursor_split(&body, cursor_u32(&body));
    if (type & PERF_SAMPLE_BRANCH_STACK)
        ret->branches = read_branches(&body, attributes->branch_sample_type);
    if (type & PERF_SAMPLE_REGS_USER && type & PERF_SAMPLE_STACK_USER)
        ret->user = body;
    else if (type & PERF_SAMPLE_REGS_USER)
        ret->registers = body;
    if (type & (PERF_SAMPLE_ADDR | PERF_SAMPLE_DATA_SRC))
        read_access(body, address, ret);
    return !body.failed;
}
