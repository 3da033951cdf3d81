/* What the readers of pprof and OTLP share: strings, code, metrics, limits, and the counting of damage. */
#pragma once

#include "base/protobuf.h"
#include "base/warnings.h"
#include "format/pprof/code.h"
#include "format/pprof/columns.h"
#include "format/pprof/value_types.h"

enum {
    INTAKE_MAX_ENTRIES = 1 << 24, /* of one table */
    INTAKE_MAX_VALUE_TYPES = 1024,
    INTAKE_MAX_LINES = 1 << 25,
    INTAKE_MAX_VALUES = 1 << 26,
    INTAKE_MAX_MADE_BYTES = 256 * MIB,
};

/* The repeated numbers that there are, each with a type and a limit. */
enum list_kind {
    LIST_FRAMES,
    LIST_VALUES,
    LIST_TIMESTAMPS,
    LIST_ATTRIBUTES,
};

enum flaw {
    FLAW_ENTRY,
    FLAW_REFERENCE,
    FLAW_SAMPLE,
    FLAW_VALUE_COUNT,
    FLAW_COUNT
};

struct intake {
    struct text message;
    const char *name;
    struct warnings *warnings;
    struct profile *profile;
    struct named_columns *named; /* or NULL; with them, any damage is an error */

    VECTOR(uint32_t) strings; /* for each of the file's, the profile's */
    struct code_tables code;
    uint32_t *locations; /* for each of `code`'s, the profile's; after intake_import_code() */

    size_t made_bytes;    /* of text that was put together from references */
    struct error *damage; /* why the end of the message is unread; or NULL */
    const uint8_t *entry; /* where the message that is being read begins */
    struct {
        uint64_t count;
        size_t first_offset;
    } flaws[FLAW_COUNT];
};

/* How a value of the file becomes a sample. */
struct column {
    uint16_t metric;
    double multiplier, divisor;
};

/* The first five members are set, and the rest zeroed. Shortens `*fields` to those that are whole. */
MUST_CHECK struct error *intake_begin(struct intake *intake, struct cursor *fields);
void intake_deinit(struct intake *intake);

/* Warns of the flaws, once for each kind. Fails if they left no samples. */
MUST_CHECK struct error *intake_finish(struct intake *intake);

void intake_note(struct intake *intake, enum flaw flaw);

/* Notes a FLAW_ENTRY if the cursor has failed. */
void intake_end_entry(struct intake *intake, const struct cursor *entry);

/* Errors that name the offset of the entry. */
NEW_ERROR struct error *intake_error(const struct intake *intake, const char *cause);
NEW_ERROR struct error *intake_over_limit(const struct intake *intake, int limit, const char *what);

/* The error for a part that nothing can be read without. It blames the damage, if there is any. */
NEW_ERROR struct error *intake_lacks(const struct intake *intake, const char *what);

typedef struct error *entry_reader(void *reader, struct cursor entry);

/* Reads each occurrence of one field of a message. Bytes that end the message early are a FLAW_ENTRY. */
MUST_CHECK struct error *intake_each(struct intake *intake, struct cursor message, uint32_t number, entry_reader *read,
                                     void *reader);

/* As proto_add_numbers(), with a field that is malformed failing `message`. */
MUST_CHECK struct error *intake_add_numbers(struct intake *intake, struct cursor *message,
                                            const struct proto_field *field, struct proto_numbers *numbers,
                                            enum list_kind kind);

/* An entry_reader for the table of strings, whose reader is the intake. */
struct error *intake_add_string(void *context, struct cursor entry);

/* `index`, if it is below `count`; otherwise 0, and a FLAW_REFERENCE. */
uint32_t intake_check(struct intake *intake, uint64_t index, size_t count);

/* The profile's row for a string of the file. */
uint32_t intake_string(struct intake *intake, uint64_t index);

MUST_CHECK struct error *intake_number_string(struct intake *intake, int64_t number, uint32_t *ret);

/* Adds a line, of a function that is a row of the tables, to the location that is being read. */
MUST_CHECK struct error *intake_add_line(struct intake *intake, struct code_location *location, uint32_t function,
                                         const uint64_t fields[static LINE_FIELDS]);

MUST_CHECK struct error *intake_import_code(struct intake *intake);

/* The stack of these rows of `code`'s locations, innermost first. */
MUST_CHECK struct error *intake_stack(struct intake *intake, const uint64_t *locations, size_t count, uint32_t *ret);

/* Takes any LABEL_SAMPLE_COUNT out of the labels, and returns its number; otherwise 0. */
uint64_t intake_take_count(const struct intake *intake, struct profile_label *labels, size_t *count);

/* As labels_intern_thread(), within the limits. */
MUST_CHECK struct error *intake_thread(struct intake *intake, const struct profile_label *labels, size_t count,
                                       uint32_t *ret);

/* Reads a ValueType. */
struct value_type intake_value_type(struct intake *intake, struct cursor message, bool warns_of_unit);

MUST_CHECK struct error *intake_add_column(struct intake *intake, struct value_type type, struct column *ret);

/*
 * Adds to the named columns, if they are wanted, one that has the samples from `first_sample` to the last so far. A
 * `sample_type` of NULL is for CPU time that was worked out from counts.
 */
MUST_CHECK struct error *intake_name_column(struct intake *intake, const struct column *column,
                                            const struct cursor *sample_type, struct cursor period_type,
                                            size_t first_sample, uint64_t start_unix_ns);

/* The period in nanoseconds if it is one of CPU time, otherwise 0. */
double intake_cpu_period(struct intake *intake, struct cursor period_type, uint64_t period);

/* Adds a sample of the column's metric, unless the value is 0. Further values of `*sample` are SAMPLE_DERIVED. */
MUST_CHECK struct error *intake_add_value(struct intake *intake, struct profile_sample *sample,
                                          const struct column *column, uint64_t value);

/* A sample's `repeats`, for a record that sums up so many; in a difference of profiles, that may be negative. */
uint64_t intake_repeats(double count);
