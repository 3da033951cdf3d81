#include "record/loop.h"

#include "base/clock.h"
#include "profile/revision.h"
#include "record/carry.h"
#include "record/period.h"

/* Longer than a survey or a held block is late. It counts from when dwell sees the end, in case it was suspended. */
#define SETTLING_NS (1100 * MILLISECOND_NS)

/* A wait of which nothing has been heard for this long was its thread's last. */
#define STALE_WAIT_NS (60 * SECOND_NS)

enum {
    MOST_PERIODS_BEHIND = 32 /* after dwell has been stopped for longer, one file takes all that time */
};

struct loop {
    struct schedule schedule;
    struct period_files files;
    VECTOR(struct period) periods; /* those that are open, which adjoin */
    uint64_t opened_ns;            /* where the last one ends */
    struct carry carry;
    uint64_t news_count;
    uint64_t counters[COUNTER_COUNT]; /* of the last news */
    size_t known_locations;           /* of its tables */
};

struct error *loop_create(struct schedule schedule, struct period_files files, struct loop **ret)
{
    CLEANUP(loop_destroy_pointer) struct loop *loop = calloc(1, sizeof(*loop));
    TRY_ALLOC(loop);
    loop->schedule = schedule;
    loop->files = files;
    TRY(carry_init(&loop->carry));
    *ret = TAKE(loop);
    return NULL;
}

static void close_oldest(struct loop *loop)
{
    struct period *periods = loop->periods.items;
    period_deinit(periods);
    if (periods->file)
        loop->files.close(loop->files.context, periods->file);
    memmove(periods, periods + 1, --loop->periods.count * sizeof(*periods));
}

void loop_destroy(struct loop *loop)
{
    while (loop->periods.count)
        close_oldest(loop);
    vector_deinit(&loop->periods);
    carry_deinit(&loop->carry);
    free(loop);
}

static struct error *open_period(struct loop *loop, const struct profile *news)
{
    uint64_t from_ns = loop->opened_ns, now_ns = news->info.duration_ns;
    bool is_far_behind = (now_ns - from_ns) / loop->schedule.length_ns > MOST_PERIODS_BEHIND;
    loop->opened_ns = schedule_next_end(&loop->schedule, is_far_behind ? now_ns : from_ns);
    TRY_ALLOC(VECTOR_PUSH(&loop->periods, (struct period){{from_ns, loop->opened_ns}, .settles_ns = UINT64_MAX}));
    struct period *period = &loop->periods.items[loop->periods.count - 1];
    int fd;
    const char *path;
    TRY(loop->files.open(loop->files.context, news->info.start_unix_ns + from_ns, &period->file, &fd, &path));
    TRY(profile_writer_create(fd, path, &period->writer));
    TRY(profile_create(&period->profile));
    TRY(period_begin_news(period, news, loop->carry.profile));

    VECTOR_EACH(fate, &news->fates) {
        if (fate->time_ns < from_ns)
            carry_release_block(&loop->carry, fate->id);
    }
    VECTOR_EACH(block, &loop->carry.profile->blocks)
        TRY(block->samples ? period_add_block(period, period->from_carry, *block) : NULL);
    return NULL;
}

/* The open period that has this time, or the nearest. */
static struct period *period_at(const struct loop *loop, uint64_t time_ns)
{
    size_t index = loop->periods.count - 1;
    while (index && time_ns < loop->periods.items[index].range.from_ns)
        index--;
    return &loop->periods.items[index];
}

static struct error *add_moment(struct loop *loop, const struct profile *news, struct profile_sample sample)
{
    struct period *period = period_at(loop, sample.time_ns);
    sample.time_ns -= MIN(sample.time_ns, period->range.from_ns);
    return copier_add_wait(period->from_news, sample, news->waits.items[sample.wait]);
}

/* What belongs in a file that has been closed fits no other. */
static void count_if_late(struct loop *loop, struct profile_sample sample, struct profile_wait wait)
{
    struct period *oldest = loop->periods.items;
    if (wait_clip(&wait, &sample.time_ns, &sample.weight, (struct time_range){0, oldest->range.from_ns}))
        oldest->counters[COUNTER_LOST_WAIT_NS] += (uint64_t)sample.weight;
}

static struct error *begin_wait(struct loop *loop, const struct profile *news, size_t row, struct copier *to_carry)
{
    struct profile_sample sample = news->samples.items[row];
    struct profile_wait wait = news->waits.items[sample.wait];
    VECTOR_EACH(period, &loop->periods)
        TRY(period_add_piece(period, sample, wait));
    if (!(wait.flags & WAIT_UNFINISHED))
        return NULL;
    struct carried_wait *carried;
    TRY(carry_begin_wait(&loop->carry, to_carry, sample, wait, &carried));
    carried->written_ns = carried->seen_ns = sample.time_ns + MAX(wait.length_ns, 1);
    carried->news = loop->news_count;
    carried->news_row = row;
    return NULL;
}

/* The periods' copiers know the carry only as it was before this news. */
static struct error *resume_wait(const struct loop *loop, const struct profile *news, struct period *period,
                                 const struct carried_wait *carried, uint64_t time_ns)
{
    bool is_new = carried->news == loop->news_count;
    struct profile_sample first = is_new ? news->samples.items[carried->news_row] : carried->sample;
    struct profile_wait wait = (is_new ? news : loop->carry.profile)->waits.items[first.wait];
    return period_resume_wait(period, is_new ? period->from_news : period->from_carry, first, wait, time_ns);
}

static struct error *extend_wait(struct loop *loop, const struct profile *news, struct profile_sample sample)
{
    struct profile_wait wait = news->waits.items[sample.wait];
    uint32_t tid = news->threads.items[sample.thread].tid;
    struct carried_wait *carried = map_get(&loop->carry.waits, tid);
    if (!carried)
        return NULL; /* as reading a single file does */
    uint64_t end_ns = sample.time_ns + wait.length_ns;
    VECTOR_EACH(period, &loop->periods) {
        const struct time_range *range = &period->range;
        if (range->from_ns >= carried->written_ns) {
            if (!wait.length_ns || end_ns <= range->from_ns || sample.time_ns >= range->until_ns)
                continue;
            TRY(resume_wait(loop, news, period, carried, sample.time_ns));
            carried->written_ns = range->from_ns + 1;
        }
        TRY(period_add_piece(period, sample, wait));
    }
    carried->seen_ns = end_ns;
    if (!(wait.flags & WAIT_UNFINISHED))
        carry_end_wait(&loop->carry, tid);
    return NULL;
}

static struct error *add_sample(struct loop *loop, const struct profile *news, size_t row, struct copier *to_carry)
{
    struct profile_sample sample = news->samples.items[row];
    bool extends = sample.flags & SAMPLE_EXTENDS_WAIT;
    if (!extends && !(sample.wait && profile_stack_waits(news, sample.stack, NULL)))
        return add_moment(loop, news, sample);
    count_if_late(loop, sample, news->waits.items[sample.wait]);
    return extends ? extend_wait(loop, news, sample) : begin_wait(loop, news, row, to_carry);
}

static struct error *add_block(struct loop *loop, struct copier *to_carry, struct profile_block block,
                               const struct profile_fate *fate)
{
    if (fate) {
        block.fate = fate->fate;
        block.lifetime_ns = (uint64_t)MAX((int64_t)fate->time_ns - block.time_ns, 1);
    }
    /* One that comes too late for its own period is still counted. */
    block.time_ns = MAX(block.time_ns, (int64_t)loop->periods.items->range.from_ns);
    VECTOR_EACH(period, &loop->periods)
        TRY(period_add_block(period, period->from_news, block));
    return block.id && block.fate == FATE_HELD ? carry_hold_block(&loop->carry, to_carry, block) : NULL;
}

static struct error *add_heap(struct loop *loop, const struct profile *news, struct copier *to_carry)
{
    CLEANUP(map_deinit) struct map fates = {0};
    VECTOR_EACH(fate, &news->fates) {
        TRY_ALLOC(map_put(&fates, fate->id, fate));
        carry_release_block(&loop->carry, fate->id);
        VECTOR_EACH(period, &loop->periods)
            TRY(period_add_fate(period, *fate));
    }
    VECTOR_EACH(block, &news->blocks)
        TRY(add_block(loop, to_carry, *block, block->id ? map_get(&fates, block->id) : NULL));
    VECTOR_EACH(footprint, &news->footprints) {
        struct period *period = period_at(loop, footprint->time_ns);
        struct profile_footprint copy = *footprint;
        copy.time_ns -= MIN(copy.time_ns, period->range.from_ns);
        TRY_ALLOC(VECTOR_PUSH(&period->profile->footprints, copy));
    }
    return NULL;
}

/* They have no times. The journal flushes as each period begins, so `latest` is where nearly all of these belong. */
static struct error *add_totals(struct loop *loop, const struct profile *news, struct period *latest)
{
    for (size_t i = 0; i < COUNTER_COUNT; i++) {
        latest->counters[i] += news->info.counters[i] - MIN(loop->counters[i], news->info.counters[i]);
        loop->counters[i] = MAX(loop->counters[i], news->info.counters[i]);
    }
    VECTOR_EACH(item, &news->tallies) {
        struct profile_tally tally = *item;
        struct period *period = latest;
        if (tally.key.kind == TALLY_LIFETIME) {
            period = period_at(loop, schedule_start_of(&loop->schedule, tally.key.detail));
            tally.key.detail = 0;
        }
        TRY(copier_add_tally(period->from_news, tally));
    }
    return NULL;
}

static struct error *add_revisions(struct loop *loop, const struct profile *news, struct copier *to_carry,
                                   bool *any_ret)
{
    *any_ret = false;
    for (; loop->known_locations < news->locations.count; loop->known_locations++) {
        if (news->locations.items[loop->known_locations].kind != LOCATION_REVISION)
            continue;
        *any_ret = true;
        TRY(copier_add_location(to_carry, (uint32_t)loop->known_locations));
        VECTOR_EACH(period, &loop->periods)
            TRY(copier_add_location(period->from_news, (uint32_t)loop->known_locations));
    }
    return NULL;
}

struct error *loop_add(struct loop *loop, const struct profile *news)
{
    uint64_t now_ns = news->info.duration_ns;
    size_t latest = MAX(loop->periods.count, 1) - 1;
    CLEANUP(copier_destroy_pointer) struct copier *to_carry = NULL;
    TRY(copier_create(loop->carry.profile, news, &to_carry));
    VECTOR_EACH(period, &loop->periods)
        TRY(period_begin_news(period, news, loop->carry.profile));
    while (loop_is_behind(loop, now_ns))
        TRY(open_period(loop, news));

    loop->news_count++;
    for (size_t row = 0; row < news->samples.count; row++)
        TRY(add_sample(loop, news, row, to_carry));
    TRY(add_heap(loop, news, to_carry));
    TRY(add_totals(loop, news, &loop->periods.items[latest]));
    bool revised;
    TRY(add_revisions(loop, news, to_carry, &revised));
    VECTOR_EACH(period, &loop->periods) {
        TRY(period_flush(period));
        if (period->range.until_ns <= now_ns)
            period->settles_ns = MIN(period->settles_ns, now_ns + SETTLING_NS);
    }

    TRY(revised ? profile_apply_revisions(loop->carry.profile) : NULL);
    if (!revised && !carry_is_wasteful(&loop->carry))
        return NULL;
    return carry_compact(&loop->carry, 0);
}

struct error *loop_restart(struct loop *loop)
{
    loop->known_locations = 0;
    VECTOR_EACH(period, &loop->periods)
        TRY(period_restart(period));
    uint64_t settled_ns = loop->periods.count ? loop->periods.items->range.from_ns : 0;
    return carry_compact(&loop->carry, settled_ns - MIN(settled_ns, STALE_WAIT_NS));
}

bool loop_is_behind(const struct loop *loop, uint64_t now_ns)
{
    return now_ns >= loop->opened_ns;
}

bool loop_has_settled(const struct loop *loop, uint64_t now_ns)
{
    return loop->periods.count && now_ns >= loop->periods.items->settles_ns;
}

struct error *loop_close_settled(struct loop *loop, uint64_t now_ns)
{
    while (loop_has_settled(loop, now_ns)) {
        TRY(profile_writer_finish(loop->periods.items->writer));
        close_oldest(loop);
    }
    return NULL;
}
