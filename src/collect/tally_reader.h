/* User space's half of "abi/tally.h": turns the sides over, and empties the one that the kernel has left. */
#pragma once

#include "abi/tally.h"
#include "collect/event.h"

struct tally_memory {
    struct tally_control *control; /* NULL if nothing is counted */
    struct tally_slot *slots;
    size_t side_slots;
    struct tally_files *files; /* NULL unless system calls are counted */
};

/* Zero but for `memory` at the start. */
struct tally_reader {
    struct tally_memory memory;
    bool has_syscalls; /* the caller sets this once they are counted, since they fill the tables fast */
    uint64_t turned_ns;
    bool has_left_side;   /* one that is not yet empty */
    size_t quiet_stripes; /* those that have been seen without a writer since the turn */
};

/* Starts or stops the kernel side. */
void tally_reader_enable(struct tally_reader *reader, bool enabled, uint32_t launched_pid);

/* How long the caller may sleep, if it is to keep the tables from filling. */
uint64_t tally_reader_patience_ns(const struct tally_reader *reader);

/*
 * Gives an EVENT_TALLY for each total, if the side in use is filling or has had its time. Once the counting has been
 * stopped, it gives all that is left.
 */
MUST_CHECK struct error *tally_reader_drain(struct tally_reader *reader, uint64_t now_ns, event_handler *handle,
                                            void *context);
