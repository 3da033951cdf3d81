/* Making the rollups that cover.h reads, and deleting those that are out of date. All within a transaction. */
#pragma once

#include "service/store/writer.h"

/* For an entry that is added: deletes the rollups of its time, and has them made again once more is unlikely to come.
 */
MUST_CHECK struct error *rollup_note_arrival(struct writer *writer, uint64_t series, uint64_t time_ns);

/* For an entry that is dropped: deletes them for good, since the rest of their entries will follow. */
MUST_CHECK struct error *rollup_note_departure(struct writer *writer, uint64_t series, uint64_t time_ns);

/* Needs no transaction. */
MUST_CHECK struct error *rollup_is_due(struct writer *writer, bool *ret);

/* Makes the next rollup that is due, if there is one. */
MUST_CHECK struct error *rollup_make_next(struct writer *writer, bool *found_ret);
