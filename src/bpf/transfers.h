/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/* Charging the bytes that a system call has moved to their files. */
#pragma once

#include "bpf/files.h"
#include "bpf/tallies.h"

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(map_flags, BPF_F_MMAPABLE);
    __uint(max_entries, TALLY_SIDES);
    __type(key, uint32_t);
    __type(value, struct tally_files);
} tally_files SEC(".maps");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct file_description);
} new_description SEC(".maps");

/* As file_of_descriptor(), in one call rather than five. */
ABI_INLINE uint64_t own_file(struct task_struct *task, uint32_t descriptor)
{
    struct fdtable *table = ((struct task_struct___files *)task)->files->fdt;
    uint64_t file = 0;
    if (descriptor < table->max_fds)
        bpf_probe_read_kernel(&file, sizeof(file), table->fd + descriptor);
    return file;
}

/*
 * Changes if the file's name does, for a fraction of the cost of describing it. Addresses and inode numbers are soon
 * used again, so it also takes in the inode's generation and the hashes of the last two parts of the path.
 */
ABI_INLINE uint64_t file_identity(struct file *file)
{
    struct inode *inode = BPF_CORE_READ(file, f_inode);
    struct dentry *dentry = BPF_CORE_READ(file, f_path.dentry), *parent = BPF_CORE_READ(dentry, d_parent);
    uint64_t identity = mix(mix(0, BPF_CORE_READ(inode, i_ino)), BPF_CORE_READ(dentry, d_name.hash_len));
    if (parent != dentry) {
        identity = mix(mix(identity, (uint64_t)parent), BPF_CORE_READ(parent, d_name.hash_len));
        identity = mix(mix(identity, (uint64_t)inode), BPF_CORE_READ(inode, i_generation));
        return mix(identity, (uint64_t)BPF_CORE_READ(file, f_path.mnt) + !BPF_CORE_READ(dentry, d_hash.pprev));
    }
    struct super_block *file_system = BPF_CORE_READ(inode, i_sb);
    identity = mix(identity, (uint64_t)file_system);
    /* The name of a file in no folder has no hash. */
    if (BPF_CORE_READ(file_system, s_magic) != SOCKFS_MAGIC) {
        uint64_t name[2] = {0};
        bpf_probe_read_kernel_str(name, sizeof(name), BPF_CORE_READ(dentry, d_name.name));
        return mix(mix(identity, name[0]), name[1]);
    }
    /* A datagram socket can be connected again. Its IPv4 addresses, their hash and its ports begin a struct sock. */
    struct socket *socket = BPF_CORE_READ(file, private_data);
    uint64_t ends[2];
    bpf_probe_read_kernel(ends, sizeof(ends), BPF_CORE_READ(socket, sk));
    return mix(mix(identity, ends[0]), ends[1]);
}

ABI_INLINE bool store_description(const struct tally_writer *writer, struct tally_slot *slot, uint64_t file)
{
    uint32_t side = writer->side;
    struct tally_files *files = bpf_map_lookup_elem(&tally_files, &side);
    struct file_description *description = bpf_map_lookup_elem(&new_description, &(uint32_t){0});
    if (!files || !description)
        return false;
    describe_file(file, (uint64_t)BPF_CORE_READ((struct task_struct___files *)bpf_get_current_task(), fs), description);
    uint64_t size = (offsetof(struct file_description, text) + description->text_length + 7) & ~7;
    uint64_t offset = __sync_fetch_and_add(&use_of(writer)->file_bytes, size);
    barrier_var(size);
    if (offset > TALLY_FILE_BYTES || size > sizeof(*description))
        return false;
    slot->file_offset = offset;
    return bpf_probe_read_kernel(files->bytes + offset, size, description) == 0;
}

/* Global, so that the verifier checks it once. `file` is the address of a struct file, or 0 if that is not known. */
__noinline int count_transfer(const struct tally_writer *right, enum slot_kind kind, uint64_t file, uint64_t bytes)
{
    if (!right)
        return 0;
    struct tally_writer writer = *right;
    struct tally_slot *slot = tally_find(&writer, kind, file_identity((struct file *)file));
    tally_add(slot && (slot->count || store_description(&writer, slot, file)) ? slot : 0, bytes);
    return 0;
}

/* A struct mmsghdr. */
struct message {
    uint64_t header[7];
    uint32_t length;
};

struct message_sum {
    const struct message *messages;
    uint64_t bytes;
};

static long add_message(uint32_t index, struct message_sum *sum)
{
    uint32_t length;
    bpf_probe_read_user(&length, sizeof(length), &sum->messages[index].length);
    sum->bytes += length;
    return LOOP_GO_ON;
}

/* sendmmsg and recvmmsg return a number of messages, and have just written the length of each. */
ABI_INLINE uint64_t bytes_of_messages(uint64_t address, uint32_t count)
{
    struct message_sum sum = {(const struct message *)address, 0};
    bpf_loop(count, add_message, &sum, 0);
    return sum.bytes;
}
