#include "base/clock.h"
#include "base/map.h"
#include "format/jfr/jfr.h"
#include "format/jfr/writer.h"

#define FIRST_SPARE_KEY (UINT32_C(1) << 30) /* above any real thread id */

static void writer_deinit(struct jfr_writer *writer)
{
    buffer_deinit(&writer->events);
    free(writer->thread_keys);
    free(writer->used_stacks);
}

/* The converter shows a thread's key as its id. But a thread that was renamed needs a key for each name. */
static struct error *choose_thread_keys(struct jfr_writer *writer)
{
    const struct profile *profile = writer->view->profile;
    CLEANUP(map_deinit) struct map taken = {0};
    for (uint32_t row = (uint32_t)profile->threads.count; row-- > 0;) {
        struct profile_thread *thread = &profile->threads.items[row];
        bool is_free = thread->tid && thread->tid < FIRST_SPARE_KEY && !map_get(&taken, thread->tid);
        writer->thread_keys[row] = is_free ? thread->tid : FIRST_SPARE_KEY + row;
        TRY_ALLOC(map_put(&taken, thread->tid, thread));
    }
    return NULL;
}

static void put_recording(struct jfr_writer *writer)
{
    const struct profile *profile = writer->view->profile;
    const struct profile_info *info = &profile->info;
    size_t start = writer->events.length;
    JFR_PUT(&writer->events, JFR_DWELL_RECORDING, 0, info->complete, info->has_times, info->has_gaps, info->has_waits,
            info->user_only, info->counters[COUNTER_LOST_SAMPLES]);
    jfr_put_string(&writer->events, profile->strings.items[info->target]);
    jfr_end_event(&writer->events, start);
}

static void put_sample(struct jfr_writer *writer, const struct profile_sample *sample)
{
    struct buffer *events = &writer->events;
    const struct profile_wait *wait = &writer->view->profile->waits.items[sample->wait];
    size_t start = events->length;
    if (sample->wait)
        JFR_PUT(events, JFR_DWELL_WAIT, sample->time_ns, wait->length_ns);
    else
        JFR_PUT(events, JFR_DWELL_SAMPLE, sample->time_ns);
    JFR_PUT(events, writer->thread_keys[sample->thread], jfr_use_stack(writer, sample->stack), sample->metric + 1U,
            (sample->flags & SAMPLE_IN_WALL) != 0, (sample->flags & SAMPLE_DERIVED) != 0);
    jfr_put_double(events, sample->weight);
    if (sample->wait)
        JFR_PUT(events, wait->subject, wait->waker_thread ? writer->thread_keys[wait->waker_thread] : 0,
                wait->waker_stack ? jfr_use_stack(writer, wait->waker_stack) : 0, wait->owner_tid, wait->flags);
    else
        jfr_put_number(events, sample->repeats);
    jfr_end_event(events, start);
}

/* The descriptions come before the events, so that a file that is cut short can still be read. */
static struct error *write_chunk(struct jfr_writer *writer, const struct format_output *output)
{
    const struct profile_info *info = &writer->view->profile->info;
    CLEANUP(buffer_deinit) struct buffer start = {0};
    CLEANUP(buffer_deinit) struct buffer descriptions = {0};
    struct jfr_header header = {
        .major_version = JFR_MAJOR_VERSION,
        .metadata_offset = JFR_HEADER_BYTES,
        .start_unix_ns = info->start_unix_ns,
        .duration_ns = info->duration_ns,
        .ticks_per_second = SECOND_NS,
    };
    TRY(jfr_put_metadata(&descriptions));
    header.checkpoint_offset = JFR_HEADER_BYTES + descriptions.length;
    TRY(jfr_put_checkpoint(writer, &descriptions));
    header.chunk_bytes = JFR_HEADER_BYTES + descriptions.length + writer->events.length;
    jfr_put_header(&start, &header);
    TRY(format_flush(output, &start));
    TRY(format_flush(output, &descriptions));
    return format_flush(output, &writer->events);
}

struct error *jfr_write(const struct view *view, const struct format_output *output)
{
    const struct profile *profile = view->profile;
    CLEANUP(writer_deinit)
    struct jfr_writer writer = {
        .view = view,
        .as_async_profiler = output->as_async_profiler,
        .thread_keys = calloc(profile->threads.count, sizeof(*writer.thread_keys)),
        .used_stacks = calloc(profile->stacks.count, sizeof(*writer.used_stacks)),
    };
    TRY_ALLOC(writer.thread_keys && writer.used_stacks);
    TRY(choose_thread_keys(&writer));
    put_recording(&writer);
    VECTOR_EACH(sample, &profile->samples) {
        if (!(sample->flags & SAMPLE_OF_BLOCKS))
            put_sample(&writer, sample);
    }
    TRY(jfr_put_heap(&writer));
    TRY(jfr_put_common_events(&writer));
    return write_chunk(&writer, output);
}
