/* What the files of the resolver share. */
#pragma once

#include "record/absentees.h"
#include "record/finish.h"
#include "record/ledger.h"
#include "record/refill.h"
#include "record/resolver.h"
#include "record/runtimes.h"

/* If the journal cannot keep up, samples past this much are counted as lost. */
#define BATCH_LIMIT_BYTES (64 * MIB)

struct resolver {
    struct resolver_settings settings;
    struct process_table processes;
    struct binary_set binaries;
    struct walker *walker;
    struct runtimes *runtimes;
    struct refiller *refiller;      /* NULL without BPF */
    struct refiller *hook_refiller; /* NULL without the allocation hook */
    struct batch batch;
    struct resolver_counts counts;
    struct ledger ledger;
    struct heap_ledger *heap; /* NULL unless allocations are recorded */
    struct heap_sites sites;
    struct absentees absentees;
    uint64_t heap_start_ns, last_edition;
    struct user_stack stack;
    struct batch_frame frames[MAX_USER_FRAMES + MAX_KERNEL_FRAMES + 1]; /* of the event in hand */
    bool in_gap; /* what is mapped is not known, so no user frame can be trusted */
};

static inline bool is_from_hook(const struct event *event)
{
    return event->kind == EVENT_ALLOCATION && event->block.caller && !event->block.probed;
}

MUST_CHECK struct error *resolver_identify(struct resolver *resolver, struct process *process,
                                           const struct event *event, struct batch_sample *ret);

/* Fills in all of `ret` but its thread. `process` is NULL for one that is not a target. */
MUST_CHECK struct error *resolver_locate_stack(struct resolver *resolver, struct process *process,
                                               const struct event *event, struct located_sample *ret);

/* Appends a hit's precise instruction, unless its frames end there. Where it cannot, the access is no longer exact. */
MUST_CHECK struct error *resolver_add_precise_leaf(struct resolver *resolver, struct process *process,
                                                   const struct event *event, struct located_sample *located,
                                                   struct profile_access *access);

MUST_CHECK struct error *resolver_handle_heap(struct resolver *resolver, const struct event *event);

/* Counts the programs that have had time to load the hook, and have not. */
void resolver_judge_absentees(struct resolver *resolver, uint64_t now_ns);
