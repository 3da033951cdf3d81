/* The thread that names samples and writes the file, so that neither can hold up the reading of the rings. */
#pragma once

#include "record/builder.h"
#include "record/loop.h"

struct journal;

/*
 * Takes the place of a file. After each batch, and on the journal's thread but for the last, `take` is lent what a file
 * would be given: the samples and tallies since the last call, with long waits in pieces, and the info so far. Its
 * tables may begin anew between calls. Binaries whose DWARF is postponed never get their lines and inlined calls.
 */
struct journal_consumer {
    struct error *(*take)(void *context, const struct profile *news); /* NULL for no consumer */
    void *context;
};

struct journal_settings {
    struct builder_settings builder;
    struct journal_consumer consumer;
    struct period_files files; /* in place of `fd`, if the builder has a schedule */
    int fd;                    /* stays the caller's */
    const char *path;          /* for messages */
    const char *target;        /* in words */
};

/* The strings must outlive the journal. */
MUST_CHECK struct error *journal_create(const struct journal_settings *settings, struct journal **ret);

/* Without journal_finish(), the file is left readable but marked as cut off. */
void journal_destroy(struct journal *journal);
DEFINE_CLEANUP(struct journal, journal_destroy)

/*
 * Swaps `batch` for an empty one, unless the thread is still busy with the last. `info` holds the state of the
 * recording, less its strings. Returns the error of any earlier write.
 */
MUST_CHECK struct error *journal_offer(struct journal *journal, struct batch *batch, const struct profile_info *info);

/* Waits until the thread can take another batch. */
void journal_await(struct journal *journal);

/* Writes the last batch, waiting if need be, and marks the file as whole. */
MUST_CHECK struct error *journal_finish(struct journal *journal, struct batch *batch, const struct profile_info *info);

/* Of the batches that have been dealt with. */
struct sample_counts journal_counts(struct journal *journal);
