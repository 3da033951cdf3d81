#include "collect/ring_set.h"

#include <errno.h>
#include <linux/limits.h>
#include <poll.h>
#include <sys/epoll.h>

#include "base/clock.h"
#include "collect/bpf_record.h"
#include "collect/hit_record.h"
#include "collect/perf_record.h"

/* A mapping with the longest path. */
#define LARGEST_SIDE_BAND_RECORD_BYTES (PATH_MAX + 128)

/* A switch, and before it word of those that were lost. */
#define LARGEST_SWITCH_RECORDS_BYTES 80

struct member {
    struct ring ring;
    enum ring_role role;
    uint64_t full_at; /* the position after which a side band had no more room, or 0 */

    /* Of a ring of switches. */
    uint64_t last_ns, last_start; /* the time of the last record, and the position at which the last round began */
    bool in_gap, gap_is_told;     /* the second: one has begun since the last record */
};

struct pending {
    uint64_t time_ns;
    size_t arrival; /* keeps records of one time in their ring's order */
    struct cursor record;
    const struct member *source; /* NULL for an edge of a gap */
    enum event_kind edge;
};

struct ring_set {
    VECTOR(struct member) members;
    VECTOR(struct pending) pending;
    struct heap_reader *heap; /* or NULL */
    const struct hit_set *hits;
    int epoll_fds[2]; /* for rings that are filling, and for the side band */
    struct collector_losses losses;
    uint64_t gaps;
};

struct error *ring_set_create(struct ring_set **ret)
{
    CLEANUP(ring_set_destroy_pointer) struct ring_set *set = malloc(sizeof(*set));
    TRY_ALLOC(set);
    *set = (struct ring_set){.epoll_fds = {epoll_create1(EPOLL_CLOEXEC), epoll_create1(EPOLL_CLOEXEC)}};
    if (set->epoll_fds[0] < 0 || set->epoll_fds[1] < 0)
        return error_system(errno, "epoll_create1");
    *ret = TAKE(set);
    return NULL;
}

void ring_set_destroy(struct ring_set *set)
{
    VECTOR_EACH(member, &set->members)
        ring_deinit(&member->ring);
    vector_deinit(&set->members);
    vector_deinit(&set->pending);
    close_descriptor(&set->epoll_fds[0]);
    close_descriptor(&set->epoll_fds[1]);
    free(set);
}

struct error *ring_set_add(struct ring_set *set, struct ring ring, enum ring_role role)
{
    if (!VECTOR_PUSH(&set->members, (struct member){ring, role})) {
        ring_deinit(&ring);
        return error_no_memory();
    }
    /* Edge-triggered, because a BPF ring is readable whenever it is not empty, wake-up or no. */
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
    if (ring.fd >= 0 && epoll_ctl(set->epoll_fds[role == RING_OF_SIDE_BAND], EPOLL_CTL_ADD, ring.fd, &interest))
        return error_system(errno, "cannot wait for a ring");
    return NULL;
}

struct error *ring_set_add_heap(struct ring_set *set, struct heap_reader *heap)
{
    struct epoll_event interest = {.events = EPOLLIN | EPOLLET};
    if (epoll_ctl(set->epoll_fds[0], EPOLL_CTL_ADD, heap_reader_fd(heap), &interest))
        return error_system(errno, "cannot wait for the allocation hook");
    set->heap = heap;
    return NULL;
}

void ring_set_add_hits(struct ring_set *set, const struct hit_set *hits)
{
    set->hits = hits;
}

bool ring_set_wait(struct ring_set *set, int other_fd, uint64_t timeout_ns, bool eager)
{
    struct pollfd watched[] = {
        {.fd = set->epoll_fds[0], .events = POLLIN},
        {.fd = eager ? set->epoll_fds[1] : -1, .events = POLLIN},
        {.fd = other_fd, .events = POLLIN},
    };
    struct timespec timeout = {(time_t)(timeout_ns / SECOND_NS), (long)(timeout_ns % SECOND_NS)};
    if (ppoll(watched, ARRAY_SIZE(watched), &timeout, NULL) <= 0)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(set->epoll_fds); i++) {
        struct epoll_event edges[64];
        if (watched[i].revents)
            epoll_wait(watched[i].fd, edges, ARRAY_SIZE(edges), 0);
    }
    return watched[2].revents;
}

static struct error *add_pending(struct ring_set *set, struct pending pending)
{
    pending.arrival = set->pending.count;
    TRY_ALLOC(VECTOR_PUSH(&set->pending, pending));
    return NULL;
}

static uint64_t time_of(const struct member *member, struct cursor record)
{
    if (member->ring.kind == RING_BPF)
        return bpf_record_time_ns(record);
    return member->role == RING_OF_HITS ? hit_record_time_ns(record) : perf_record_time_ns(record);
}

static struct error *gather(struct ring_set *set, struct member *member, uint64_t until_ns)
{
    /* The kernel reports a loss only with the ring's next record, long after the samples that it affects. */
    struct ring *ring = &member->ring;
    ring_refresh(ring);
    if (member->role == RING_OF_SIDE_BAND &&
        ring->end - ring->position + LARGEST_SIDE_BAND_RECORD_BYTES > ring->data_bytes)
        member->full_at = ring->end;

    uint64_t last_ns = 0;
    for (struct cursor record; ring_peek(ring, &record); ring_advance(ring, &record)) {
        uint64_t time_ns = time_of(member, record);
        if (time_ns > until_ns)
            break;
        TRY(add_pending(set, (struct pending){.time_ns = time_ns, .record = record, .source = member}));
        if (ring->position < member->full_at)
            last_ns = time_ns;
    }
    if (!member->full_at || ring->position < member->full_at)
        return NULL;
    member->full_at = 0;
    set->gaps++;
    TRY(add_pending(set, (struct pending){.time_ns = last_ns, .edge = EVENT_GAP_BEGINS}));
    return add_pending(set, (struct pending){.time_ns = until_ns, .edge = EVENT_GAP_ENDS});
}

static struct error *set_gap(struct ring_set *set, struct member *member, bool in_gap, uint64_t time_ns)
{
    if (in_gap == member->in_gap || (in_gap && member->gap_is_told))
        return NULL;
    member->in_gap = in_gap;
    member->gap_is_told |= in_gap;
    enum event_kind edge = in_gap ? EVENT_SWITCH_GAP_BEGINS : EVENT_SWITCH_GAP_ENDS;
    return add_pending(set, (struct pending){.time_ns = time_ns, .edge = edge});
}

/* Whether the records end where they would have had to, while the ring was held from `start` on. */
static bool ends_full(const struct ring *ring, uint64_t start)
{
    return start + ring->data_bytes - ring->end < LARGEST_SWITCH_RECORDS_BYTES;
}

/* A gap must be known before any later record of another ring is handled. Word of it can be much slower. */
static struct error *gather_switches(struct ring_set *set, struct member *member, uint64_t until_ns)
{
    struct ring *ring = &member->ring;
    ring_refresh(ring);
    bool is_losing = ends_full(ring, ring->position) || ends_full(ring, member->last_start);
    member->last_start = ring->position;

    for (struct cursor record; ring_peek(ring, &record); ring_advance(ring, &record)) {
        uint64_t time_ns = perf_record_time_ns(record);
        bool tells_of_loss = perf_record_lost_count(record);
        if (time_ns > until_ns) {
            is_losing = tells_of_loss;
            break;
        }
        TRY(tells_of_loss ? set_gap(set, member, true, member->last_ns) : NULL);
        TRY(set_gap(set, member, false, time_ns));
        TRY(tells_of_loss ? NULL : add_pending(set, (struct pending){time_ns, .record = record, .source = member}));
        member->last_ns = time_ns;
        member->gap_is_told = false;
    }
    return set_gap(set, member, is_losing, is_losing ? member->last_ns : until_ns);
}

static int compare_pending(const void *left, const void *right)
{
    const struct pending *a = left, *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->arrival, b->arrival);
}

static bool decode(struct ring_set *set, const struct pending *pending, struct event *ret)
{
    if (!pending->source) {
        *ret = (struct event){.kind = pending->edge, .time_ns = pending->time_ns};
        return true;
    }
    if (pending->source->ring.kind == RING_BPF)
        return bpf_record_decode(pending->record, ret);
    bool is_of_hits = pending->source->role == RING_OF_HITS;
    if (is_of_hits ? hit_set_decode(set->hits, pending->record, ret) : perf_record_decode(pending->record, ret))
        return true;

    set->losses.throttles += perf_record_is_throttle(pending->record);
    uint64_t lost = perf_record_lost_count(pending->record);
    if (pending->source->role == RING_OF_SAMPLES || is_of_hits) {
        set->losses.samples += lost;
        return false;
    }
    set->losses.events += lost;
    ret->kind = EVENT_GAP_ENDS;
    return lost > 0;
}

struct error *ring_set_drain(struct ring_set *set, uint64_t until_ns, event_handler *handle, void *context)
{
    set->pending.count = 0;
    VECTOR_EACH(member, &set->members)
        TRY((member->role == RING_OF_SWITCHES ? gather_switches : gather)(set, member, until_ns));
    VECTOR_SORT(&set->pending, compare_pending);
    if (set->heap)
        heap_reader_begin(set->heap, until_ns);

    VECTOR_EACH(pending, &set->pending) {
        struct event event;
        if (!decode(set, pending, &event))
            continue;
        TRY(set->heap ? heap_reader_precede(set->heap, &event, handle, context) : NULL);
        TRY(handle(context, &event));
    }
    VECTOR_EACH(member, &set->members)
        ring_release(&member->ring);
    return set->heap ? heap_reader_finish(set->heap, handle, context) : NULL;
}

struct collector_losses ring_set_losses(const struct ring_set *set)
{
    struct collector_losses losses = set->losses;
    losses.events = MAX(losses.events, set->gaps);
    return losses;
}
