/* Who may read and who may write. */
#pragma once

#include "service/server/route.h"

struct guard {
    const char *read_token, *write_token; /* NULL leaves that kind of access open */
    bool answers_any_host;                /* otherwise, what is open is so only under loopback's names */
};

/* A status of 0 lets the request pass. */
struct verdict {
    unsigned status;
    const char *cause;
};

struct verdict guard_judge(const struct guard *guard, const struct http_request *request, enum route_access access);
