/* For the targets that read pprof and OTLP. They go past detection, as a server that is told the format does. */
#pragma once

#include "format/pprof/pprof.h"
#include "profiles.h"

typedef struct error *message_decoder(struct text message, const char *name, struct warnings *warnings,
                                      struct profile *profile);

static inline void use_message(const struct format *format, message_decoder *decode, struct text message)
{
    format->detect(message);
    CLEANUP(warnings_deinit) struct warnings warnings = {0};
    CLEANUP(profile_destroy_pointer) struct profile *profile = NULL;
    CLEANUP(view_destroy_pointer) struct view *view = NULL;
    REQUIRE(succeeds(profile_create(&profile)));
    if (!succeeds(decode(message, "input", &warnings, profile)))
        return;
    use_profile(profile);
    if (!succeeds(view_create(profile, &(struct selection){0}, &view)))
        return;

    /* Whatever is written in either format is recognised as that one alone. */
    CLEANUP(buffer_deinit) struct buffer pprof = {0};
    CLEANUP(buffer_deinit) struct buffer otlp = {0};
    if (succeeds(pprof_encode(view, &pprof)) && view->profile->metrics.count)
        REQUIRE(pprof_format.detect(buffer_text(&pprof)));
    if (succeeds(otlp_encode(view, &otlp)))
        REQUIRE(otlp_format.detect(buffer_text(&otlp)) && !pprof_format.detect(buffer_text(&otlp)));
}
