/* Reading the dictionary of OTLP profiles, and attributes wherever they stand. */
#pragma once

#include "format/pprof/intake.h"

struct otlp_link {
    struct profile_label trace, span; /* one without a key is absent */
};

/* The tables that `intake` does not have. An attribute without a key is no label. */
struct otlp_dictionary {
    struct intake *intake;
    VECTOR(struct profile_label) attributes;
    VECTOR(struct otlp_link) links;
    VECTOR(uint32_t) stacks; /* rows of the profile */
    struct proto_numbers numbers;
};

/* `intake` is set, and the rest zeroed. */
MUST_CHECK struct error *otlp_dictionary_read(struct otlp_dictionary *dictionary, struct cursor message);
void otlp_dictionary_deinit(struct otlp_dictionary *dictionary);

/* The attribute at a position; one without a key if there is none. */
struct profile_label otlp_attribute(struct otlp_dictionary *dictionary, uint64_t index);

/* Reads a KeyValue, as a resource has them. */
MUST_CHECK struct error *otlp_read_pair(struct intake *intake, struct cursor message, struct profile_label *ret);
