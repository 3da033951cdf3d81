#include "collect/heap_reader.h"

#include "base/clock.h"
#include "collect/heap_bell.h"
#include "collect/heap_record.h"

#define RELEASE_BYTES (256 * KIB)
#define RECLAIM_INTERVAL_NS (100 * MILLISECOND_NS)

struct lane {
    struct channel_lane *shared;
    uint8_t *records;
    uint64_t position, end, released;
    struct channel_record next; /* a checked copy of the record at `position`, while the lane is active */
    uint64_t last_holder;       /* when lanes were last reclaimed */
};

/* The time of a loss is known only to be before it was noticed, so it is told in each round up to then. */
struct loser {
    uint32_t pid; /* 0 for all */
    uint64_t noticed_ns;
};

struct heap_reader {
    struct channel_control *control;
    struct rule_cache *cache;
    struct heap_bell *bell;
    int64_t clock_offset_ns;

    struct lane lanes[CHANNEL_LANES];
    struct lane *active[CHANNEL_LANES]; /* those with a record in this round, the earliest first */
    size_t active_count;
    uint64_t until_ns, began_ns; /* of the round */
    uint64_t last_ns;            /* of the last event */
    uint64_t reclaimed_ns;

    struct loser losers[CHANNEL_LOSERS]; /* as in struct channel_control; `noticed_ns` is 0 for none */
    bool has_losers;
    uint64_t damages;
};

struct error *heap_reader_create(const struct collector_settings *settings, struct heap_reader **ret)
{
    CLEANUP(heap_reader_destroy_pointer) struct heap_reader *reader = calloc(1, sizeof(*reader));
    TRY_ALLOC(reader);
    struct channel_memory *memory = heap_channel_memory(settings->channel);
    reader->control = &memory->control;
    reader->clock_offset_ns = proc_own_clock_offset_ns();
    for (size_t i = 0; i < CHANNEL_LANES; i++)
        reader->lanes[i] = (struct lane){.shared = &memory->lanes[i], .records = memory->records[i]};
    TRY(rule_cache_create((struct rule_cache_memory){&memory->directory, memory->sets, memory->tables, CACHE_SETS},
                          &reader->cache));
    TRY(heap_bell_create(reader->control, &reader->bell));

    reader->control->interval_bytes = settings->alloc_interval_bytes;
    reader->control->always_copy = settings->always_copy;
    reader->control->phase = CHANNEL_NOT_YET;
    __atomic_store_n(&reader->control->magic, CHANNEL_MAGIC, __ATOMIC_RELEASE);
    *ret = TAKE(reader);
    return NULL;
}

void heap_reader_destroy(struct heap_reader *reader)
{
    heap_reader_enable(reader, false);
    heap_bell_destroy_pointer(&reader->bell);
    rule_cache_destroy_pointer(&reader->cache);
    free(reader);
}

void heap_reader_enable(struct heap_reader *reader, bool enabled)
{
    __atomic_store_n(&reader->control->phase, enabled ? CHANNEL_RECORDING : CHANNEL_OVER, __ATOMIC_SEQ_CST);
}

int heap_reader_fd(const struct heap_reader *reader)
{
    return heap_bell_fd(reader->bell);
}

void heap_reader_await_miss(struct heap_reader *reader)
{
    __atomic_store_n(&reader->control->rings_on_miss, true, __ATOMIC_RELAXED);
}

static void note_loser(struct heap_reader *reader, size_t slot, uint32_t pid)
{
    struct loser *loser = &reader->losers[slot];
    bool is_alone = pid < PID_LIMIT && (!loser->noticed_ns || loser->pid == pid);
    *loser = (struct loser){is_alone ? pid : 0, reader->began_ns};
    reader->has_losers = true;
}

static void count_backlog(struct heap_reader *reader)
{
    uint64_t grains = 0;
    for (const struct lane *lane = reader->lanes; lane < reader->lanes + CHANNEL_LANES; lane++) {
        uint64_t head = __atomic_load_n(&lane->shared->head, __ATOMIC_RELAXED);
        grains += MIN(head - lane->released, LANE_BYTES) / BACKLOG_GRAIN_BYTES;
    }
    __atomic_store_n(&reader->control->backlog, (uint32_t)grains, __ATOMIC_RELAXED);
}

static void release(struct heap_reader *reader, struct lane *lane)
{
    lane->released = lane->position;
    __atomic_store_n(&lane->shared->tail, lane->position, __ATOMIC_RELEASE);
    heap_bell_announce_room(reader->bell);
}

/* Where the next record starts is not known, so all that is in the lane goes, and any of it may have been a free. */
static void abandon(struct heap_reader *reader, struct lane *lane)
{
    lane->position = lane->end;
    reader->damages++;
    note_loser(reader, 0, CHANNEL_MANY_LOSERS);
}

/* False if the lane has no more for this round. */
static bool peek(struct heap_reader *reader, struct lane *lane)
{
    uint64_t left = lane->end - lane->position;
    if (!left)
        return false;
    struct channel_record *next = &lane->next;
    memcpy(next, lane->records + lane->position % LANE_BYTES, sizeof(*next));
    CACHE_BARRIER();
    if (left > LANE_BYTES || next->record_bytes < sizeof(*next) || next->record_bytes % 8 ||
        next->record_bytes > MIN(left, CHANNEL_RECORD_BYTES)) {
        abandon(reader, lane);
        return false;
    }
    if (next->time_ns > reader->began_ns + SECOND_NS)
        next->time_ns = reader->until_ns; /* it would block the lane until then */
    return next->time_ns <= reader->until_ns;
}

/* Moves the first of the active lanes to its place. */
static void sink_first(struct lane **active, size_t count)
{
    struct lane *first = active[0];
    size_t place = 0;
    for (; place + 1 < count && active[place + 1]->next.time_ns < first->next.time_ns; place++)
        active[place] = active[place + 1];
    active[place] = first;
}

static bool has_gone(uint64_t holder)
{
    struct thread_status status;
    return proc_read_thread_status((uint32_t)(holder >> 32), (uint32_t)holder, &status) &&
           (status.state == 'X' || status.state == 'Z');
}

/* A writer that was killed has published nothing, so its lane needs only unlocking. */
static void reclaim(struct lane *lane)
{
    uint64_t holder = __atomic_load_n(&lane->shared->holder, __ATOMIC_RELAXED), earlier = lane->last_holder;
    lane->last_holder = holder;
    if (holder && holder == earlier && has_gone(holder))
        __atomic_compare_exchange_n(&lane->shared->holder, &holder, 0, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
}

void heap_reader_begin(struct heap_reader *reader, uint64_t until_ns)
{
    uint32_t losers[CHANNEL_LOSERS];
    for (size_t slot = 0; slot < CHANNEL_LOSERS; slot++) {
        uint32_t *shared = &reader->control->losers[slot];
        losers[slot] = __atomic_load_n(shared, __ATOMIC_ACQUIRE) ? __atomic_exchange_n(shared, 0, __ATOMIC_SEQ_CST) : 0;
    }
    for (struct lane *lane = reader->lanes; lane < reader->lanes + CHANNEL_LANES; lane++)
        lane->end = __atomic_load_n(&lane->shared->head, __ATOMIC_ACQUIRE) & ~UINT64_C(7);
    reader->until_ns = until_ns;
    reader->began_ns = clock_now_ns(CLOCK_MONOTONIC) - (uint64_t)reader->clock_offset_ns;
    for (size_t slot = 0; slot < CHANNEL_LOSERS; slot++) {
        if (losers[slot])
            note_loser(reader, slot, losers[slot]);
    }

    reader->active_count = 0;
    for (struct lane *lane = reader->lanes; lane < reader->lanes + CHANNEL_LANES; lane++) {
        if (!peek(reader, lane))
            continue;
        memmove(reader->active + 1, reader->active, reader->active_count++ * sizeof(struct lane *));
        reader->active[0] = lane;
        sink_first(reader->active, reader->active_count);
    }
}

static struct error *take_record(struct heap_reader *reader, struct lane *lane, event_handler *handle, void *context)
{
    struct event event;
    uint8_t *rest = lane->records + lane->position % LANE_BYTES + sizeof(lane->next);
    if (!heap_record_decode(&lane->next, rest, &event)) {
        abandon(reader, lane);
        return NULL;
    }
    /* A writer may have been held up between reading the clock and publishing. */
    event.time_ns = reader->last_ns = MAX(event.time_ns, reader->last_ns);
    TRY(handle(context, &event));
    if (event.kind == EVENT_ALLOCATION && event.sample.copy_count)
        memset(rest, 0, lane->next.record_bytes - sizeof(lane->next)); /* the other processes can read this stack */
    lane->position += lane->next.record_bytes;
    if (lane->position - lane->released >= RELEASE_BYTES) {
        release(reader, lane);
        count_backlog(reader);
    }
    return NULL;
}

static struct error *take_records(struct heap_reader *reader, uint64_t until_ns, event_handler *handle, void *context)
{
    while (reader->active_count && reader->active[0]->next.time_ns <= until_ns) {
        TRY(take_record(reader, reader->active[0], handle, context));
        if (peek(reader, reader->active[0]))
            sink_first(reader->active, reader->active_count);
        else
            memmove(reader->active, reader->active + 1, --reader->active_count * sizeof(struct lane *));
    }
    reader->last_ns = MAX(reader->last_ns, until_ns);
    return NULL;
}

/* Of one process, or of all if `pid` is 0. */
static struct error *tell_losses(const struct heap_reader *reader, uint32_t pid, event_handler *handle, void *context)
{
    for (const struct loser *loser = reader->losers; loser < reader->losers + CHANNEL_LOSERS; loser++) {
        if (!loser->noticed_ns || (pid && loser->pid && loser->pid != pid))
            continue;
        uint32_t told = pid ? pid : loser->pid;
        TRY(handle(context,
                   &(struct event){.kind = EVENT_FREES_LOST, .time_ns = reader->last_ns, .pid = told, .tid = told}));
    }
    return NULL;
}

struct error *heap_reader_precede(struct heap_reader *reader, const struct event *next, event_handler *handle,
                                  void *context)
{
    TRY(take_records(reader, next->time_ns, handle, context));
    bool may_end_heap = next->kind == EVENT_EXIT || next->kind == EVENT_EXEC;
    return reader->has_losers && may_end_heap ? tell_losses(reader, next->pid, handle, context) : NULL;
}

struct error *heap_reader_finish(struct heap_reader *reader, event_handler *handle, void *context)
{
    TRY(take_records(reader, reader->until_ns, handle, context));
    TRY(reader->has_losers ? tell_losses(reader, 0, handle, context) : NULL);
    reader->has_losers = false;
    for (struct loser *loser = reader->losers; loser < reader->losers + CHANNEL_LOSERS; loser++) {
        if (loser->noticed_ns <= reader->until_ns)
            loser->noticed_ns = 0;
        reader->has_losers |= loser->noticed_ns > 0;
    }

    bool reclaims = reader->began_ns - reader->reclaimed_ns >= RECLAIM_INTERVAL_NS;
    if (reclaims)
        reader->reclaimed_ns = reader->began_ns;
    for (struct lane *lane = reader->lanes; lane < reader->lanes + CHANNEL_LANES; lane++) {
        if (reclaims)
            reclaim(lane);
        if (__atomic_load_n(&lane->shared->tail, __ATOMIC_RELAXED) != lane->position)
            release(reader, lane);
    }
    count_backlog(reader);
    heap_bell_announce_room(reader->bell);
    return NULL;
}

void heap_reader_count_losses(const struct heap_reader *reader, struct collector_losses *losses)
{
    losses->blocks += __atomic_load_n(&reader->control->lost_blocks, __ATOMIC_RELAXED) + reader->damages;
    losses->thinned_blocks += __atomic_load_n(&reader->control->thinned_blocks, __ATOMIC_RELAXED);
    losses->frees += __atomic_load_n(&reader->control->lost_frees, __ATOMIC_RELAXED) + reader->damages;
}

struct rule_cache *heap_reader_rule_cache(const struct heap_reader *reader)
{
    return reader->cache;
}
