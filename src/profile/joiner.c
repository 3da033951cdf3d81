#include "profile/joiner.h"

#include "base/hash.h"

void joiner_deinit(struct joiner *joiner)
{
    index_deinit(&joiner->index);
    vector_deinit(&joiner->lasts);
}

static size_t *find_last(struct joiner *joiner, const struct profile *profile, const struct profile_thread *thread)
{
    struct index_probe probe = index_probe(&joiner->index, hash_pair(thread->pid, thread->tid));
    for (uint32_t row; index_next(&joiner->index, &probe, &row);) {
        size_t *last = &joiner->lasts.items[row];
        const struct profile_thread *known = &profile->threads.items[profile->samples.items[*last].thread];
        if (known->pid == thread->pid && known->tid == thread->tid)
            return last;
    }
    return NULL;
}

static void extend(struct profile *profile, struct profile_sample *sample, double weight, struct profile_wait piece)
{
    struct profile_wait *wait = &profile->waits.items[sample->wait];
    if (!(wait->flags & WAIT_UNFINISHED) || piece.length_ns > UINT64_MAX - wait->length_ns)
        return;
    sample->weight += weight;
    piece.length_ns += wait->length_ns;
    piece.subject = wait->subject ? wait->subject : piece.subject;
    uint32_t of_the_start = WAIT_BEGAN_EARLIER | WAIT_PREEMPTED, of_the_end = WAIT_UNFINISHED | WAIT_OWNER_DEAD;
    piece.flags = (wait->flags & ~of_the_end) | (piece.flags & ~of_the_start);
    *wait = piece;
}

struct error *joiner_add(struct joiner *joiner, struct profile *profile, struct profile_sample sample,
                         struct profile_wait wait)
{
    const struct profile_thread *thread = &profile->threads.items[sample.thread];
    size_t *last = find_last(joiner, profile, thread), row = profile->samples.count;
    if (sample.flags & SAMPLE_EXTENDS_WAIT) {
        if (last)
            extend(profile, &profile->samples.items[*last], sample.weight, wait);
        return NULL;
    }
    TRY(profile_add_wait(profile, sample, wait));
    if (!profile_stack_waits(profile, sample.stack, NULL))
        return NULL;
    if (last)
        *last = row;
    else if (wait.flags & WAIT_UNFINISHED)
        TRY_ALLOC(VECTOR_PUSH(&joiner->lasts, row) &&
                  index_add(&joiner->index, hash_pair(thread->pid, thread->tid), joiner->lasts.count - 1));
    return NULL;
}
