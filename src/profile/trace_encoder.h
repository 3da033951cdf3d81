/* For the writer: each of these adds what stands for one row of the profile's trace to a section. */
#pragma once

#include "profile/section.h"
#include "profile/trace.h"

void trace_encode_info(struct section_writer *section, const struct profile *profile, size_t row);
void trace_encode_type(struct section_writer *section, const struct profile *profile, size_t row);
void trace_encode_event(struct section_writer *section, const struct profile *profile, size_t row);
void trace_encode_gap(struct section_writer *section, const struct profile *profile, size_t row);
void trace_encode_task(struct section_writer *section, const struct profile *profile, size_t row);
void trace_encode_symbol(struct section_writer *section, const struct profile *profile, size_t row);
