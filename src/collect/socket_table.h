/* The addresses of another process's sockets, from /proc/PID/net. */
#pragma once

#include "abi/file.h"
#include "base/compiler.h"

enum {
    REMEMBERED_SOCKETS = 256
};

/* A zeroed one is empty. */
struct socket_table {
    struct file_description known[REMEMBERED_SOCKETS]; /* by inode */
    uint64_t paid_until_ns;
};

/*
 * Adds what can be found to a socket's kind and inode. `link` is its entry in the folder's fd. The kernel lists every
 * socket each time, so that is given a small share of the time, beyond which a socket stays a number.
 */
void socket_table_describe(struct socket_table *table, const char *folder, const char *link,
                           struct file_description *socket);

/* Each takes the text of a table such as net/tcp6 or net/unix, and the socket with its family. False if not listed. */
bool socket_parse_internet(const char *text, struct file_description *socket);
bool socket_parse_unix(const char *text, struct file_description *socket);
