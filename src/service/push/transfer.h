/* One request to one URL, put in libcurl's terms. Private to the client. */
#pragma once

#include "service/push/client.h"
#include "service/push/libcurl.h"
#include "service/push/url.h"

struct transfer {
    const struct libcurl *curl;
    CURL *handle;
    const struct endpoint *endpoint;
    const struct client_request *request;
    const char *address;
    struct url url;  /* the address, parsed */
    bool is_trusted; /* it goes to the endpoint's own server, not to one that a redirect has named */
    long timeout_ms; /* 0 for none */

    /* What the handle points to. */
    struct curl_slist *headers, *connect_to;
    CURLcode failure; /* of the first option that could not be set */
};

/* Resets the handle, which keeps its connections, and sets all but where the reply goes. Reads the secrets. */
MUST_CHECK struct error *transfer_prepare(struct transfer *transfer);
void transfer_deinit(struct transfer *transfer);

#define TRANSFER_SET(transfer, option, value)                                                       \
    do {                                                                                            \
        if (!(transfer)->failure)                                                                   \
            (transfer)->failure = (transfer)->curl->easy_setopt((transfer)->handle, option, value); \
    } while (0)
