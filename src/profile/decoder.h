/* Turns the payloads of a .dwell file's chunks into a profile, checking every reference. */
#pragma once

#include "base/cursor.h"
#include "profile/joiner.h"

/* For each row of one of the file's tables, the profile's row. They differ after a restart. */
struct row_map {
    VECTOR(uint32_t) rows;
};

struct decoder {
    struct profile *profile;
    struct row_map strings, binaries, locations, stacks, threads, labels, metrics, subjects, event_types;
    struct joiner joiner;                  /* outlasts a restart */
    struct index open_blocks;              /* likewise: by id, those whose fate was still to come */
    struct index known_event_types;        /* likewise: by description */
    uint64_t whole_until_ns;               /* the duration as of the last flush that another has followed */
    struct cursor bytes;                   /* what is left of the current section's column of them */
    VECTOR(struct profile_symbol) symbols; /* the file's */
    size_t next_symbol;                    /* the first that no location has taken */
    size_t next_branch, next_access;       /* the first rows of the profile's that no sample has taken */
    bool bad_value;                        /* a value of the current row is out of range */
    bool has_info, ended;
};

MUST_CHECK struct error *decoder_init(struct decoder *decoder, struct profile *profile);
void decoder_deinit(struct decoder *decoder);

MUST_CHECK struct error *decoder_add_payload(struct decoder *decoder, struct cursor payload);

/* After the last payload: applies revisions, ends blocks that are still held, and finishes the trace. */
MUST_CHECK struct error *decoder_finish(struct decoder *decoder);
