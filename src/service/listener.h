/* Addresses to listen at, and sockets that do. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

enum {
    LISTEN_ADDRESS_BYTES = INET6_ADDRSTRLEN + sizeof("[]:65535")
};

/* Port 0 is any that is free. */
union listen_address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

union listen_address listen_address_loopback(uint16_t port);

/* Takes "127.0.0.1:4040", "[::1]:4040", "localhost:4040", or ":4040" for all of IPv4. No name is looked up. */
MUST_CHECK struct error *listen_address_parse(const char *string, union listen_address *ret);

/* Writes it as it is parsed. Returns `text`. */
const char *listen_address_format(const union listen_address *address, char text[static LISTEN_ADDRESS_BYTES]);

uint16_t listen_address_port(const union listen_address *address);
bool listen_address_is_loopback(const union listen_address *address);

/* Opens a socket that does not block, and fills in the port that it got. */
MUST_CHECK struct error *listener_open(union listen_address *address, int *fd_ret);

/*
 * Whether a Host header, which may be NULL, names loopback. Another name is that of a site which has pointed itself
 * there. Any port will do, since ssh may forward one.
 */
bool host_is_loopback(const char *host);
