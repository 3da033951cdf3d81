/* Serves the page and one pack on loopback, to whoever knows a random address. */
#pragma once

#include "render/viewer_code.h"
#include "service/http.h"

enum {
    SECRET_DIGITS = 32,
    ADDRESS_BYTES = 64,
};

/* Must not move once it has been started. A zeroed one may be given to viewing_stop(). */
struct viewing {
    char address[ADDRESS_BYTES]; /* of the page */

    /* Leads to the page once. It is for a browser's command line, which every user of the machine can read. */
    char ticket_address[ADDRESS_BYTES];

    uint16_t port;
    struct text pack;
    struct code_desk *desk;
    char page_path[SECRET_DIGITS + 3], ticket_path[SECRET_DIGITS + 3];
    bool ticket_used;
    struct http_header headers[8];
    struct http_server *server;
};

/* `pack` and `desk` must outlive the viewing; without the latter, no code is served. `port` is 0 for any that is free.
 */
MUST_CHECK struct error *viewing_start(struct viewing *viewing, struct text pack, struct code_desk *desk,
                                       uint16_t port);
void viewing_stop(struct viewing *viewing);
