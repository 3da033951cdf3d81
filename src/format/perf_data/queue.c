#include "format/perf_data/queue.h"

#include "base/radix.h"
#include "base/search.h"

/* Two rounds of 256 CPUs with perf's default buffers. Files before perf 3.17 have no rounds. */
#define COPY_LIMIT_BYTES (256 * MIB)
#define RECORD_LIMIT (1 << 21)

enum {
    PREFETCH_BYTES = 1024,
    CACHE_LINE_BYTES = 64,
};

struct queued_record {
    uint64_t time_ns;
    uint64_t offset;
    const uint8_t *bytes;
    uint32_t type;
    uint16_t misc, size;
    uint8_t *copy; /* or NULL */
};

void data_queue_deinit(struct data_queue *queue)
{
    VECTOR_EACH(queued, &queue->records)
        free(queued->copy);
    vector_deinit(&queue->records);
}

/* A record's fields and innermost frames come first. Waiting for them would take as long as the walk. */
static void prefetch(const struct queued_record *queued)
{
    for (size_t at = 0; at < MIN(queued->size, PREFETCH_BYTES); at += CACHE_LINE_BYTES)
        __builtin_prefetch(queued->bytes + at);
}

/* The records have been sorted. */
static struct error *pass_on(struct data_queue *queue, size_t count)
{
    if (!count)
        return NULL;
    struct queued_record *records = queue->records.items;
    for (struct queued_record *queued = records; queued < records + count; queued++) {
        struct data_record record = {.type = queued->type,
                                     .misc = queued->misc,
                                     .offset = queued->offset,
                                     .bytes = cursor_of(queued->bytes, queued->size)};
        if (queued + 1 < records + count)
            prefetch(queued + 1);
        TRY(queue->handle(queue->context, &record));
        queue->copied_bytes -= queued->copy ? queued->size : 0;
        free(TAKE(queued->copy));
    }
    queue->records.count -= count;
    memmove(records, records + count, queue->records.count * sizeof(*records));
    return NULL;
}

static struct error *make_room(struct data_queue *queue)
{
    TRY_ALLOC(VECTOR_RADIX_SORT(&queue->records));
    size_t count = 0;
    for (size_t bytes = 0; count < queue->records.count / 2 || bytes < queue->copied_bytes / 2; count++)
        bytes += queue->records.items[count].copy ? queue->records.items[count].size : 0;
    queue->forced_ns = queue->records.items[count - 1].time_ns;
    return pass_on(queue, count);
}

struct error *data_queue_add(struct data_queue *queue, const struct data_record *record, uint64_t time_ns)
{
    if (queue->copied_bytes > COPY_LIMIT_BYTES || queue->records.count == RECORD_LIMIT)
        TRY(make_room(queue));
    queue->late_count += time_ns < queue->forced_ns;
    queue->newest_ns = MAX(queue->newest_ns, time_ns);
    TRY_ALLOC(VECTOR_RESERVE(&queue->records, 1));
    struct queued_record *queued = &queue->records.items[queue->records.count];
    *queued = (struct queued_record){.time_ns = time_ns,
                                     .offset = record->offset,
                                     .bytes = record->bytes.at,
                                     .type = record->type,
                                     .misc = record->misc,
                                     .size = (uint16_t)cursor_left(&record->bytes)};
    if (!record->lasts) {
        TRY_ALLOC(queued->copy = malloc(queued->size));
        queued->bytes = memcpy(queued->copy, record->bytes.at, queued->size);
        queue->copied_bytes += queued->size;
    }
    queue->records.count++;
    return NULL;
}

struct error *data_queue_end_round(struct data_queue *queue)
{
    TRY_ALLOC(VECTOR_RADIX_SORT(&queue->records));
    size_t count = VECTOR_COUNT_UP_TO(&queue->records, time_ns, queue->round_ns);
    queue->round_ns = queue->newest_ns;
    return pass_on(queue, count);
}

struct error *data_queue_drain(struct data_queue *queue)
{
    queue->round_ns = UINT64_MAX;
    return data_queue_end_round(queue);
}
