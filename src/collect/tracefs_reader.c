#include "collect/tracefs_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "process/proc.h"

#define QUEUE_BYTES (48 * MIB)

enum {
    LONGEST_ROUND_MS = 100,
    SHORTEST_ROUND_MS = 1, /* before Linux 6.1, a buffer is readable as soon as it has one event */
    READER_NICENESS = -10,
};

struct slot {
    uint64_t lost_events;
    uint32_t cpu, size;
    char page[]; /* as long as the machine's: a shorter read would give a part of one */
};

static size_t slot_bytes(void)
{
    return sizeof(struct slot) + (size_t)getpagesize();
}

struct cpu_buffer {
    int fd;
    uint16_t cpu;
    uint64_t lost_events; /* that have been told of */
};

struct tracefs_reader {
    int instance_fd, stop_fd;
    int64_t clock_offset_ns;
    VECTOR(struct cpu_buffer) buffers;
    VECTOR(struct pollfd) watched; /* `stop_fd`, then the buffers */
    pthread_t thread;
    bool has_thread;

    pthread_mutex_t lock; /* over the rest */
    size_t turn;          /* the buffer that is read next */
    struct tracefs_pages queue;
    struct error *error;
};

bool tracefs_pages_next(struct tracefs_pages *pages, struct tracefs_page *ret)
{
    if (pages->next == pages->bytes.length)
        return false;
    const struct slot *slot = (const void *)(pages->bytes.bytes + pages->next);
    pages->next += slot_bytes();
    *ret =
        (struct tracefs_page){ring_page_open((struct text){slot->page, slot->size}, sizeof(long)), (uint16_t)slot->cpu};
    ret->ring.lost_events = slot->lost_events;
    return true;
}

static struct error *open_buffer(struct tracefs_reader *reader, uint16_t cpu)
{
    char path[64];
    snprintf(path, sizeof(path), "per_cpu/cpu%u/trace_pipe_raw", cpu);
    AUTO_CLOSE int fd = openat(reader->instance_fd, path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
    if (fd < 0)
        return errno == ENOENT || errno == ENODEV ? NULL : error_system(errno, "cannot read %s in tracefs", path);
    TRY_ALLOC(VECTOR_PUSH(&reader->watched, (struct pollfd){fd, POLLIN}));
    TRY_ALLOC(VECTOR_PUSH(&reader->buffers, (struct cpu_buffer){.fd = fd, .cpu = cpu}));
    take_descriptor(&fd);
    return NULL;
}

struct error *tracefs_reader_create(const struct tracefs_instance *instance, struct tracefs_reader **ret)
{
    CLEANUP(tracefs_reader_destroy_pointer) struct tracefs_reader *reader = malloc(sizeof(*reader));
    TRY_ALLOC(reader);
    *reader = (struct tracefs_reader){
        .instance_fd = instance->fd, .clock_offset_ns = proc_own_clock_offset_ns(), .lock = PTHREAD_MUTEX_INITIALIZER};
    reader->stop_fd = eventfd(0, EFD_CLOEXEC);
    if (reader->stop_fd < 0)
        return error_system(errno, "eventfd");
    TRY_ALLOC(VECTOR_PUSH(&reader->watched, (struct pollfd){reader->stop_fd, POLLIN}));
    for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_CONF); cpu < count; cpu++)
        TRY(open_buffer(reader, (uint16_t)cpu));
    *ret = TAKE(reader);
    return NULL;
}

void tracefs_reader_destroy(struct tracefs_reader *reader)
{
    tracefs_reader_stop(reader);
    VECTOR_EACH(buffer, &reader->buffers)
        close(buffer->fd);
    vector_deinit(&reader->buffers);
    vector_deinit(&reader->watched);
    close_descriptor(&reader->stop_fd);
    buffer_deinit(&reader->queue.bytes);
    error_free(reader->error);
    free(reader);
}

uint64_t tracefs_reader_now_ns(const struct tracefs_reader *reader)
{
    return clock_now_ns(CLOCK_MONOTONIC) - (uint64_t)reader->clock_offset_ns;
}

static uint64_t find_count(const struct buffer *statistics, const char *label)
{
    const char *line = strstr(buffer_string(statistics), label);
    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

/* A full page has no room for the number, but the CPU's statistics have the total. */
static struct error *count_losses(const struct tracefs_reader *reader, struct cpu_buffer *buffer, uint64_t *ret)
{
    char path[64];
    snprintf(path, sizeof(path), "per_cpu/cpu%u/stats", buffer->cpu);
    CLEANUP(buffer_deinit) struct buffer statistics = {0};
    TRY(tracefs_read(reader->instance_fd, path, &statistics));
    /* The second counts those of interrupts that filled the whole buffer while an event was being written. */
    uint64_t total = find_count(&statistics, "\noverrun:") + find_count(&statistics, "\ncommit overrun:");
    *ret = total - MIN(total, buffer->lost_events);
    buffer->lost_events += *ret;
    return NULL;
}

/* Stops at `until_ns`, since reading can itself make events, and the buffer would then never be empty. */
static struct error *read_buffer(struct tracefs_reader *reader, struct cpu_buffer *buffer, uint64_t until_ns)
{
    struct buffer *queue = &reader->queue.bytes;
    while (queue->length < QUEUE_BYTES) {
        struct slot *slot = buffer_extend(queue, slot_bytes());
        TRY_ALLOC(slot);
        ssize_t size = TEMP_FAILURE_RETRY(read(buffer->fd, slot->page, slot_bytes() - sizeof(*slot)));
        if (size <= 0) {
            queue->length -= slot_bytes();
            bool is_empty = size == 0 || errno == EAGAIN || errno == ENODEV; /* or its CPU has never been online */
            return is_empty ? NULL : error_system(errno, "cannot read the events of CPU %u", buffer->cpu);
        }
        slot->cpu = buffer->cpu;
        slot->size = (uint32_t)size;
        slot->lost_events = 0;
        struct ring_page page = ring_page_open((struct text){slot->page, slot->size}, sizeof(long));
        TRY(page.follows_loss ? count_losses(reader, buffer, &slot->lost_events) : NULL);
        if (page.time > until_ns)
            break;
    }
    return NULL;
}

static struct error *read_round(struct tracefs_reader *reader)
{
    uint64_t now_ns = tracefs_reader_now_ns(reader);
    for (size_t i = 0; i < reader->buffers.count && reader->queue.bytes.length < QUEUE_BYTES; i++)
        TRY(read_buffer(reader, &reader->buffers.items[reader->turn++ % reader->buffers.count], now_ns));
    if (reader->queue.bytes.length < QUEUE_BYTES)
        reader->queue.settled_ns = now_ns;
    return NULL;
}

/* False if it is time to stop. */
static bool await_round(struct tracefs_reader *reader)
{
    struct pollfd *watched = reader->watched.items;
    if (poll(watched, 1, SHORTEST_ROUND_MS) <= 0)
        poll(watched, reader->watched.count, LONGEST_ROUND_MS);
    for (size_t i = 1; i < reader->watched.count; i++) {
        if (watched[i].revents & POLLERR) /* an offline CPU's, which is still read each round */
            watched[i].fd = -1;
    }
    return !watched[0].revents;
}

static void *run(void *context)
{
    struct tracefs_reader *reader = context;
    pthread_setname_np(pthread_self(), "dwell reader");
    if (getpriority(PRIO_PROCESS, 0) == 0) /* of this thread, unless the user has chosen */
        setpriority(PRIO_PROCESS, 0, READER_NICENESS);
    for (bool failed = false; !failed && await_round(reader);) {
        pthread_mutex_lock(&reader->lock);
        failed = (reader->error = read_round(reader));
        pthread_mutex_unlock(&reader->lock);
    }
    return NULL;
}

struct error *tracefs_reader_start(struct tracefs_reader *reader)
{
    int code = pthread_create(&reader->thread, NULL, run, reader);
    reader->has_thread = !code;
    return code ? error_system(code, "cannot start a thread") : NULL;
}

void tracefs_reader_stop(struct tracefs_reader *reader)
{
    if (!reader->has_thread)
        return;
    eventfd_write(reader->stop_fd, 1);
    pthread_join(reader->thread, NULL);
    pthread_mutex_lock(&reader->lock);
    reader->has_thread = false;
    pthread_mutex_unlock(&reader->lock);
}

struct error *tracefs_reader_take(struct tracefs_reader *reader, struct tracefs_pages *pages)
{
    struct buffer spare = pages->bytes;
    buffer_clear(&spare);
    pthread_mutex_lock(&reader->lock);
    struct error *error = reader->error || reader->has_thread ? TAKE(reader->error) : read_round(reader);
    *pages = reader->queue;
    reader->queue.bytes = spare;
    pthread_mutex_unlock(&reader->lock);
    return error;
}
