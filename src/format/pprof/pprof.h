/* pprof's profile.proto, and OpenTelemetry's profiles, which grew out of it. docs/formats/pprof.md describes both. */
#pragma once

#include "format/format.h"

extern const struct format pprof_format, otlp_format;

/*
 * Fill an empty profile from one uncompressed message. What can be read of a damaged one is kept, with warnings that
 * begin with `name`; errors do not name it. For OTLP the message is ProfilesData, or ExportProfilesServiceRequest,
 * which has the same fields.
 */
MUST_CHECK struct error *pprof_decode(struct text message, const char *name, struct warnings *warnings,
                                      struct profile *profile);
MUST_CHECK struct error *otlp_decode(struct text message, const char *name, struct warnings *warnings,
                                     struct profile *profile);

/* Append all of the view's profile as one uncompressed message. The view gives the names and the default metric. */
MUST_CHECK struct error *pprof_encode(const struct view *view, struct buffer *message);
MUST_CHECK struct error *otlp_encode(const struct view *view, struct buffer *message);
