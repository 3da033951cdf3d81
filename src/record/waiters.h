/* The living threads, with the unfinished wait of each and whom it is for. None of this refers to a profile's rows. */
#pragma once

#include "base/map.h"
#include "record/wait_verdict.h"

struct waiter {
    uint32_t pid, tid, inner_tid;

    /* Its last unfinished wait. */
    struct wait_verdict verdict;
    char *lock_name; /* or NULL */
    uint32_t lock_offset;
    uint32_t owner;                              /* by its own numbering */
    uint32_t owner_sightings;                    /* by surveys in a row */
    uint32_t known_owner_tid, known_owner_flags; /* as the last survey gave them to the profile */
    uint64_t held_gil;                           /* the address of one that it holds meanwhile, or 0 */
    bool is_hopeless;                            /* so only a signal ends it, whether or not the collector can tell */
};

/* A zeroed one is empty. */
struct waiters {
    struct map by_tid, by_inner_tid; /* the second within a process */
};

void waiters_deinit(struct waiters *waiters);

/* NULL if the thread is not known. */
struct waiter *waiters_find(const struct waiters *waiters, uint32_t pid, uint32_t tid);

/* Notes that a thread lives, or forgets it. */
MUST_CHECK struct error *waiters_note_life(struct waiters *waiters, uint32_t pid, uint32_t tid,
                                           const struct batch_life *life);

/* Gives the thread a new unfinished wait. */
MUST_CHECK struct error *waiters_begin_wait(struct waiters *waiters, uint32_t pid, uint32_t tid,
                                            const struct wait_verdict *verdict, const char *lock_name,
                                            uint32_t lock_offset);

/* Takes in what one more survey has seen of the wait, and gives `wait` its owner if that is now certain. */
void waiters_note_survey(const struct waiters *waiters, struct waiter *waiter, const struct wait_facts *facts,
                         struct profile_wait *wait);

/* Whether the thread is in a cycle of two or more. If so, marks them all as hopeless. */
bool waiters_find_deadlock(const struct waiters *waiters, struct waiter *waiter);

/* The thread's last unfinished wait is over. */
void waiter_end_wait(struct waiter *waiter);
