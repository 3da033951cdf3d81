/* The folder of a spool: its name, its lock, its files, and its end. */
#pragma once

#include "service/push/endpoint.h"

/*
 * Appends the path of an endpoint's spool. It follows from who gets the profiles: the protocol, URL, name, user, and
 * headers such as the tenant's. It does not change with a secret, or with how the receiver is reached.
 */
void spool_folder_path(struct buffer *path, const char *storage_path, const struct endpoint *endpoint);

/* Makes the folder if need be, and locks it until the descriptor is closed. The code EBUSY says that it is in use. */
MUST_CHECK struct error *spool_folder_open(const char *path, int *fd_ret);

/* A file is named after its place in the order, which no clock has a part in. */
struct segment_name {
    char text[32];
};

struct segment_name segment_name_of(uint64_t sequence);

struct segment_sequences {
    VECTOR(uint64_t) list;
};

/* Those of the folder's files, in order. Release with vector_deinit(). */
MUST_CHECK struct error *spool_folder_list(int fd, struct segment_sequences *sequences);

/* Removes the spools that nobody has open or has written to for `age_ns`. Returns how many files they had. */
size_t spool_folder_sweep(const char *storage_path, uint64_t age_ns);
