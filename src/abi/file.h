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

enum {
    FILE_NAME_BYTES = 512 /* of the name that user space makes of a description, with its NUL */
};

/* At most 640 bytes, and a multiple of 8. */
struct file_description {
    uint32_t kind;
    uint32_t padding;
};
