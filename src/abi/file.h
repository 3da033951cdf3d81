/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* An open file, as the kernel side describes it. */
#pragma once

#include "abi/types.h"

enum file_kind {
    FILE_IS_UNKNOWN,
    FILE_IS_STORED, /* a regular file, a folder or a block device */
    FILE_IS_PIPE,
    FILE_IS_SOCKET,
    FILE_IS_DEVICE,    /* a character device, such as a terminal */
    FILE_IS_ANONYMOUS, /* its name tells what it is: "[eventfd]", "[timerfd]" */
};

enum file_mark {
    FILE_HAS_PATH = 1 << 0,    /* its text is the parts of a path, last first, each with a NUL after it */
    FILE_DELETED = 1 << 1,     /* or never linked */
    FILE_PATH_CUT = 1 << 2,    /* the first parts of the path did not fit, or could not be read */
    FILE_UNREACHABLE = 1 << 3, /* the path does not start at the task's root */
    FILE_LISTENS = 1 << 4,
    FILE_ACCEPTED = 1 << 5, /* a connection that the other end opened */
};

enum {
    FILE_NAME_BYTES = 512, /* of the name that user space makes of a description, with its NUL */
    FILE_PATH_BYTES = 480, /* which leaves a name room for its marks */
    FILE_TEXT_BYTES = 576, /* the verifier cannot see that a part ends within FILE_PATH_BYTES */
};

struct socket_end {
    uint8_t address[16]; /* an IPv4 address takes the first four */
    uint16_t port;
};

struct file_description {
    uint32_t kind;
    uint16_t marks;
    uint16_t text_length;
    uint64_t inode;

    /* Of a socket. */
    uint16_t family, type, protocol;
    struct socket_end local, remote;
    uint16_t padding[3];

    /* A path, the name of a file that has none, or the address of a Unix socket. What lies past its length is stale. */
    char text[FILE_TEXT_BYTES];
};
