#include "record/ledger.h"

#include "base/clock.h"

/* Longer than any report is late, and shorter than a binary outlasts its last mapping. */
#define MEMORY_NS (2 * SECOND_NS)

/* One broadcast's stack serves all the threads that it wakes. */
struct waker {
    size_t holders;
    struct batch_sample sample;
    struct batch_frame frames[];
};

struct account {
    uint32_t pid;
    uint64_t charged_ns, lived_ns;    /* up to when its waits, and its life, have been passed on */
    uint64_t ended_ns, ended_life_ns; /* when the thread ended, and when that life had begun; or 0 */

    /* The part of a wait that was last passed on as unfinished, by its wait's start; 0 if there is none. */
    uint64_t open_since_ns;
    bool open_is_runnable;

    struct waker *woken_by, *last_waking;
    uint64_t woken_since_ns; /* the start of the wait that `woken_by` ended */
};

/* Blocked or runnable. */
struct part {
    uint64_t begin_ns, end_ns, weight_ns, blame_ns;
    bool runnable, goes_on;
};

static void hold(struct waker **holder, struct waker *waker)
{
    if (waker)
        waker->holders++;
    if (*holder && --(*holder)->holders == 0)
        free(*holder);
    *holder = waker;
}

static void account_destroy(struct account *account)
{
    hold(&account->woken_by, NULL);
    hold(&account->last_waking, NULL);
    free(account);
}

void ledger_deinit(struct ledger *ledger)
{
    MAP_EACH(entry, &ledger->accounts)
        account_destroy(entry->value);
    map_deinit(&ledger->accounts);
}

/* A thread that takes over an id can take over its account, since all its times are later. */
static struct error *find_account(struct ledger *ledger, uint32_t pid, uint32_t tid, struct account **ret)
{
    *ret = map_get(&ledger->accounts, tid);
    if (!*ret) {
        AUTO_FREE struct account *account = calloc(1, sizeof(*account));
        TRY_ALLOC(account && map_put(&ledger->accounts, tid, account));
        *ret = TAKE(account);
    }
    (*ret)->pid = pid ? pid : (*ret)->pid;
    return NULL;
}

struct error *ledger_skip(struct ledger *ledger, uint32_t pid, uint32_t tid, uint64_t time_ns)
{
    struct account *account;
    TRY(find_account(ledger, pid, tid, &account));
    account->charged_ns = account->lived_ns = time_ns;
    return NULL;
}

static struct waker *waker_create(const struct located_sample *located)
{
    size_t frames_bytes = located->sample.frame_count * sizeof(*located->frames);
    struct waker *waker = malloc(sizeof(*waker) + frames_bytes);
    if (!waker)
        return NULL;
    *waker = (struct waker){.sample = located->sample};
    waker->sample.role = ROLE_WAKER;
    memcpy(waker->frames, located->frames, frames_bytes);
    return waker;
}

struct error *ledger_add_waking(struct ledger *ledger, const struct event *event, const struct located_sample *waker)
{
    const struct raw_waking *waking = &event->waking;
    struct account *woken, *own = NULL;
    TRY(find_account(ledger, 0, waking->woken_tid, &woken));
    TRY(waking->foreign ? NULL : find_account(ledger, event->pid, event->tid, &own));
    woken->woken_since_ns = waking->since_ns;
    if (own && waking->same_stack) {
        /* If the broadcast's first record was lost, the last stack is an earlier call's. */
        bool is_recent = own->last_waking && own->last_waking->sample.time_ns > waking->since_ns;
        hold(&woken->woken_by, is_recent ? own->last_waking : NULL);
        return NULL;
    }
    struct waker *created = waker_create(waker);
    TRY_ALLOC(created);
    hold(&woken->woken_by, created);
    if (own)
        hold(&own->last_waking, created);
    return NULL;
}

/* The length of what lies within the recording and after `*done_ns`, which then moves past it. */
static uint64_t take_time(const struct ledger *ledger, uint64_t *done_ns, uint64_t begin_ns, uint64_t end_ns)
{
    uint64_t from_ns = MAX(MAX(begin_ns, ledger->start_ns), *done_ns);
    uint64_t until_ns = ledger->end_ns ? MIN(end_ns, ledger->end_ns) : end_ns;
    if (until_ns <= from_ns)
        return 0;
    *done_ns = until_ns;
    return until_ns - from_ns;
}

/*
 * Up to when to pass on something that goes on. On a grid, the pieces of idle threads are alike and compress to next to
 * nothing; what is held back comes with the next piece.
 */
static uint64_t interim_end(const struct ledger *ledger, uint64_t time_ns)
{
    return ledger->end_ns || !ledger->grid_ns ? time_ns : time_ns - time_ns % ledger->grid_ns;
}

static struct error *push_wait(struct batch *batch, struct batch_sample sample, const struct batch_frame *frames,
                               const struct batch_wait *wait)
{
    sample.role = ROLE_WAIT;
    if (wait->extends) {
        sample.frame_count = 0;
        sample.root = LOCATION_CODE;
    }
    TRY_ALLOC(VECTOR_PUSH(&batch->waits, *wait));
    return batch_add_sample(batch, sample, frames);
}

/* The thread has moved on, but the report of that was lost. All that is known is that the wait is over. */
static struct error *close_open_part(struct account *account, struct batch_sample thread, struct batch *batch)
{
    if (!account->open_since_ns)
        return NULL;
    account->open_since_ns = 0;
    thread.time_ns = account->charged_ns;
    return push_wait(batch, thread, NULL, &(struct batch_wait){.runnable = account->open_is_runnable, .extends = true});
}

struct report {
    const struct raw_wait *wait;
    const struct located_sample *waiter;
    struct batch_frame futex;
    struct account *account;
    struct batch *batch;
};

static void describe_new_part(const struct report *report, const struct part *part, struct batch_wait *wait)
{
    if (wait->length_ns < part->end_ns - part->begin_ns) {
        double share = (double)wait->length_ns / (double)(part->end_ns - part->begin_ns);
        bool exact = part->weight_ns == part->end_ns - part->begin_ns;
        wait->weight_ns = exact ? wait->length_ns : (uint64_t)((double)part->weight_ns * share);
    } else {
        wait->weight_ns = part->weight_ns;
    }
    if (part->begin_ns != report->wait->times.since_ns)
        wait->facts.flags &= ~(uint32_t)FACT_BEGAN_EARLIER;
    wait->futex_binary = report->futex.binary;
    wait->futex_elf_vaddr = report->futex.address;
    wait->file_kind = report->wait->file_kind;
    wait->file_name = report->batch->names.length;
    buffer_append(&report->batch->names, report->wait->file_name, strlen(report->wait->file_name) + 1);
}

static struct error *add_waker(const struct report *report, const struct part *part)
{
    struct account *account = report->account;
    const struct waker *waker = account->woken_by;
    if (!waker || account->woken_since_ns != report->wait->times.since_ns)
        return NULL;
    struct batch_sample sample = waker->sample;
    sample.time_ns = part->end_ns;
    struct error *error = batch_add_sample(report->batch, sample, waker->frames);
    hold(&account->woken_by, NULL);
    return error;
}

static struct error *add_part(const struct ledger *ledger, const struct report *report, struct part part)
{
    struct account *account = report->account;
    uint64_t since_ns = report->wait->times.since_ns;
    bool extends = account->open_since_ns == since_ns && account->open_is_runnable == part.runnable;
    if (!extends && (report->wait->repeated || !(part.weight_ns | part.blame_ns)))
        return NULL;
    if (extends && part.goes_on)
        part.end_ns = interim_end(ledger, part.end_ns);
    uint64_t charged_ns = account->charged_ns, length_ns = take_time(ledger, &charged_ns, part.begin_ns, part.end_ns);
    if (!extends && !length_ns)
        return NULL;
    TRY(extends ? NULL : close_open_part(account, report->waiter->sample, report->batch));
    account->charged_ns = charged_ns;

    /* A thread that is killed while it waits never got what it waited for, as in a deadlock that Ctrl-C ends. */
    bool killed = !part.runnable && report->wait->facts.flags & FACT_KILLED;
    bool unfinished = part.goes_on || (ledger->end_ns && part.end_ns > ledger->end_ns);
    struct batch_wait wait = {
        .facts = report->wait->facts,
        .length_ns = length_ns,
        .weight_ns = length_ns,
        .blame_ns = unfinished || killed ? 0 : part.blame_ns,
        .runnable = part.runnable,
        .extends = extends,
        .unfinished = unfinished || killed,
    };
    if (!extends)
        describe_new_part(report, &part, &wait);
    account->open_since_ns = unfinished ? since_ns : 0;
    account->open_is_runnable = part.runnable;

    struct batch_sample sample = report->waiter->sample;
    sample.time_ns = charged_ns - length_ns;
    TRY(part.runnable || wait.unfinished ? NULL : add_waker(report, &part));
    return push_wait(report->batch, sample, report->waiter->frames, &wait);
}

struct error *ledger_add_wait(struct ledger *ledger, const struct event *event, const struct located_sample *waiter,
                              struct batch_frame futex, struct batch *batch)
{
    const struct wait_times *times = &event->wait.times;
    if (times->woken_ns < times->since_ns || event->time_ns < times->woken_ns)
        return NULL;
    struct report report = {&event->wait, waiter, futex, .batch = batch};
    TRY(find_account(ledger, event->pid, event->tid, &report.account));

    bool still_blocked = event->wait.goes_on && times->woken_ns == event->time_ns;
    struct part blocked = {times->since_ns, times->woken_ns, times->blocked_weight_ns, times->blame_ns,
                           .goes_on = still_blocked};
    struct part runnable = {times->woken_ns, event->time_ns, times->runnable_weight_ns, .runnable = true,
                            .goes_on = event->wait.goes_on};
    TRY(add_part(ledger, &report, blocked));
    TRY(still_blocked ? NULL : add_part(ledger, &report, runnable));
    TRY_ALLOC(!batch->names.failed);
    return NULL;
}

uint64_t ledger_unreported_ns(const struct ledger *ledger, const struct event *event)
{
    const struct account *account = map_get(&ledger->accounts, event->tid);
    const struct wait_times *times = &event->wait.times;
    if (account && account->charged_ns > times->since_ns)
        return event->time_ns - MIN(event->time_ns, account->charged_ns);
    return times->blocked_weight_ns + times->runnable_weight_ns;
}

struct error *ledger_add_life(struct ledger *ledger, const struct event *event, struct batch_sample thread,
                              struct batch *batch)
{
    struct account *account;
    TRY(find_account(ledger, event->pid, event->tid, &account));
    if (account->ended_ns && event->life.since_ns == account->ended_life_ns)
        return NULL; /* a survey's word has come after that of its end */
    account->ended_ns = event->life.ended ? event->time_ns : 0;
    account->ended_life_ns = event->life.since_ns;
    bool ends_within = event->life.ended && (!ledger->end_ns || event->time_ns <= ledger->end_ns);
    TRY(ends_within ? close_open_part(account, thread, batch) : NULL);

    uint64_t until_ns = event->life.ended ? event->time_ns : interim_end(ledger, event->time_ns);
    struct batch_life life = {
        .lived_ns = take_time(ledger, &account->lived_ns, event->life.since_ns, until_ns),
        .inner_tid = event->life.inner_tid,
        .ended = ends_within,
    };
    life.until_ns = account->lived_ns;
    thread.role = ROLE_LIFE;
    TRY_ALLOC(VECTOR_PUSH(&batch->lives, life));
    return batch_add_sample(batch, thread, NULL);
}

struct sweep {
    const struct process_table *processes;
    uint64_t before_ns;
};

static void drop_if_old(struct waker **holder, uint64_t before_ns)
{
    if (*holder && (*holder)->sample.time_ns < before_ns)
        hold(holder, NULL);
}

static bool drop_account(void *value, void *context)
{
    struct account *account = value;
    const struct sweep *sweep = context;
    drop_if_old(&account->woken_by, sweep->before_ns);
    drop_if_old(&account->last_waking, sweep->before_ns);
    bool ended = account->ended_ns && MAX(account->ended_ns, account->charged_ns) < sweep->before_ns;
    if (account->woken_by || (!ended && process_table_find(sweep->processes, account->pid)))
        return false;
    account_destroy(account);
    return true;
}

void ledger_sweep(struct ledger *ledger, const struct process_table *processes, uint64_t now_ns)
{
    map_remove_if(&ledger->accounts, drop_account, &(struct sweep){processes, now_ns - MIN(now_ns, MEMORY_NS)});
}
