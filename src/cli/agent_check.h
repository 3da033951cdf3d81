/* `dwell agent --check`: what a configuration would do with the processes that are running. */
#pragma once

#include "service/config/config.h"

/* Writes to standard output. */
MUST_CHECK struct error *agent_check(struct config *config, bool json);
