#include "service/push/schedule.h"

#include "base/hash.h"

void schedule_deinit(struct schedule *schedule)
{
    vector_deinit(&schedule->set_aside);
}

/* Doubles with each failure, and is spread over its upper half, so that the agents of a fleet fall out of step. */
static uint64_t backoff_ns(struct schedule *schedule, uint32_t failures, uint64_t cap_ns)
{
    uint64_t least_ns = MAX(schedule->endpoint->least_backoff_ns, MILLISECOND_NS);
    uint64_t most_ns = MAX(MIN(schedule->endpoint->most_backoff_ns, cap_ns), least_ns), span_ns = least_ns;
    for (uint32_t i = 1; i < failures && span_ns < most_ns; i++)
        span_ns = MIN(2 * span_ns, most_ns);
    return span_ns - hash_pair(schedule->seed++, span_ns) % (span_ns / 2);
}

static struct attempt *first_due(const struct schedule *schedule)
{
    struct attempt *first = schedule->set_aside.count ? schedule->set_aside.items : NULL;
    VECTOR_EACH(attempt, &schedule->set_aside)
        first = attempt->due_ns < first->due_ns ? attempt : first;
    return first;
}

bool schedule_next(struct schedule *schedule, uint64_t now_ns, struct attempt *ret, uint64_t *wake_ns_ret)
{
    *wake_ns_ret = MAX(schedule->resume_ns, schedule->asked_until_ns);
    if (now_ns < *wake_ns_ret)
        return false;
    /* Trying the newest in turn finds out soon whether it is only a run of old profiles that fails. */
    *ret = (struct attempt){0};
    if (spool_take(schedule->spool, schedule->streak && schedule->streak % 2 == 0, &ret->ticket))
        return true;
    struct attempt *first = first_due(schedule);
    *wake_ns_ret = first ? first->due_ns : UINT64_MAX;
    if (!first || now_ns < first->due_ns)
        return false;
    *ret = *first;
    *first = schedule->set_aside.items[--schedule->set_aside.count];
    return true;
}

static void keep(struct schedule *schedule, struct attempt attempt)
{
    if (!attempt.failures || !VECTOR_PUSH(&schedule->set_aside, attempt))
        spool_give_back(schedule->spool, attempt.ticket);
}

static bool settle_retry(struct schedule *schedule, struct attempt attempt, uint64_t now_ns)
{
    schedule->streak += !attempt.failures;
    if (schedule->streak > 1)
        schedule->resume_ns = now_ns + backoff_ns(schedule, schedule->streak - 1, SCHEDULE_MAX_BACKOFF_NS);
    attempt.strikes += attempt.failures && attempt.accepted_then != schedule->accepted;
    if (attempt.strikes == SCHEDULE_MAX_STRIKES)
        return true;
    attempt.accepted_then = schedule->accepted;
    attempt.due_ns = now_ns + backoff_ns(schedule, ++attempt.failures, SCHEDULE_MAX_BACKOFF_NS);
    keep(schedule, attempt);
    return false;
}

bool schedule_settle(struct schedule *schedule, struct attempt attempt, enum verdict verdict, uint64_t retry_after_ns,
                     uint64_t now_ns)
{
    if (verdict == VERDICT_ACCEPTED || verdict == VERDICT_REFUSED) {
        schedule->accepted += verdict == VERDICT_ACCEPTED;
        schedule->streak = 0;
        return true;
    }
    schedule->asked_until_ns = now_ns + MIN(retry_after_ns, SCHEDULE_MAX_RETRY_AFTER_NS);
    if (verdict != VERDICT_UNREACHABLE) /* even a 403 may be a firewall's dislike of one body */
        return settle_retry(schedule, attempt, now_ns);
    schedule->resume_ns = now_ns + backoff_ns(schedule, ++schedule->streak, SCHEDULE_MAX_UNREACHABLE_NS);
    keep(schedule, attempt);
    return false;
}

void schedule_hurry(struct schedule *schedule)
{
    schedule->resume_ns = 0;
    VECTOR_EACH(attempt, &schedule->set_aside)
        attempt->due_ns = 0;
}
