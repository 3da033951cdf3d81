/* What every form of a comparison says alike: its numbers, its findings, and how far to trust them. */
#pragma once

#include "analysis/diff.h"
#include "base/buffer.h"
#include "render/quantity.h"

/* Appends a name from outside so that it stays text, and on one line. */
typedef void name_writer(struct buffer *buffer, struct text name);

/* Plain ASCII but for the names. A zeroed one may be given to diff_words_deinit(). */
struct diff_words {
    struct buffer sides[SIDE_COUNT]; /* the files */
    struct buffer headline;          /* what became of the total */
    struct buffer verdict;           /* on the limit; empty if there is none */
    struct buffer method;            /* what counts as noise */
    struct buffer notes;             /* what could mislead, a line each */
};

MUST_CHECK struct error *diff_words_init(struct diff_words *words, const struct diff *diff, name_writer *write_name);
void diff_words_deinit(struct diff_words *words);

/* Takes the next of the notes from `*notes`. False if there is none. */
static inline bool diff_next_note(struct text *notes, struct text *note_ret)
{
    const char *end = memchr(notes->bytes, '\n', notes->length);
    if (!end)
        return false;
    *note_ret = (struct text){notes->bytes, (size_t)(end - notes->bytes)};
    *notes = text_after(*notes, note_ret->length + 1);
    return true;
}

/* "From a.dwell to b.dwell", not yet escaped. */
void diff_append_title(struct buffer *title, const struct diff *diff);

/* A cost in its unit, or as a share if shares are compared. */
struct quantity diff_cost(const struct diff *diff, double cost);

/* Likewise, with a sign; "?" for NaN. */
struct quantity diff_growth(const struct diff *diff, double growth);

/* The growth against the base's cost: "+12.5%", "new" or "gone". */
struct quantity diff_relative(const struct change *change);

/* A stable identifier: "grew", "shrank", "noise", or "unknown" if there is nothing to judge by. */
const char *diff_finding(const struct change *change);

/* A cost for programs to read: whole, if it is time or bytes of a whole run; otherwise to nine digits at least. */
double diff_rounded(const struct diff *diff, double cost);
