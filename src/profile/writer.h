/* Writes a .dwell file (docs/file-format.md) a piece at a time, so that whatever has been flushed can be read. */
#pragma once

#include "profile/profile.h"

struct profile_writer;

/* Writes the file's header to `fd`, which stays the caller's. `path` is for messages. */
MUST_CHECK struct error *profile_writer_create(int fd, const char *path, struct profile_writer **ret);
void profile_writer_destroy(struct profile_writer *writer);
DEFINE_CLEANUP(struct profile_writer, profile_writer_destroy)

/*
 * Appends the profile's info, the rows that its tables have gained since the last flush, and all its samples,
 * tallies, blocks, fates, footprints, events and gaps, which the caller then drops with profile_drop_samples(). A
 * location must be named before its first flush. A trace must not be finished between flushes; its events may be in any
 * order, but all those before `info.duration_ns` must have come by this flush.
 */
MUST_CHECK struct error *profile_writer_flush(struct profile_writer *writer, const struct profile *profile);

/* Bounds memory: the next flush is of another profile, with tables of its own. Its info replaces the earlier one. */
void profile_writer_restart(struct profile_writer *writer);

/* Marks the file as whole. */
MUST_CHECK struct error *profile_writer_finish(struct profile_writer *writer);

/* Writes a whole file. A profile that is not `info.complete` stays marked so. */
MUST_CHECK struct error *profile_write(int fd, const char *path, const struct profile *profile);
