/*
 * What the writers of pprof and OTLP share. Both have one record for each stack and set of labels, with whole numbers
 * for values, over tables of strings and code.
 */
#pragma once

#include "analysis/view.h"
#include "base/protobuf.h"
#include "format/pprof/code.h"
#include "format/pprof/part.h"

#define LABEL_WAIT_CAUSE "wait_cause"
#define LABEL_WAIT_SUBJECT "wait_subject"

enum {
    OUTLET_MAX_LABELS = PROFILE_MAX_LABELS_PER_SET + 2
};

/* The samples that agree in all of this. Rows of the profile. */
struct outlet_record {
    uint32_t stack, thread, subject;
};

struct outlet_column {
    struct text name; /* dwell's */
    enum metric_unit unit;
    bool in_millionths;
};

struct outlet_label {
    uint32_t key, value, unit; /* strings */
    bool is_number;
    int64_t number;
};

/* Like a buffer, it remembers a lack of memory in `failed`. */
struct outlet {
    const struct view *view;
    const struct part *part; /* or NULL. With one, there are neither records nor columns. */
    struct profile *pool;    /* for its strings alone, which are the file's */
    struct code_tables code;
    VECTOR(struct outlet_record) records;
    VECTOR(struct outlet_column) columns; /* the profile's metrics; then, if it was sampled at a rate, the count */
    int64_t *values;                      /* for each record, one for each column */
    size_t default_column;
    uint64_t period_ns; /* of CPU time; 0 if unknown */
    bool failed;

    /* For each row of the profile, one here, or 0. */
    uint32_t *strings, *mappings, *locations, *subjects;
    uint32_t cut_location; /* the root of a stack that is too deep for the part */
    struct index functions;
    struct buffer scratch;
};

MUST_CHECK struct error *outlet_init(struct outlet *outlet, const struct view *view);
MUST_CHECK struct error *outlet_init_part(struct outlet *outlet, const struct part *part);
void outlet_deinit(struct outlet *outlet);

/* The file's string for this text. Bytes that are not UTF-8, which protocol buffers forbid, are spelt out. */
uint32_t outlet_string(struct outlet *outlet, struct text text);

/* Likewise for a string of the profile. */
uint32_t outlet_profile_string(struct outlet *outlet, uint32_t string);

/* Fills in the labels of a record's set and of its wait, but not of its thread. Returns how many. */
size_t outlet_labels(struct outlet *outlet, const struct outlet_record *record,
                     struct outlet_label labels[static OUTLET_MAX_LABELS]);

static inline const int64_t *outlet_values(const struct outlet *outlet, size_t record)
{
    return outlet->values + record * outlet->columns.count;
}

/* Whether the cut takes the place of `stack`, which is the `depth`th step outwards from an innermost location. */
static inline bool outlet_cuts_at(const struct outlet *outlet, uint32_t stack, size_t depth)
{
    return outlet->part && depth == outlet->part->max_depth && outlet->view->profile->stacks.items[stack].caller;
}

/* Whether a reader, who takes a sample to weigh `period_ns` or else takes the stack for one sample, would miscount. */
static inline bool outlet_needs_count(const struct part_stack *stack, uint64_t period_ns)
{
    return period_ns ? (uint64_t)stack->weight_ns != stack->samples * period_ns : stack->samples != 1;
}

/* Writes the locations of a stack, innermost first, as a packed field. */
void outlet_put_stack(const struct outlet *outlet, struct buffer *message, uint32_t field, uint32_t stack);

void outlet_put_lines(const struct outlet *outlet, struct buffer *message, uint32_t field,
                      const struct code_location *location);
void outlet_put_value_type(struct outlet *outlet, struct buffer *message, uint32_t field, struct text name,
                           const char *unit);
const char *outlet_unit_name(const struct outlet_column *column);

/* After this, no string may be added. */
void outlet_put_strings(const struct outlet *outlet, struct buffer *message, uint32_t field);

/* Steps of outlet_init() and outlet_init_part(). */
MUST_CHECK struct error *outlet_sum_records(struct outlet *outlet);
MUST_CHECK struct error *outlet_list_code(struct outlet *outlet);
MUST_CHECK struct error *outlet_list_part_code(struct outlet *outlet);
