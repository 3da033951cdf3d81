/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* The kernel's types for open files, as far as files.h reads them. */
#pragma once

#include "bpf/kernel.h"

enum {
    S_IFMT = 0170000,
    S_IFIFO = 0010000,
    S_IFCHR = 0020000,
    AF_UNIX = 1,
    AF_INET = 2,
    AF_INET6 = 10,
    TCP_LISTEN = 10, /* the state of any socket that listens */
    UNIX_PATH_MAX = 108,
    NAME_MAX = 255,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

struct file_system_type {
    const char *name;
};

struct super_block {
    unsigned long s_magic;
    struct file_system_type *s_type;
};

struct inode {
    unsigned short i_mode;
    unsigned long i_ino;
    uint32_t i_generation;
    struct super_block *i_sb;
};

struct dentry {
    struct hlist_bl_node {
        struct hlist_bl_node **pprev;
    } d_hash;
    struct dentry *d_parent;
    struct qstr {
        uint32_t len;
        uint64_t hash_len;
        const unsigned char *name;
    } d_name;
};

struct vfsmount {
    struct dentry *mnt_root;
};

struct mount {
    struct mount *mnt_parent;
    struct dentry *mnt_mountpoint;
    struct vfsmount mnt;
};

struct path {
    struct vfsmount *mnt;
    struct dentry *dentry;
};

struct file {
    struct path f_path;
    struct inode *f_inode;
    unsigned f_mode;
    void *private_data;
};

struct fdtable {
    unsigned max_fds;
    struct file **fd;
};

struct files_struct {
    struct fdtable *fdt;
};

struct fs_struct {
    struct path root;
};

/* libbpf ignores what follows three underscores. */
struct task_struct___files {
    struct fs_struct *fs;
    struct files_struct *files;
};

struct in6_addr {
    uint8_t bytes[16];
};

struct sock {
    struct sock_common {
        uint32_t skc_daddr, skc_rcv_saddr;
        uint16_t skc_dport, skc_num;
        unsigned short skc_family;
        unsigned char skc_state;
        struct in6_addr skc_v6_daddr, skc_v6_rcv_saddr;
    } __sk_common;
    uint16_t sk_type, sk_protocol;
    uint32_t sk_max_ack_backlog;
};

struct socket {
    struct sock *sk;
};

struct unix_address {
    int len;
    struct sockaddr_un {
        unsigned short sun_family;
    } name[0];
};

struct unix_sock {
    struct unix_address *addr;
    struct sock *peer;
};

#pragma clang attribute pop
