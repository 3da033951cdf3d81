#include "collect/file_name.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/compiler.h"

PRINTF_LIKE(2, 3) static void append(char *name, const char *format, ...)
{
    size_t used = strlen(name);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(name + used, FILE_NAME_BYTES - used, format, arguments);
    va_end(arguments);
}

static int text_length(const struct file_description *file)
{
    return MIN(file->text_length, FILE_PATH_BYTES);
}

static void append_path(char *name, const struct file_description *file)
{
    if (file->marks & FILE_PATH_CUT)
        append(name, "...");
    else if (!file->text_length)
        append(name, "/");
    for (int end = text_length(file) - 1; end > 0;) {
        const char *before = memrchr(file->text, '\0', (size_t)end);
        int start = before ? (int)(before - file->text) + 1 : 0;
        append(name, "/%.*s", end - start, file->text + start);
        end = start - 1;
    }
    if (file->marks & FILE_UNREACHABLE)
        append(name, " (unreachable)");
    if (file->marks & FILE_DELETED)
        append(name, " (deleted)");
}

static void append_end(char *name, int family, const struct socket_end *end)
{
    static const uint8_t ipv4_prefix[12] = {[10] = 0xff, 0xff};
    const uint8_t *address = end->address;
    if (family == AF_INET6 && memcmp(address, ipv4_prefix, sizeof(ipv4_prefix)) == 0) {
        family = AF_INET;
        address += sizeof(ipv4_prefix);
    }
    char text[INET6_ADDRSTRLEN];
    inet_ntop(family, address, text, sizeof(text));
    append(name, family == AF_INET6 ? "[%s]:%u" : "%s:%u", text, end->port);
}

static void append_internet_socket(char *name, const struct file_description *file)
{
    if (file->type == SOCK_RAW)
        append(name, "raw ");
    else if (file->protocol == IPPROTO_TCP || file->protocol == IPPROTO_MPTCP)
        append(name, "tcp ");
    else if (file->protocol == IPPROTO_UDP)
        append(name, "udp ");
    else
        append(name, "protocol %u ", file->protocol);
    append_end(name, file->family, &file->local);
    if (file->marks & FILE_LISTENS) {
        append(name, " (listening)");
    } else if (file->remote.port) {
        append(name, file->marks & FILE_ACCEPTED ? " <- " : " -> ");
        append_end(name, file->family, &file->remote);
    }
}

static void append_unix_socket(char *name, const struct file_description *file)
{
    if (!file->text_length) {
        append(name, "unix %" PRIu64, file->inode);
    } else if (file->text[0]) {
        append(name, "unix %.*s", text_length(file), file->text);
    } else {
        /* An abstract address, with its NULs shown as ss shows them. */
        append(name, "unix ");
        for (int i = 0; i < text_length(file); i++)
            append(name, "%c", file->text[i] ? file->text[i] : '@');
    }
}

static void append_socket(char *name, const struct file_description *file)
{
    if (file->family == AF_INET || file->family == AF_INET6)
        append_internet_socket(name, file);
    else if (file->family == AF_UNIX)
        append_unix_socket(name, file);
    else
        append(name, "%s %" PRIu64, file->family == AF_NETLINK ? "netlink" : "socket", file->inode);
}

void file_name_format(const struct file_description *description, char name[static FILE_NAME_BYTES])
{
    name[0] = '\0';
    if (description->marks & FILE_HAS_PATH)
        append_path(name, description);
    else if (description->kind == FILE_IS_SOCKET)
        append_socket(name, description);
    else if (description->kind == FILE_IS_PIPE)
        append(name, "pipe %" PRIu64, description->inode);
    else if (description->kind != FILE_IS_UNKNOWN)
        append(name, "%.*s", text_length(description), description->text);
}
