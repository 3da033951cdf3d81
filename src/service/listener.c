#include "service/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <strings.h>

#include "base/text.h"

#define DIGITS "0123456789"

union listen_address listen_address_loopback(uint16_t port)
{
    return (union listen_address){.v4 = {AF_INET, htons(port), {htonl(INADDR_LOOPBACK)}}};
}

static bool parse_host(struct text host, uint16_t port, union listen_address *ret)
{
    char name[INET6_ADDRSTRLEN] = "";
    bool is_v6 = text_starts_with(host, "[") && text_ends_with(host, "]");
    if (is_v6)
        host = (struct text){host.bytes + 1, host.length - 2};
    if (host.length >= sizeof(name))
        return false;
    memcpy(name, host.bytes, host.length);
    if (is_v6) {
        *ret = (union listen_address){.v6 = {.sin6_family = AF_INET6, .sin6_port = htons(port)}};
        return inet_pton(AF_INET6, name, &ret->v6.sin6_addr) == 1;
    }
    *ret = listen_address_loopback(port);
    return strcasecmp(name, "localhost") == 0 || inet_pton(AF_INET, *name ? name : "0.0.0.0", &ret->v4.sin_addr) == 1;
}

struct error *listen_address_parse(const char *string, union listen_address *ret)
{
    const char *colon = strrchr(string, ':');
    bool has_port = colon && colon[1] && !colon[1 + strspn(colon + 1, DIGITS)];
    unsigned long port = has_port ? strtoul(colon + 1, NULL, 10) : 0;
    if (has_port && port <= UINT16_MAX &&
        parse_host((struct text){string, (size_t)(colon - string)}, (uint16_t)port, ret))
        return NULL;
    return error_new("'%s' is not an IP address with a port, such as 127.0.0.1:4040 or [::1]:4040", string);
}

uint16_t listen_address_port(const union listen_address *address)
{
    return ntohs(address->any.sa_family == AF_INET6 ? address->v6.sin6_port : address->v4.sin_port);
}

const char *listen_address_format(const union listen_address *address, char text[static LISTEN_ADDRESS_BYTES])
{
    char host[INET6_ADDRSTRLEN] = "";
    bool is_v6 = address->any.sa_family == AF_INET6;
    inet_ntop(address->any.sa_family, is_v6 ? (const void *)&address->v6.sin6_addr : &address->v4.sin_addr, host,
              sizeof(host));
    snprintf(text, LISTEN_ADDRESS_BYTES, is_v6 ? "[%s]:%u" : "%s:%u", host, listen_address_port(address));
    return text;
}

bool listen_address_is_loopback(const union listen_address *address)
{
    if (address->any.sa_family == AF_INET6)
        return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

struct error *listener_open(union listen_address *address, int *fd_ret)
{
    char text[LISTEN_ADDRESS_BYTES];
    listen_address_format(address, text);
    socklen_t size = address->any.sa_family == AF_INET6 ? sizeof(address->v6) : sizeof(address->v4);
    AUTO_CLOSE int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, &address->any, size) != 0 || listen(fd, SOMAXCONN) != 0 || getsockname(fd, &address->any, &size) != 0)
        return error_system(errno, "cannot listen on %s", text);
    *fd_ret = take_descriptor(&fd);
    return NULL;
}

bool host_is_loopback(const char *host)
{
    if (!host)
        return false;
    const char *colon = strrchr(host, ':');
    bool has_port = colon && !colon[1 + strspn(colon + 1, DIGITS)];
    struct text name = {host, has_port ? (size_t)(colon - host) : strlen(host)};
    union listen_address address;
    return parse_host(name, 0, &address) && listen_address_is_loopback(&address);
}
