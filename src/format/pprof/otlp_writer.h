/* What writing a whole profile and a part as OTLP share: the dictionary, and references to it. */
#pragma once

#include "format/pprof/outlet.h"

struct otlp_writer {
    struct outlet outlet;
    struct buffer *message;
    struct profile *attributes; /* for its strings alone, which are the encoded entries of the table */
    struct buffer attribute;    /* the one being put together */
    uint32_t *stack_indices;    /* for each of the profile's stacks, its position in the table, or 0 */
    VECTOR(uint32_t) stacks;
    size_t cpu, counts; /* if `cpu` is a column, it is written as counts of samples, in place of the column `counts` */
};

/* Follows the initialisation of the outlet. */
MUST_CHECK struct error *otlp_writer_begin(struct otlp_writer *writer);
void otlp_writer_deinit(struct otlp_writer *writer);

/* With the string `value`; if that is 0, with the number. */
struct outlet_label otlp_label(struct otlp_writer *writer, const char *key, uint32_t value, uint32_t number);

/* Strings stand in the value itself: Pyroscope does not follow references from there. */
void otlp_put_value(struct otlp_writer *writer, struct buffer *message, uint32_t field,
                    const struct outlet_label *label);

/* The position in the table of the attribute that has been put together. */
uint32_t otlp_attribute_index(struct otlp_writer *writer);

/* Several labels with one key become an array, since a key may stand only once. Adds the position to a packed field. */
void otlp_put_attribute(struct otlp_writer *writer, const struct outlet_label *labels, size_t count);

uint32_t otlp_stack_index(struct otlp_writer *writer, uint32_t stack);

/* Begins the ScopeProfiles that names dwell, for proto_close(). */
size_t otlp_open_scope(struct buffer *message);

/* Ends the message. */
void otlp_put_dictionary(struct otlp_writer *writer);
