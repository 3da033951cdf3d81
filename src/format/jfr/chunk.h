/* One chunk of a JFR file, which stands alone: its events, and the constants that they refer to. */
#pragma once

#include "format/jfr/types.h"
#include "profile/profile.h"

enum {
    JFR_MAX_EXPANSION = 64 /* bytes of constants that may be looked up, for each byte of the chunk */
};

struct jfr_constant {
    uint64_t key;
    const struct jfr_type *type;
    struct cursor bytes;
    bool has_text, is_imported;
    uint32_t text; /* string: all that it holds, for jfr_import_text() */
    uint32_t row;  /* what it has become in the profile; of a method or a class, its name */
    /* Of a method or a class: its source file, and its library if it is native. Both are strings. */
    uint32_t file, library;
};

struct jfr_chunk {
    struct jfr_header header;
    struct text bytes; /* with the header */
    bool is_cut;       /* the file ends within it */
    struct jfr_types types;
    VECTOR(struct jfr_constant) constants;
    struct index index;
    uint64_t bytes_looked_up;
    struct buffer text;
    const char *damage; /* the first that was found, or NULL */
    size_t damage_offset;
};

struct jfr_event {
    size_t offset, end; /* within the chunk */
    uint64_t type_id;
    struct cursor fields;
};

/* Opens the chunk that `rest` begins with. If it is damaged that is noted, and it may be left without types. */
MUST_CHECK struct error *jfr_chunk_init(struct jfr_chunk *chunk, struct text rest);
void jfr_chunk_deinit(struct jfr_chunk *chunk);

void jfr_chunk_note_damage(struct jfr_chunk *chunk, size_t offset, const char *damage);

/* Moves to the next event, past any damage. A zeroed event comes before the first. */
bool jfr_next_event(struct jfr_chunk *chunk, struct jfr_event *event);

/* The Unix time of a field that holds a time in ticks; and the length of one that holds a span. Both saturate. */
uint64_t jfr_time_ns(const struct jfr_chunk *chunk, uint64_t ticks);
uint64_t jfr_span_ns(const struct jfr_chunk *chunk, uint64_t ticks);

/* NULL if the pool lacks it, which is how a file spells null. */
struct jfr_constant *jfr_find_constant(const struct jfr_chunk *chunk, enum jfr_kind kind, uint64_t key);

/* The fields of a constant, or all zeroes for NULL. Fails past JFR_MAX_EXPANSION. */
MUST_CHECK struct error *jfr_open_constant(struct jfr_chunk *chunk, const struct jfr_constant *constant,
                                           struct jfr_record *ret);

/* Counts bytes that were made from constants. Fails past JFR_MAX_EXPANSION. */
MUST_CHECK struct error *jfr_chunk_charge(struct jfr_chunk *chunk, size_t bytes);

/*
 * Interns the text of a field: a string, or a constant that only wraps one, as symbols and thread states do. Anything
 * else gives the empty string.
 */
MUST_CHECK struct error *jfr_import_text(struct jfr_chunk *chunk, struct profile *profile,
                                         const struct jfr_record *record, enum jfr_field_name name, uint32_t *ret);
