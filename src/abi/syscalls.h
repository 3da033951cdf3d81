/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* What the arguments of system calls mean. */
#pragma once

#include <asm/unistd.h>

#include "abi/arch.h"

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
#ifdef __NR_getdents
    case __NR_getdents:
#endif
    case __NR_getdents64:
        return 0;
    default:
        return NO_ARGUMENT;
    }
}

struct transfer {
    int32_t source, sink; /* descriptors, or negative */
    uint64_t messages;    /* the address of the struct mmsghdr array, if the call's result counts those */
};

/* Which files a call takes bytes from and gives them to, given its first arguments. A peek takes none. */
ABI_INLINE struct transfer syscall_transfer(uint32_t number, uint64_t first, uint64_t second, uint64_t third,
                                            uint64_t fourth)
{
    const uint64_t peek = 0x2; /* MSG_PEEK */
    switch (number) {
    case __NR_read:
    case __NR_pread64:
    case __NR_readv:
    case __NR_preadv:
    case __NR_preadv2:
        return (struct transfer){(int32_t)first, -1, 0};
    case __NR_recvfrom:
        return (struct transfer){fourth & peek ? -1 : (int32_t)first, -1, 0};
    case __NR_recvmsg:
        return (struct transfer){third & peek ? -1 : (int32_t)first, -1, 0};
    case __NR_recvmmsg:
        return (struct transfer){fourth & peek ? -1 : (int32_t)first, -1, second};
    case __NR_write:
    case __NR_pwrite64:
    case __NR_writev:
    case __NR_pwritev:
    case __NR_pwritev2:
    case __NR_sendto:
    case __NR_sendmsg:
        return (struct transfer){-1, (int32_t)first, 0};
    case __NR_sendmmsg:
        return (struct transfer){-1, (int32_t)first, second};
    case __NR_sendfile:
        return (struct transfer){(int32_t)second, (int32_t)first, 0};
    case __NR_splice:
    case __NR_copy_file_range:
        return (struct transfer){(int32_t)first, (int32_t)third, 0};
    case __NR_tee:
        return (struct transfer){-1, (int32_t)second, 0};
    case __NR_vmsplice: /* one or the other */
        return (struct transfer){(int32_t)first, (int32_t)first, 0};
    default:
        return (struct transfer){-1, -1, 0};
    }
}

ABI_INLINE bool syscall_never_returns(uint32_t number, bool is_32_bit)
{
    const uint32_t exit_32_bit = 1, exit_group_32_bit = BY_ISA(ISA_HOST, 252, 248);
    return is_32_bit ? number == exit_32_bit || number == exit_group_32_bit
                     : number == __NR_exit || number == __NR_exit_group;
}
