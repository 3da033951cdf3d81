#include "format/perf_data/read_ahead.h"

#include <pthread.h>
#include <semaphore.h>

#include "base/vector.h"

#define BATCH_BYTES MIB
#define LARGEST_RECORD_BYTES (64 * KIB)

enum {
    BATCHES = 4
};

struct batch {
    VECTOR(struct data_record) records; /* the last batch ends in an empty one, or else has an error */
    struct error *error;
    uint8_t copies[BATCH_BYTES + LARGEST_RECORD_BYTES]; /* of the records that do not last */
};

struct read_ahead {
    struct data_records *source;
    pthread_t thread;
    bool has_thread;
    sem_t empty, full; /* how many batches are so */
    bool is_stopping;
    struct batch *current; /* the one that is being given out, or NULL */
    size_t next_record, next_batch;
    struct batch batches[BATCHES];
};

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static struct error *fill(struct batch *batch, struct data_records *source, bool *ended_ret)
{
    batch->records.count = 0;
    for (size_t bytes = 0; bytes < BATCH_BYTES && !*ended_ret;) {
        struct data_record record;
        TRY(data_records_next(source, &record));
        size_t size = cursor_left(&record.bytes);
        if (size && !record.lasts)
            record.bytes = cursor_of(memcpy(batch->copies + bytes, record.bytes.at, size), size);
        TRY_ALLOC(VECTOR_PUSH(&batch->records, record));
        bytes += size;
        *ended_ret = !size;
    }
    return NULL;
}

static void *run(void *context)
{
    struct read_ahead *ahead = context;
    bool ended = false;
    for (size_t turn = 0; !ended; turn++) {
        await(&ahead->empty);
        if (__atomic_load_n(&ahead->is_stopping, __ATOMIC_RELAXED))
            break;
        struct batch *batch = &ahead->batches[turn % BATCHES];
        batch->error = fill(batch, ahead->source, &ended);
        ended |= batch->error != NULL;
        sem_post(&ahead->full);
    }
    return NULL;
}

struct error *read_ahead_create(struct data_records *records, struct read_ahead **ret)
{
    CLEANUP(read_ahead_destroy_pointer) struct read_ahead *ahead = calloc(1, sizeof(*ahead));
    TRY_ALLOC(ahead);
    ahead->source = records;
    sem_init(&ahead->empty, 0, BATCHES);
    sem_init(&ahead->full, 0, 0);
    int code = pthread_create(&ahead->thread, NULL, run, ahead);
    if (code)
        return error_system(code, "cannot start a thread");
    ahead->has_thread = true;
    *ret = TAKE(ahead);
    return NULL;
}

void read_ahead_destroy(struct read_ahead *ahead)
{
    if (ahead->has_thread) {
        __atomic_store_n(&ahead->is_stopping, true, __ATOMIC_RELAXED);
        sem_post(&ahead->empty);
        pthread_join(ahead->thread, NULL);
    }
    for (size_t i = 0; i < BATCHES; i++) {
        vector_deinit(&ahead->batches[i].records);
        error_free(ahead->batches[i].error);
    }
    sem_destroy(&ahead->empty);
    sem_destroy(&ahead->full);
    free(ahead);
}

struct error *read_ahead_next(struct read_ahead *ahead, struct data_record *ret)
{
    while (!ahead->current || ahead->next_record == ahead->current->records.count) {
        if (ahead->current) {
            TRY(TAKE(ahead->current->error));
            sem_post(&ahead->empty);
        }
        await(&ahead->full);
        ahead->current = &ahead->batches[ahead->next_batch++ % BATCHES];
        ahead->next_record = 0;
    }
    *ret = ahead->current->records.items[ahead->next_record++];
    return NULL;
}
