#include "collect/ring.h"

#include <errno.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <sys/mman.h>

static void *map_or_null(size_t size, int protection, int fd, size_t offset)
{
    void *mapping = mmap(NULL, size, protection, MAP_SHARED, fd, (off_t)offset);
    return mapping == MAP_FAILED ? NULL : mapping;
}

static struct error *map_perf(struct ring *ring, size_t page_bytes)
{
    ring->unwrapped = malloc(UINT16_MAX);
    TRY_ALLOC(ring->unwrapped);
    ring->mapping_bytes = page_bytes + ring->data_bytes;
    ring->mapping = map_or_null(ring->mapping_bytes, PROT_READ | PROT_WRITE, ring->fd, 0);
    if (!ring->mapping)
        return error_system(errno, "cannot map a perf buffer of %zu KiB", ring->data_bytes / KIB);
    struct perf_event_mmap_page *control = ring->mapping;
    ring->head = (const uint64_t *)&control->data_head;
    ring->tail = (uint64_t *)&control->data_tail;
    return NULL;
}

/* A page that the reader writes, a page that the kernel writes, then the data twice over so that nothing wraps. */
static struct error *map_bpf(struct ring *ring, size_t page_bytes)
{
    ring->control_bytes = page_bytes;
    ring->mapping_bytes = page_bytes + 2 * ring->data_bytes;
    ring->control = map_or_null(page_bytes, PROT_READ | PROT_WRITE, ring->fd, 0);
    ring->mapping = ring->control ? map_or_null(ring->mapping_bytes, PROT_READ, ring->fd, page_bytes) : NULL;
    if (!ring->mapping)
        return error_system(errno, "cannot map a BPF ring");
    ring->head = ring->mapping;
    ring->tail = ring->control;
    return NULL;
}

struct error *ring_init(struct ring *ring, enum ring_kind kind, int fd, size_t data_bytes)
{
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    *ring = (struct ring){.kind = kind, .fd = fd, .data_bytes = data_bytes};
    struct error *error = kind == RING_PERF ? map_perf(ring, page_bytes) : map_bpf(ring, page_bytes);
    if (error)
        ring_deinit(ring);
    else
        ring->data = (const uint8_t *)ring->mapping + page_bytes;
    return error;
}

void ring_deinit(struct ring *ring)
{
    if (ring->mapping)
        munmap(ring->mapping, ring->mapping_bytes);
    if (ring->control)
        munmap(ring->control, ring->control_bytes);
    free(ring->unwrapped);
    *ring = (struct ring){0};
}

void ring_refresh(struct ring *ring)
{
    ring->end = __atomic_load_n(ring->head, __ATOMIC_ACQUIRE);
}

static struct cursor peek_perf(struct ring *ring, size_t offset)
{
    const struct perf_event_header *header = (const void *)(ring->data + offset);
    size_t before_end = ring->data_bytes - offset;
    if (header->size <= before_end)
        return cursor_of(header, header->size);
    memcpy(ring->unwrapped, header, before_end);
    memcpy(ring->unwrapped + before_end, ring->data, header->size - before_end);
    return cursor_of(ring->unwrapped, header->size);
}

bool ring_peek(struct ring *ring, struct cursor *ret)
{
    if (ring->position == ring->end)
        return false;
    size_t offset = ring->position & (ring->data_bytes - 1);
    if (ring->kind == RING_PERF) {
        *ret = peek_perf(ring, offset);
        return true;
    }
    /* dwell's programs never discard a record that they have reserved. */
    uint32_t length = __atomic_load_n((const uint32_t *)(ring->data + offset), __ATOMIC_ACQUIRE);
    if (length & BPF_RINGBUF_BUSY_BIT)
        return false;
    *ret = cursor_of(ring->data + offset + BPF_RINGBUF_HDR_SZ, length);
    return true;
}

void ring_advance(struct ring *ring, const struct cursor *record)
{
    size_t size = cursor_left(record) + (ring->kind == RING_BPF ? BPF_RINGBUF_HDR_SZ : 0);
    ring->position += (size + 7) & ~(size_t)7;
}

void ring_release(struct ring *ring)
{
    __atomic_store_n(ring->tail, ring->position, __ATOMIC_RELEASE);
}
