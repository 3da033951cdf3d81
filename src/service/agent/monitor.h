/* The agent's own HTTP server, with Alloy's routes: /metrics, /-/ready, /-/healthy and POST /-/reload. */
#pragma once

#include "service/agent/agent.h"
#include "service/http.h"

/* The agent must outlive the server. */
MUST_CHECK struct error *monitor_create(struct agent *agent, const union listen_address *address,
                                        struct http_server **ret);
