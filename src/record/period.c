#include "record/period.h"

static void end_news(struct period *period)
{
    copier_destroy_pointer(&period->from_news);
    copier_destroy_pointer(&period->from_carry);
    period->from_news = period->from_carry = NULL;
}

void period_deinit(struct period *period)
{
    end_news(period);
    profile_writer_destroy_pointer(&period->writer);
    profile_destroy_pointer(&period->profile);
}

struct error *period_begin_news(struct period *period, const struct profile *news, const struct profile *carried)
{
    TRY(copier_create(period->profile, news, &period->from_news));
    return copier_create(period->profile, carried, &period->from_carry);
}

struct error *period_add_piece(struct period *period, struct profile_sample sample, struct profile_wait wait)
{
    const struct profile_wait whole = wait;
    if (!wait_clip(&wait, &sample.time_ns, &sample.weight, period->range))
        return NULL;
    if (whole.flags & WAIT_UNFINISHED) { /* so that a deadlock shows in every file */
        wait.owner_tid = whole.owner_tid;
        wait.flags |= whole.flags & WAIT_OWNER_DEAD;
    }
    sample.time_ns -= period->range.from_ns;
    return copier_add_wait(period->from_news, sample, wait);
}

struct error *period_resume_wait(struct period *period, struct copier *copier, struct profile_sample sample,
                                 struct profile_wait wait, uint64_t time_ns)
{
    sample.time_ns = time_ns - MIN(time_ns, period->range.from_ns);
    sample.weight = 0;
    wait.length_ns = 0;
    wait.flags |= WAIT_BEGAN_EARLIER;
    return copier_add_wait(copier, sample, wait);
}

struct error *period_add_block(struct period *period, struct copier *copier, struct profile_block block)
{
    int64_t from_ns = (int64_t)period->range.from_ns;
    int64_t until_ns = (int64_t)MIN(period->range.until_ns, (uint64_t)INT64_MAX);
    bool is_held = block.id && block.fate == FATE_HELD;
    int64_t end_ns = block.id ? block_end_ns(&block) : block.time_ns; /* a shared row is not divided */
    if (block.time_ns >= until_ns || (!is_held && end_ns < from_ns))
        return NULL;
    if (block.time_ns < from_ns)
        block.flags |= BLOCK_BEGAN_EARLIER;
    if (is_held || end_ns >= until_ns) {
        block.lifetime_ns = is_held ? 0 : (uint64_t)(until_ns - block.time_ns);
        block.fate = block.fate == FATE_UNKNOWN ? FATE_UNKNOWN : FATE_HELD;
    }
    block.time_ns -= from_ns;
    return copier_add_block(copier, block);
}

struct error *period_add_fate(struct period *period, struct profile_fate fate)
{
    if (fate.time_ns >= period->range.until_ns)
        return NULL;
    fate.time_ns -= MIN(fate.time_ns, period->range.from_ns);
    TRY_ALLOC(VECTOR_PUSH(&period->profile->fates, fate));
    return NULL;
}

struct error *period_flush(struct period *period)
{
    TRY(copier_set_info(period->from_news));
    end_news(period);
    struct profile_info *info = &period->profile->info;
    info->start_unix_ns += period->range.from_ns;
    info->duration_ns = MIN(info->duration_ns, period->range.until_ns) - period->range.from_ns;
    memcpy(info->counters, period->counters, sizeof(info->counters));
    TRY(profile_writer_flush(period->writer, period->profile));
    profile_drop_samples(period->profile);
    return NULL;
}

struct error *period_restart(struct period *period)
{
    profile_destroy(TAKE(period->profile));
    profile_writer_restart(period->writer);
    return profile_create(&period->profile);
}
