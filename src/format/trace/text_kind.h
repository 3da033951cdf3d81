/*
 * A kind of event in a text, and the description and records that are made up for it. All of its lines are surveyed
 * before the first is encoded, since only together do they show what its fields are.
 */
#pragma once

#include "format/trace/made_up.h"
#include "format/trace/text_layouts.h"
#include "format/trace/text_pattern.h"
#include "profile/trace.h"

/* Gives each distinct name a number: a function an address, and a constant a value. */
struct text_names {
    struct index index;
    VECTOR(struct text) all;
};

/* Refers to the texts that it is given, which must outlive it. */
struct text_kind {
    struct text name;
    const struct text_layout *layout; /* NULL if none fits, and `pattern` has been inferred */
    struct field_pattern pattern;
    uint8_t excluded[PATTERN_MAX_SLOTS]; /* for an inferred slot: the kinds of number that a value has ruled out */
    bool is_plain;                       /* it has no fields but its text */
    uint64_t lines;
    struct text_names constants;

    uint16_t type;
    uint16_t offsets[PATTERN_MAX_SLOTS], fixed_bytes;
};

void text_kind_deinit(struct text_kind *kind);
void text_names_deinit(struct text_names *names);

MUST_CHECK struct error *text_kind_survey(struct text_kind *kind, struct text fields);

/* After the survey. */
MUST_CHECK struct error *text_kind_add_type(struct text_kind *kind, struct trace *trace);

/* Replaces what is in `record`. It is left empty if the text does not fit the kind's layout. */
MUST_CHECK struct error *text_kind_encode(struct text_kind *kind, struct made_up_common common, struct text fields,
                                          struct text_names *functions, struct buffer *record);

/* Adds a symbol for each function that records have named. */
MUST_CHECK struct error *text_add_functions(const struct text_names *functions, struct profile *profile);

/* The row of a name, which is added if it is new. */
MUST_CHECK struct error *text_names_intern(struct text_names *names, struct text name, uint32_t *ret);
