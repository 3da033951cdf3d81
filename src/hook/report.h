/*
 * How the hook tells the recorder of blocks. Nothing here allocates, takes a lock that it could wait on for ever, or
 * changes errno, and all of it may be called from any thread, in a signal handler, and after the recorder has gone.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define REPORT_CHANNEL_VARIABLE "DWELL_HEAP_CHANNEL" /* its value is the `path` below */

/* Maps the recorder's memory, and keeps no descriptor. `interval_ret` is in bytes; 0 means every call. */
bool report_connect(const char *path, uint64_t *interval_ret);

/* Says that this program's allocations will be seen. The recorder warns of each that starts and does not. */
void report_greeting(void);

/* In the child of a fork, before anything else here. */
void report_forked(void);

/* False once the recorder has finished or died. The hook may then stop sampling. */
bool report_is_wanted(void);

struct report_block {
    uint64_t address, size_bytes;
    uint32_t lot; /* random bits, by which it may be left out while the recorder is behind */
    bool mapped;  /* by mmap */
};

/*
 * After the allocator has returned the block. The stack begins in the function that `caller`, the return address of
 * the program's call, lies in. False if it was left out or lost; that is counted, and its freeing is of no interest.
 */
bool report_allocation(const struct report_block *block, const void *caller);

/* Before the allocator is given the block, so that its next use comes later. A loss is made known to the recorder. */
void report_free(uint64_t address);

/* Likewise for munmap, whose range may hold any part of any number of mapped blocks. */
void report_unmap(uint64_t address, uint64_t size_bytes);

/* After dlclose. Other code may now come to the same addresses, and must not be unwound by the rules of the old. */
void report_unloaded(void);

/* Where the channel is mapped, or NULL. */
const struct channel_memory *report_channel(void);
