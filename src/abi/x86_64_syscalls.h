/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* What the arguments of x86-64's system calls mean. */
#pragma once

#include <asm/unistd_64.h>

#include "abi/types.h"

enum {
    NO_ARGUMENT = -1
};

/*
 * Which argument is the one descriptor that a call works on, and so may wait for. Calls that join two files, such as
 * sendfile and splice, have none: they may be waiting for either.
 */
ABI_INLINE int syscall_descriptor_argument(int64_t number)
{
    switch (number) {
    case __NR_read:
    case __NR_write:
    case __NR_pread64:
    case __NR_pwrite64:
    case __NR_readv:
    case __NR_writev:
    case __NR_preadv:
    case __NR_pwritev:
    case __NR_preadv2:
    case __NR_pwritev2:
    case __NR_vmsplice:
    case __NR_connect:
    case __NR_accept:
    case __NR_accept4:
    case __NR_sendto:
    case __NR_recvfrom:
    case __NR_sendmsg:
    case __NR_recvmsg:
    case __NR_sendmmsg:
    case __NR_recvmmsg:
    case __NR_ioctl:
    case __NR_fcntl:
    case __NR_flock:
    case __NR_fsync:
    case __NR_fdatasync:
    case __NR_sync_file_range:
    case __NR_syncfs:
    case __NR_ftruncate:
    case __NR_fallocate:
    case __NR_readahead:
    case __NR_fadvise64:
    case __NR_fstat:
    case __NR_lseek:
    case __NR_getdents:
    case __NR_getdents64:
        return 0;
    default:
        return NO_ARGUMENT;
    }
}
