/* SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only */
/*
 * Totals that the kernel side adds up, in memory that user space maps. There are two sides, each a hash table and the
 * descriptions of its files. The kernel writes to one while user space reads and empties the other, so nothing stays
 * in a table for longer than a turn, and nothing has to be taken out when a thread exits or a file is closed.
 */
#pragma once

#include "abi/file.h"

enum {
    TALLY_SIDES = 2,
    TALLY_STRIPES = 256,
    MAX_TALLY_SLOTS = 1 << 18, /* on each side: 10,000 runnable threads can keep the reader from its CPU for a second */
    TALLY_FILE_BYTES = 4 << 20, /* of descriptions, on each side */
};

enum slot_kind {
    SLOT_SYSCALL = 1, /* the key is the call's number << 32 | its errno value */
    SLOT_SYSCALL_32_BIT,
    SLOT_FILE_READ, /* the key tells files apart */
    SLOT_FILE_WRITE,
    SLOT_MIGRATION, /* the key is as the detail of TALLY_MIGRATION */
};

/* Only one CPU at a time acts for an owner, so claiming a slot is the only step that must be atomic. */
struct tally_slot {
    uint64_t owner; /* tid << 32 | kind; 0 in a free slot */
    uint64_t key;
    uint64_t process_name[2]; /* a part of the key, so that a program is not charged for the one that ran it */
    uint32_t pid;
    uint32_t file_offset; /* of its description, which ends with its text */
    uint64_t count, total, largest;
};

struct tally_files {
    uint8_t bytes[TALLY_FILE_BYTES + sizeof(struct file_description)];
};

struct tally_control {
    uint32_t counting;
    uint32_t side;         /* the one to write to */
    uint32_t launched_pid; /* dwell's own child, which does not count until its exec; or 0 */
    uint64_t lost;
    struct __attribute__((aligned(64))) tally_use {
        uint64_t slots, file_bytes;
        uint64_t claimed[MAX_TALLY_SLOTS / 64]; /* a bit for each slot, which spares the reader the free ones */
    } used[TALLY_SIDES];
    /* Writers count themselves in before they read `side`. Spread out, so that CPUs seldom meet. */
    struct __attribute__((aligned(64))) {
        uint64_t writers;
    } stripes[TALLY_STRIPES];
};
