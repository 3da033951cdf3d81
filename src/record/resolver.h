/* Turns events, in order of time, into samples whose frames are addresses in binaries. It needs no privileges. */
#pragma once

#include "base/warnings.h"
#include "collect/event.h"
#include "collect/rule_cache.h"
#include "record/heap_ledger.h"

struct bpf_sampler;
struct python_directory;
struct resolver;

struct resolver_settings {
    enum sampler_scope scope;
    struct rule_cache *cache;    /* NULL without BPF */
    struct bpf_sampler *sampler; /* likewise */
    const struct debug_search *search;
    size_t kernel_frame_limit;
    int64_t unix_offset_ns;        /* added to an event's time, it gives the time of day */
    struct rule_cache *hook_cache; /* NULL without the allocation hook */
    bool blocks;                   /* whether allocations are recorded */
    uint64_t alloc_interval_bytes;
    struct python_directory *python_directory; /* the collector's, or NULL */
    uint32_t added_options;                    /* as in struct runtime_options */
    bool may_revise; /* the batches go to a file, where names that come late can still reach their samples */
    bool continuous; /* any process may come to be sampled, but most never are, so their files are left alone */
};

struct resolver_counts {
    uint64_t misses;
    uint64_t dropped_samples, dropped_wait_ns;
    uint64_t dropped_tallies, dropped_blocks;
    uint64_t unhooked_programs;
    uint64_t walks_compared, walks_differed;
};

MUST_CHECK struct error *resolver_create(const struct resolver_settings *settings, struct resolver **ret);

/* Destroys the binaries too, so no batch may still be in use. */
void resolver_destroy(struct resolver *resolver);
DEFINE_CLEANUP(struct resolver, resolver_destroy)

/* Follows a running process and its future children. If `launching`, its samples count only from its next exec. */
MUST_CHECK struct error *resolver_follow(struct resolver *resolver, uint32_t pid, bool launching);
bool resolver_follows(const struct resolver *resolver, uint32_t pid);

MUST_CHECK struct error *resolver_handle(struct resolver *resolver, const struct event *event);

/* After the last event: puts the names of generated code that were still awaited into the batch. */
void resolver_settle_names(struct resolver *resolver);

/* Waits and lives count only between these times. `end_ns` is 0 until it is known. */
void resolver_bound_waits(struct resolver *resolver, uint64_t start_ns, uint64_t end_ns);

/* Allocations count from this time. */
void resolver_start_heap(struct resolver *resolver, uint64_t start_ns);

/* Puts the blocks and fates since the last call into the batch, with each target's resident memory at `now_ns`. */
MUST_CHECK struct error *resolver_flush_heap(struct resolver *resolver, uint64_t now_ns);

/* Gives this fate to the blocks of a process, or of all if `pid` is 0. */
MUST_CHECK struct error *resolver_end_heap(struct resolver *resolver, uint32_t pid, uint64_t time_ns,
                                           enum block_fate fate);

/* At the end: completes the count of programs that the hook has missed, and names them. `warnings` may be NULL. */
void resolver_warn_of_absentees(struct resolver *resolver, uint64_t end_ns, struct warnings *warnings);

/* Adds what the targets' language runtimes have had to say since the last call. */
void resolver_take_advice(struct resolver *resolver, struct warnings *into);

struct heap_totals resolver_heap_totals(const struct resolver *resolver);

/* Forgets what has ended. To be called about once a second. */
MUST_CHECK struct error *resolver_sweep(struct resolver *resolver, uint64_t now_ns);

/* Gives back the pages of binaries that have been read. */
void resolver_release_pages(struct resolver *resolver);

/* Where the samples collect. The caller empties it, or swaps it for an empty one. */
struct batch *resolver_batch(struct resolver *resolver);

struct resolver_counts resolver_counts(const struct resolver *resolver);
