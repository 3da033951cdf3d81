/* dwell's own events of memory. */
#include "format/jfr/reader.h"
#include "profile/heap.h"

#define MAX_BLOCK_VALUE (UINT64_C(1) << 62) /* as in a .dwell file */

void jfr_read_dwell_heap(struct jfr_reader *reader, const struct jfr_record *event)
{
    struct profile_info *info = &reader->profile->info;
    reader->heap_count++;
    info->has_blocks = true;
    info->peak_is_marked = event->values[FIELD_PEAK_IS_MARKED] != 0;
    info->alloc_interval_bytes = MAX(info->alloc_interval_bytes, event->values[FIELD_INTERVAL]);
    info->counters[COUNTER_LOST_BLOCKS] += event->values[FIELD_LOST_SAMPLES];
    info->counters[COUNTER_LOST_FREES] += event->values[FIELD_LOST_FREES];
    info->counters[COUNTER_THINNED_BLOCKS] += event->values[FIELD_THINNED_SAMPLES];
    info->counters[COUNTER_UNHOOKED_PROGRAMS] += event->values[FIELD_UNHOOKED_PROGRAMS];
}

struct error *jfr_read_dwell_block(struct jfr_reader *reader, const struct jfr_record *event, bool *valid_ret)
{
    const uint64_t *values = event->values;
    uint64_t time_ns = jfr_time_ns(reader->chunk, values[FIELD_START_TIME]);
    uint64_t age_ns = jfr_span_ns(reader->chunk, values[FIELD_AGE]);
    struct profile_block block = {
        .id = values[FIELD_ID],
        .time_ns = (int64_t)(time_ns - age_ns),
        .lifetime_ns = jfr_span_ns(reader->chunk, values[FIELD_LIFETIME]),
        .size_bytes = values[FIELD_SIZE],
        .bytes = (double)values[FIELD_AMOUNT],
        .samples = (uint32_t)values[FIELD_SAMPLES],
        .fate = (uint8_t)MIN(values[FIELD_FATE], (uint64_t)FATE_UNKNOWN),
        .flags = (uint8_t)values[FIELD_FLAGS],
    };
    memcpy(&block.count, &values[FIELD_CALLS], sizeof(block.count));
    *valid_ret = reader->heap_count &&
                 (time_ns | age_ns | block.lifetime_ns | block.size_bytes | values[FIELD_AMOUNT]) < MAX_BLOCK_VALUE &&
                 block.samples && (!block.id || block.samples == 1) && block.count >= 1 && block.count <= 0x1p64;
    if (!*valid_ret)
        return NULL;
    struct profile_sample place;
    TRY(jfr_place_sample(reader, event, &place));
    block.stack = place.stack;
    block.thread = place.thread;
    TRY_ALLOC(VECTOR_PUSH(&reader->profile->blocks, block));
    return NULL;
}

struct error *jfr_read_dwell_footprint(struct jfr_reader *reader, const struct jfr_record *event)
{
    struct profile_footprint footprint = {
        .time_ns = jfr_time_ns(reader->chunk, event->values[FIELD_START_TIME]),
        .resident_bytes = event->values[FIELD_SIZE],
        .pid = (uint32_t)event->values[FIELD_PID],
    };
    TRY_ALLOC(VECTOR_PUSH(&reader->profile->footprints, footprint));
    return NULL;
}

struct error *jfr_settle_heap(struct jfr_reader *reader)
{
    struct profile *profile = reader->profile;
    uint64_t start_ns = profile->info.start_unix_ns;
    VECTOR_EACH(block, &profile->blocks)
        block->time_ns = MAX(block->time_ns - (int64_t)MIN(start_ns, MAX_BLOCK_VALUE), 1 - (int64_t)MAX_BLOCK_VALUE);
    VECTOR_EACH(footprint, &profile->footprints)
        footprint->time_ns -= MIN(footprint->time_ns, start_ns);
    if (reader->heap_count < 2)
        return heap_derive(profile);
    profile->info.has_gaps |= reader->covered_ns < profile->info.duration_ns;
    return heap_join(profile);
}
