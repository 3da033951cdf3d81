/* The options of `record` that say which events to sample. */
#pragma once

#include "cli/record_options.h"

/* `settings` has its frequency. The caller deinitialises its `hits`, even on failure. */
MUST_CHECK struct error *record_events_choose(const struct record_options *options, struct recorder_settings *settings);
