/* The response to a request that has failed, as each kind of client expects it. */
#pragma once

#include "service/server/route.h"

#define OTLP_CONTENT_TYPE "application/x-protobuf"

unsigned failure_status(const struct error *error, enum route_dialect dialect);

/* Replaces whatever the reply has. */
void failure_word(struct route_reply *reply, enum route_dialect dialect, unsigned status, const char *cause);
