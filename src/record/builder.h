/* Puts batches into a profile: interns their stacks, and names each location when it is first seen. */
#pragma once

#include "base/warnings.h"
#include "collect/event_list.h"
#include "collect/kernel_names.h"
#include "record/batch.h"
#include "record/pace.h"
#include "record/schedule.h"

struct builder;

struct builder_settings {
    uint64_t start_ns;           /* on the clock of the events */
    uint64_t period_ns;          /* the weight of a sample; 0 if CPU time is not recorded */
    bool waits;                  /* whether they are recorded, and with them the metrics wall, wait and blame */
    bool blames_holders;         /* of a GIL; all their samples then say that they hold it */
    bool blocks;                 /* likewise, with the four metrics of memory */
    struct event_list hits;      /* borrowed; each has a metric */
    struct bpf_sampler *sampler; /* for the kernel's names; may be NULL */
    struct warnings *warnings;   /* of binaries that have lost names; may be NULL */
    struct schedule schedule;    /* of a loop, by whose periods lifetimes are then divided */
    size_t table_bytes;          /* for builder_is_full() */
    uint64_t dwarf_budget_bytes; /* these two are as in struct source_pool */
    bool without_revisions;

    /* For an import: the caller's profile, which gets no metric, and the names of a kernel that need not be this one.
     */
    struct profile *profile;
    bool (*name_kernel)(void *context, uint64_t address, struct kernel_symbol *ret);
    void *context;
};

struct sample_counts {
    uint64_t all, truncated;     /* ticks and hits */
    uint64_t without_user_stack; /* in exec or exit */
    uint64_t waits;
};

MUST_CHECK struct error *builder_create(const struct builder_settings *settings, struct builder **ret);
void builder_destroy(struct builder *builder);
DEFINE_CLEANUP(struct builder, builder_destroy)

MUST_CHECK struct error *builder_add(struct builder *builder, const struct batch *batch);

/* Gives one sample its time, thread, stack and flags, and leaves weighing and adding it to the caller. */
MUST_CHECK struct error *builder_place(struct builder *builder, struct batch_sample *sample,
                                       const struct batch_frame *frames, struct profile_sample *ret);

/* Names the ends of a sample's branches, and gives its `branch_run`. */
MUST_CHECK struct error *builder_place_branches(struct builder *builder, const struct batch_branch *branches,
                                                size_t count, uint32_t *ret);

/* After the last batch, until `*done_ret`: adds some of the lines and inlined calls that had to wait. */
MUST_CHECK struct error *builder_finish_next(struct builder *builder, bool *done_ret);

/* Between batches: adds all of those that have had to wait so far. */
MUST_CHECK struct error *builder_catch_up(struct builder *builder);

/* The builder owns it. The caller may set its info and drop its samples. */
struct profile *builder_profile(struct builder *builder);

/* Whether the profile's tables have outgrown their share of memory. */
bool builder_is_full(const struct builder *builder);

/* Replaces the profile with an empty one. */
MUST_CHECK struct error *builder_restart(struct builder *builder);

struct sample_counts builder_counts(const struct builder *builder);
