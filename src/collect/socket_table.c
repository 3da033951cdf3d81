#include "collect/socket_table.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/xattr.h>

#include "base/clock.h"
#include "base/file.h"
#include "process/proc.h"

#define TABLE_LIMIT_BYTES (16 * MIB)
#define SHARE_OF_TIME 50
#define BURST_NS (5 * SECOND_NS)

enum {
    INTERNET_LOCAL = 1, /* the columns of the tables */
    INTERNET_REMOTE = 2,
    INTERNET_STATE = 3,
    INTERNET_INODE = 9,
    UNIX_INODE = 6,
};

static const char *next_line(const char *line)
{
    const char *end = strchr(line, '\n');
    return end && end[1] ? end + 1 : NULL;
}

static const char *column(const char *line, int number)
{
    for (line += strspn(line, " "); number > 0; number--) {
        line += strcspn(line, " \n");
        line += strspn(line, " ");
    }
    return line;
}

/* "0100007F:1F90": the address is in words of 32 bits, as they lie in memory. */
static struct socket_end parse_end(const char *text)
{
    struct socket_end end = {0};
    size_t digits = strspn(text, "0123456789ABCDEF");
    for (size_t i = 0; i < MIN(digits / 8, sizeof(end.address) / sizeof(uint32_t)); i++) {
        char part[9] = "";
        uint32_t word = (uint32_t)strtoul(memcpy(part, text + 8 * i, 8), NULL, 16);
        memcpy(end.address + i * sizeof(word), &word, sizeof(word));
    }
    end.port = text[digits] == ':' ? (uint16_t)strtoul(text + digits + 1, NULL, 16) : 0;
    return end;
}

static bool is_listening(const char *line)
{
    return strtoul(column(line, INTERNET_STATE), NULL, 16) == TCP_LISTEN;
}

static const char *find_line(const char *text, int inode_column, uint64_t inode)
{
    const char *line = next_line(text);
    while (line && strtoull(column(line, inode_column), NULL, 10) != inode)
        line = next_line(line);
    return line;
}

bool socket_parse_internet(const char *text, struct file_description *socket)
{
    const char *line = find_line(text, INTERNET_INODE, socket->inode);
    if (!line)
        return false;
    socket->local = parse_end(column(line, INTERNET_LOCAL));
    socket->remote = parse_end(column(line, INTERNET_REMOTE));
    socket->marks = is_listening(line) ? FILE_LISTENS : 0;

    /* Only its port tells that a connection was accepted. Listening sockets come first. */
    for (line = next_line(text); line && !socket->marks && is_listening(line); line = next_line(line))
        if (parse_end(column(line, INTERNET_LOCAL)).port == socket->local.port)
            socket->marks = FILE_ACCEPTED;
    return true;
}

bool socket_parse_unix(const char *text, struct file_description *socket)
{
    const char *line = find_line(text, UNIX_INODE, socket->inode);
    if (!line)
        return false;
    const char *path = column(line, UNIX_INODE + 1);
    socket->text_length = (uint16_t)MIN(strcspn(path, "\n"), (size_t)FILE_PATH_BYTES);
    memcpy(socket->text, path, socket->text_length);
    return true;
}

static const struct protocol {
    const char *name, *table;
    uint16_t family, number;
} protocols[] = {
    {"TCP", "tcp", AF_INET, IPPROTO_TCP}, {"TCPv6", "tcp6", AF_INET6, IPPROTO_TCP},
    {"UDP", "udp", AF_INET, IPPROTO_UDP}, {"UDPv6", "udp6", AF_INET6, IPPROTO_UDP},
    {"UNIX", "unix", AF_UNIX, 0},         {"UNIX-STREAM", "unix", AF_UNIX, 0},
};

static bool look_up(const char *folder, const char *link, struct file_description *socket)
{
    char name[32] = "", path[2 * PROC_PATH_BYTES];
    getxattr(link, "system.sockprotoname", name, sizeof(name) - 1);
    for (const struct protocol *protocol = protocols; protocol < protocols + ARRAY_SIZE(protocols); protocol++) {
        if (strcmp(name, protocol->name) != 0)
            continue;
        snprintf(path, sizeof(path), "%s/net/%s", folder, protocol->table);
        CLEANUP(buffer_deinit) struct buffer text = {0};
        CLEANUP(error_free_pointer) struct error *error = file_read(path, TABLE_LIMIT_BYTES, &text);
        socket->family = protocol->family;
        socket->protocol = protocol->number;
        return !error &&
               (protocol->family == AF_UNIX ? socket_parse_unix : socket_parse_internet)(buffer_string(&text), socket);
    }
    socket->family = strcmp(name, "NETLINK") == 0 ? AF_NETLINK : AF_UNSPEC;
    return true;
}

void socket_table_describe(struct socket_table *table, const char *folder, const char *link,
                           struct file_description *socket)
{
    struct file_description *known = &table->known[socket->inode % REMEMBERED_SOCKETS], found = *socket;
    uint64_t now_ns = clock_now_ns(CLOCK_MONOTONIC);
    if (known->inode != socket->inode && table->paid_until_ns < now_ns + BURST_NS) {
        uint64_t began_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID);
        if (look_up(folder, link, &found))
            *known = found;
        uint64_t spent_ns = clock_now_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns;
        table->paid_until_ns = MAX(table->paid_until_ns, now_ns) + spent_ns * SHARE_OF_TIME;
    }
    if (known->inode == socket->inode)
        *socket = *known;
}
