/* Memory: exactly in dwell's events, and as mallocs and frees in async-profiler's. */
#include "format/jfr/writer.h"
#include "profile/heap.h"

#define ALIGNMENT_BYTES UINT64_C(16)

struct allocation {
    uint64_t time_ns, end_ns, address, bytes;
    uint32_t stack, thread;
};

static void put_malloc(struct jfr_writer *writer, struct allocation block)
{
    JFR_PUT_EVENT(&writer->events, JFR_MALLOC, block.time_ns, writer->thread_keys[block.thread],
                  jfr_use_stack(writer, block.stack), block.address, block.bytes);
}

/* Readers sort by time, so it must not tie with its malloc. */
static void put_free(struct jfr_writer *writer, struct allocation block)
{
    JFR_PUT_EVENT(&writer->events, JFR_FREE, MAX(block.end_ns, block.time_ns + 1), writer->thread_keys[block.thread], 0,
                  block.address);
}

/* A sample does not know when it was freed, so its free follows at once. */
static void put_sample(struct jfr_writer *writer, const struct profile_sample *sample, uint64_t bytes, bool is_freed)
{
    struct allocation block = {
        .time_ns = sample->time_ns,
        .address = (uint64_t)(sample - writer->view->profile->samples.items + 1) * ALIGNMENT_BYTES,
        .bytes = bytes,
        .stack = sample->stack,
        .thread = sample->thread,
    };
    if (bytes)
        put_malloc(writer, block);
    if (bytes && is_freed)
        put_free(writer, block);
}

/* For each stack, all mallocs add up to METRIC_ALLOC, and those without a free to METRIC_LIVE. */
static struct error *put_samples(struct jfr_writer *writer)
{
    const struct profile *profile = writer->view->profile;
    size_t alloc = profile_find_metric(profile, METRIC_ALLOC), live = profile_find_metric(profile, METRIC_LIVE);
    AUTO_FREE uint64_t *written = calloc(profile->stacks.count, sizeof(*written));
    TRY_ALLOC(written);
    VECTOR_EACH(sample, &profile->samples) {
        if (sample->metric == live && !(sample->flags & SAMPLE_OF_BLOCKS)) {
            put_sample(writer, sample, jfr_whole(sample->weight), false);
            written[sample->stack] += jfr_whole(sample->weight);
        }
    }
    VECTOR_EACH(sample, &profile->samples) {
        if (sample->metric == alloc && !(sample->flags & SAMPLE_OF_BLOCKS)) {
            uint64_t bytes = jfr_whole(sample->weight), covered = MIN(bytes, written[sample->stack]);
            written[sample->stack] -= covered;
            put_sample(writer, sample, bytes - covered, true);
        }
    }
    return NULL;
}

/* A block has the same address in each file of a loop, so in files that are joined a later free finds it. */
static uint64_t address_of(const struct profile *profile, const struct profile_block *block)
{
    if (!block->id)
        return (uint64_t)(profile->samples.count + 1 + (size_t)(block - profile->blocks.items)) * ALIGNMENT_BYTES;
    return block_identity(profile, block) >> 1 & -ALIGNMENT_BYTES;
}

static void put_calls(struct jfr_writer *writer, const struct profile_block *block, bool has_alloc)
{
    struct allocation calls = {
        .time_ns = (uint64_t)MAX(block->time_ns, 0),
        .end_ns = (uint64_t)MAX(block_end_ns(block), 0),
        .address = address_of(writer->view->profile, block),
        .bytes = jfr_whole(block->bytes),
        .stack = block->stack,
        .thread = block->thread,
    };
    if (block_is_live(block) || (has_alloc && block_counts_in(block, HEAP_ALLOC)))
        put_malloc(writer, calls);
    if (!block_is_live(block) && has_alloc)
        put_free(writer, calls);
}

static void put_block(struct jfr_writer *writer, const struct profile_block *block)
{
    struct buffer *events = &writer->events;
    size_t start = events->length;
    uint64_t time_ns = (uint64_t)MAX(block->time_ns, 0);
    JFR_PUT(events, JFR_DWELL_BLOCK, time_ns, writer->thread_keys[block->thread], jfr_use_stack(writer, block->stack),
            block->id, time_ns - (uint64_t)block->time_ns, block->lifetime_ns, block->size_bytes,
            jfr_whole(block->bytes), block->samples, block->fate, block->flags);
    jfr_put_double(events, block->count);
    jfr_end_event(events, start);
}

struct error *jfr_put_heap(struct jfr_writer *writer)
{
    const struct profile *profile = writer->view->profile;
    const struct profile_info *info = &profile->info;
    if (info->has_blocks)
        JFR_PUT_EVENT(&writer->events, JFR_DWELL_HEAP, 0, info->alloc_interval_bytes, info->peak_is_marked,
                      info->counters[COUNTER_LOST_BLOCKS], info->counters[COUNTER_LOST_FREES],
                      info->counters[COUNTER_THINNED_BLOCKS], info->counters[COUNTER_UNHOOKED_PROGRAMS]);
    bool has_alloc = profile_find_metric(profile, METRIC_ALLOC) < profile->metrics.count;
    VECTOR_EACH(block, &profile->blocks) {
        put_block(writer, block);
        put_calls(writer, block, has_alloc);
    }
    VECTOR_EACH(footprint, &profile->footprints)
        JFR_PUT_EVENT(&writer->events, JFR_DWELL_FOOTPRINT, footprint->time_ns, footprint->pid,
                      footprint->resident_bytes);
    return put_samples(writer);
}
