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

struct source_state {
    bool has_more;
    uint64_t settled_ns; /* into the recording: all from before this has been added */
};

/*
 * Adds to the profile after each batch, on the journal's thread but for the last. While it says that it has more, the
 * profile is flushed and it is called again. The profile may be a new one at any call.
 */
struct journal_source {
    struct error *(*add)(void *context, struct profile *profile, uint64_t start_ns, bool is_last,
                         struct source_state *ret);
    void *context;
};

struct journal_settings {
    struct builder_settings builder;
    struct journal_consumer consumer;
    struct journal_source source; /* zero for none */
    struct period_files files;    /* in place of `fd`, if the builder has a schedule */
    int fd;                       /* stays the caller's */
    const char *path;             /* for messages */
    const char *target;           /* in words */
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

/* Adds a line to the advice in the info. Past its limit, the earlier lines make way. */
void journal_advise(struct journal *journal, const char *line);
