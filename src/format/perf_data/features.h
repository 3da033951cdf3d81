/* The optional sections of a perf.data file. */
#pragma once

#include "format/perf_data/header.h"

/* Adds what a section says to the header, as far as it can be read. One that is of no use is passed over. */
MUST_CHECK struct error *data_feature_read(struct data_header *header, uint64_t feature, struct cursor section);

/* `name` ends at its first NUL, if it has one. */
MUST_CHECK struct error *data_event_rename(struct data_event *event, struct cursor name);
