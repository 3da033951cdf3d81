/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Describes an open file. All is read with probes, so that it works in any kind of program and for any task. */
#pragma once

#include <linux/magic.h>

#include <bpf/bpf_endian.h>

#include "abi/file.h"
#include "bpf/file_types.h"

enum {
    MAX_PATH_STEPS = FILE_PATH_BYTES, /* a part takes two bytes or more, which leaves as many steps for mounts */
    SHORT_PART_BYTES = FILE_TEXT_BYTES - FILE_PATH_BYTES,
};

struct path_walk {
    struct file_description *description;
    struct dentry *dentry, *root_dentry;
    struct vfsmount *mount, *root_mount;
};

ABI_INLINE bool append_part(struct file_description *description, struct dentry *dentry)
{
    uint64_t used = description->text_length, size = (uint64_t)BPF_CORE_READ(dentry, d_name.len) + 1;
    const unsigned char *name = BPF_CORE_READ(dentry, d_name.name);
    if (used + size > FILE_PATH_BYTES)
        return false;
    /* The verifier adds the greatest offset to the greatest size, so one of the two must be small. */
    barrier_var(used);
    barrier_var(size);
    long copied = -1;
    if (size <= SHORT_PART_BYTES && used <= FILE_PATH_BYTES)
        copied = bpf_probe_read_kernel_str(description->text + used, SHORT_PART_BYTES, name);
    else if (used < FILE_TEXT_BYTES - NAME_MAX)
        copied = bpf_probe_read_kernel_str(description->text + used, NAME_MAX + 1, name);
    if ((uint64_t)copied != size)
        return false;
    description->text_length = used + size;
    return true;
}

/* Goes up by one folder or one mount, as the kernel's d_path() does. */
static long path_step(uint32_t step __attribute__((unused)), struct path_walk *walk)
{
    struct file_description *description = walk->description;
    struct dentry *dentry = walk->dentry;
    struct vfsmount *mount = walk->mount;
    if (dentry == walk->root_dentry && mount == walk->root_mount) {
        description->marks &= ~FILE_PATH_CUT;
        return 1;
    }

    bool at_top;
    if (dentry == BPF_CORE_READ(mount, mnt_root)) {
        uint64_t offset = bpf_core_field_offset(struct mount, mnt);
        struct mount *outer = (struct mount *)((char *)mount - offset), *parent = BPF_CORE_READ(outer, mnt_parent);
        walk->dentry = BPF_CORE_READ(outer, mnt_mountpoint);
        walk->mount = (struct vfsmount *)((char *)parent + offset);
        at_top = parent == outer;
    } else {
        walk->dentry = BPF_CORE_READ(dentry, d_parent);
        at_top = walk->dentry == dentry;
        if (!at_top && !append_part(description, dentry))
            return 1;
    }
    if (at_top)
        description->marks = (description->marks & ~FILE_PATH_CUT) | FILE_UNREACHABLE;
    return at_top;
}

ABI_INLINE void describe_path(struct file *file, struct fs_struct *fs, struct file_description *description)
{
    struct path_walk walk = {
        .description = description,
        .dentry = BPF_CORE_READ(file, f_path.dentry),
        .mount = BPF_CORE_READ(file, f_path.mnt),
        .root_dentry = BPF_CORE_READ(fs, root.dentry),
        .root_mount = BPF_CORE_READ(fs, root.mnt),
    };
    struct dentry *dentry = walk.dentry;
    description->marks = FILE_HAS_PATH | FILE_PATH_CUT;
    if (!BPF_CORE_READ(dentry, d_hash.pprev) && BPF_CORE_READ(dentry, d_parent) != dentry)
        description->marks |= FILE_DELETED;
    bpf_loop(MAX_PATH_STEPS, path_step, &walk, 0);
}

/* A file that is in no folder has a name such as "memfd:x" or "[eventfd]". Failing that, its file system has one. */
ABI_INLINE void describe_unlisted(struct file *file, struct file_description *description)
{
    const void *name = BPF_CORE_READ(file, f_path.dentry, d_name.name);
    long size = bpf_probe_read_kernel_str(description->text, NAME_MAX + 1, name);
    if (size <= 2 && (!description->text[0] || description->text[0] == '/')) {
        name = BPF_CORE_READ(file, f_inode, i_sb, s_type, name);
        size = bpf_probe_read_kernel_str(description->text, NAME_MAX + 1, name);
    }
    description->text_length = size > 0 ? size - 1 : 0;
}

ABI_INLINE void describe_unix_address(struct unix_sock *sock, struct file_description *description)
{
    struct unix_address *address = BPF_CORE_READ(sock, addr);
    if (!address) {
        struct unix_sock *peer = (struct unix_sock *)BPF_CORE_READ(sock, peer);
        address = BPF_CORE_READ(peer, addr);
    }
    uint64_t length = (uint64_t)BPF_CORE_READ(address, len) - sizeof(uint16_t); /* less the family */
    const char *path = (const char *)address + bpf_core_field_offset(struct unix_address, name) + sizeof(uint16_t);
    barrier_var(length);
    if (length <= UNIX_PATH_MAX + 1 && !bpf_probe_read_kernel(description->text, length, path))
        description->text_length = length;
}

ABI_INLINE void describe_socket(struct socket *socket, struct file_description *description)
{
    struct sock *sock = BPF_CORE_READ(socket, sk);
    struct sock_common *common = &sock->__sk_common;
    uint16_t family = BPF_CORE_READ(common, skc_family);
    description->family = family;
    description->type = BPF_CORE_READ(sock, sk_type);
    description->protocol = BPF_CORE_READ(sock, sk_protocol);
    description->local.port = BPF_CORE_READ(common, skc_num);
    description->remote.port = bpf_ntohs(BPF_CORE_READ(common, skc_dport));
    /* A connection inherits the backlog of the socket that accepted it. */
    if (BPF_CORE_READ(sock, sk_max_ack_backlog))
        description->marks = FILE_ACCEPTED;
    if (BPF_CORE_READ(common, skc_state) == TCP_LISTEN)
        description->marks = FILE_LISTENS;

    if (family == AF_INET) {
        bpf_core_read(description->local.address, sizeof(uint32_t), &common->skc_rcv_saddr);
        bpf_core_read(description->remote.address, sizeof(uint32_t), &common->skc_daddr);
    } else if (family == AF_INET6 && bpf_core_field_exists(common->skc_v6_daddr)) {
        bpf_core_read(description->local.address, sizeof(struct in6_addr), &common->skc_v6_rcv_saddr);
        bpf_core_read(description->remote.address, sizeof(struct in6_addr), &common->skc_v6_daddr);
    } else if (family == AF_UNIX && bpf_core_type_exists(struct unix_sock)) {
        describe_unix_address((struct unix_sock *)sock, description);
    }
}

/* The addresses are those of a struct file, or 0, and of the struct fs_struct whose root the path starts from. */
__noinline int describe_file(uint64_t file_address, uint64_t fs_address, struct file_description *description)
{
    if (!description)
        return 0;
    __builtin_memset(description, 0, offsetof(struct file_description, text));
    struct file *file = (struct file *)file_address;
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    if (!inode)
        return 0;
    description->inode = BPF_CORE_READ(inode, i_ino);

    unsigned long magic = BPF_CORE_READ(inode, i_sb, s_magic);
    if (magic == SOCKFS_MAGIC) {
        description->kind = FILE_IS_SOCKET;
        describe_socket(BPF_CORE_READ(file, private_data), description);
        return 0;
    }
    if (magic == PIPEFS_MAGIC) {
        description->kind = FILE_IS_PIPE;
        return 0;
    }

    struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry);
    if (BPF_CORE_READ(dentry, d_parent) == dentry && BPF_CORE_READ(file, f_path.mnt, mnt_root) != dentry) {
        description->kind = magic == TMPFS_MAGIC || magic == HUGETLBFS_MAGIC ? FILE_IS_STORED : FILE_IS_ANONYMOUS;
        describe_unlisted(file, description);
        return 0;
    }
    unsigned type = BPF_CORE_READ(inode, i_mode) & S_IFMT;
    description->kind = type == S_IFIFO ? FILE_IS_PIPE : type == S_IFCHR ? FILE_IS_DEVICE : FILE_IS_STORED;
    describe_path(file, (struct fs_struct *)fs_address, description);
    return 0;
}

/* The address of the struct file behind a task's descriptor, or 0. */
ABI_INLINE uint64_t file_of_descriptor(struct task_struct *task, uint32_t descriptor)
{
    struct fdtable *table = BPF_CORE_READ((struct task_struct___files *)task, files, fdt);
    uint64_t file = 0;
    if (descriptor < BPF_CORE_READ(table, max_fds))
        bpf_probe_read_kernel(&file, sizeof(file), BPF_CORE_READ(table, fd) + descriptor);
    return file;
}

/* Fills `description`, which is in a map. Its kind is FILE_IS_UNKNOWN if the descriptor is not open. */
ABI_INLINE void describe_descriptor(struct task_struct *task, uint32_t descriptor, struct file_description *description)
{
    uint64_t fs = (uint64_t)BPF_CORE_READ((struct task_struct___files *)task, fs);
    describe_file(file_of_descriptor(task, descriptor), fs, description);
}
