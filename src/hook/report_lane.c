#include "hook/report_lane.h"

#include <errno.h>

/* Turns are counted rather than timed, so that being stopped together with the recorder uses up no patience. */
enum {
    TURN_NS = 10 * 1000 * 1000,
    PATIENCE_TURNS = 200,
};

/* Thinning starts at about the point where stacks are no longer copied, and is at its most before any record is lost.
 */
enum {
    THINNING_START_BYTES = 28 << 20,
    THINNING_STEP_BYTES = 1 << 20,
};

enum attempt {
    ATTEMPT_TAKEN,
    ATTEMPT_FULL,
    ATTEMPT_HELD, /* most of the lanes are, by threads that have been preempted */
};

/* A thread keeps to a lane until it meets another there, so a quiet program touches only one. */
static REPORT_THREAD_LOCAL uint32_t last_lane;

static void ring(struct channel_control *control)
{
    __atomic_fetch_add(&control->bell, 1, __ATOMIC_RELEASE);
    self_wake(&control->bell);
}

static bool has_room(const struct channel_lane *lane, size_t most_used, uint64_t *head_ret)
{
    uint64_t tail = __atomic_load_n(&lane->tail, __ATOMIC_ACQUIRE);
    *head_ret = __atomic_load_n(&lane->head, __ATOMIC_RELAXED) & ~UINT64_C(7);
    return *head_ret - tail <= most_used;
}

static inline enum attempt try_lane(struct channel_memory *memory, uint32_t index, uint64_t holder, size_t most_used,
                                    struct lane_claim *ret)
{
    struct channel_lane *lane = &memory->lanes[index];
    uint64_t nobody = 0, head;
    /* Looking first costs little, and spares a program whose recorder is stopped from locking every lane in vain. */
    if (__atomic_load_n(&lane->holder, __ATOMIC_RELAXED))
        return ATTEMPT_HELD;
    if (!has_room(lane, most_used, &head))
        return ATTEMPT_FULL;
    if (!__atomic_compare_exchange_n(&lane->holder, &nobody, holder, false, __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return ATTEMPT_HELD;
    if (!has_room(lane, most_used, &head)) {
        __atomic_store_n(&lane->holder, 0, __ATOMIC_RELEASE);
        return ATTEMPT_FULL;
    }
    *ret =
        (struct lane_claim){.index = index, .head = head, .record = (void *)&memory->records[index][head % LANE_BYTES]};
    last_lane = index;
    return ATTEMPT_TAKEN;
}

static enum attempt try_lanes(struct channel_memory *memory, uint64_t holder, size_t most_used, bool stops_if_full,
                              struct lane_claim *ret)
{
    uint32_t held = 0;
    for (uint32_t i = 0, first = last_lane; i < CHANNEL_LANES; i++) {
        enum attempt attempt = try_lane(memory, (first + i) % CHANNEL_LANES, holder, most_used, ret);
        if (attempt == ATTEMPT_TAKEN || (attempt == ATTEMPT_FULL && stops_if_full))
            return attempt;
        held += attempt == ATTEMPT_HELD;
    }
    return held > CHANNEL_LANES / 2 ? ATTEMPT_HELD : ATTEMPT_FULL;
}

/* Waiting for held lanes costs nothing, since their holders need the CPU. */
static bool await_lane(struct channel_memory *memory, uint64_t holder, size_t most_used, bool awaits_room,
                       struct lane_claim *ret)
{
    struct channel_control *control = &memory->control;
    uint32_t answers = __atomic_load_n(&control->answers, __ATOMIC_RELAXED);
    for (int turns = 0; turns < PATIENCE_TURNS && channel_is_recording(control);) {
        __atomic_store_n(&control->room_is_awaited, true, __ATOMIC_SEQ_CST);
        enum attempt attempt = try_lanes(memory, holder, most_used, awaits_room, ret);
        if (attempt == ATTEMPT_TAKEN || (attempt == ATTEMPT_FULL && !awaits_room))
            return attempt == ATTEMPT_TAKEN;
        ring(control);
        /* The recorder's wake-ups say nothing of held lanes, and would use up the turns in no time. */
        int cause = self_wait(attempt == ATTEMPT_FULL ? &control->room_is_awaited : &(uint32_t){true}, true, TURN_NS);
        turns += cause != EINTR;

        /* If all lanes are held, it may be by threads that are suspended until this one goes on. */
        uint32_t earlier = answers;
        answers = __atomic_load_n(&control->answers, __ATOMIC_RELAXED);
        if (attempt == ATTEMPT_FULL && answers != earlier)
            turns = 0;
    }
    __atomic_store_n(&control->answers_when_given_up, answers, __ATOMIC_RELAXED);
    __atomic_store_n(&control->has_given_up, true, __ATOMIC_RELAXED);
    return false;
}

bool lane_claim(struct channel_memory *memory, const struct reporter *reporter, size_t bytes, enum lane_limit limit,
                struct lane_claim *ret)
{
    struct channel_control *control = &memory->control;
    uint64_t holder = (uint64_t)reporter->pid << 32 | reporter->tid;
    bool has_given_up = __atomic_load_n(&control->has_given_up, __ATOMIC_RELAXED);
    bool awaits_room = !control->interval_bytes && !has_given_up;
    size_t most_used = (awaits_room ? LANE_BYTES : limit) - bytes; /* a writer that can wait needs no reserve */
    enum attempt attempt = try_lanes(memory, holder, most_used, awaits_room, ret);
    if (attempt != ATTEMPT_TAKEN) {
        if (!awaits_room && (has_given_up || attempt == ATTEMPT_FULL))
            return false;
        return await_lane(memory, holder, most_used, awaits_room, ret) ||
               try_lanes(memory, holder, limit - bytes, false, ret) == ATTEMPT_TAKEN;
    }
    if (has_given_up && __atomic_load_n(&control->answers, __ATOMIC_RELAXED) !=
                            __atomic_load_n(&control->answers_when_given_up, __ATOMIC_RELAXED))
        __atomic_store_n(&control->has_given_up, false, __ATOMIC_RELAXED);
    return true;
}

void lane_commit(struct channel_memory *memory, const struct lane_claim *claim, uint32_t record_bytes, bool missed)
{
    struct channel_control *control = &memory->control;
    struct channel_lane *lane = &memory->lanes[claim->index];
    uint64_t head = claim->head + record_bytes;
    claim->record->record_bytes = record_bytes;
    __atomic_store_n(&lane->head, head, __ATOMIC_RELEASE);
    __atomic_store_n(&lane->holder, 0, __ATOMIC_RELEASE);
    uint32_t grains = (uint32_t)(head / BACKLOG_GRAIN_BYTES - claim->head / BACKLOG_GRAIN_BYTES);
    if (grains)
        __atomic_fetch_add(&control->backlog, grains, __ATOMIC_RELAXED);
    if (head / LANE_BELL_BYTES != claim->head / LANE_BELL_BYTES ||
        (missed && __atomic_exchange_n(&control->rings_on_miss, false, __ATOMIC_RELAXED)))
        ring(control);
}

uint8_t lane_halvings(const struct channel_control *control, uint64_t size_bytes)
{
    uint64_t interval_bytes = control->interval_bytes;
    if (!interval_bytes)
        return 0;
    uint64_t backlog_bytes = (uint64_t)__atomic_load_n(&control->backlog, __ATOMIC_RELAXED) * BACKLOG_GRAIN_BYTES;
    if (backlog_bytes < THINNING_START_BYTES)
        return 0;
    uint64_t steps = (backlog_bytes - THINNING_START_BYTES) / THINNING_STEP_BYTES;
    uint8_t halvings = steps < CHANNEL_MOST_HALVINGS ? (uint8_t)steps : CHANNEL_MOST_HALVINGS;
    while (halvings && size_bytes / 2 >= interval_bytes) {
        size_bytes /= 2;
        halvings--;
    }
    return halvings;
}

void lane_release_all(struct channel_memory *memory, uint32_t pid)
{
    for (struct channel_lane *lane = memory->lanes; lane < memory->lanes + CHANNEL_LANES; lane++) {
        uint64_t holder = __atomic_load_n(&lane->holder, __ATOMIC_RELAXED);
        if (holder >> 32 == pid)
            __atomic_compare_exchange_n(&lane->holder, &holder, 0, false, __ATOMIC_RELEASE, __ATOMIC_RELAXED);
    }
}
