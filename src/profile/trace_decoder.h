/* For the decoder, once the profile has a trace: each of these takes one row of a section. */
#pragma once

#include "profile/decoder.h"
#include "profile/trace.h"

MUST_CHECK struct error *trace_decode_info(struct decoder *decoder, const uint64_t *values);
MUST_CHECK struct error *trace_decode_type(struct decoder *decoder, const uint64_t *values);
MUST_CHECK struct error *trace_decode_event(struct decoder *decoder, const uint64_t *values);
MUST_CHECK struct error *trace_decode_gap(struct decoder *decoder, const uint64_t *values);
MUST_CHECK struct error *trace_decode_task(struct decoder *decoder, const uint64_t *values);
MUST_CHECK struct error *trace_decode_symbol(struct decoder *decoder, const uint64_t *values);

/* After the last payload. A file that is cut gets a gap for each CPU. */
MUST_CHECK struct error *trace_decode_finish(struct decoder *decoder);
