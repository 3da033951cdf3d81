/* Reading and writing whole runs of bytes, and opening paths that someone else controls. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Replaces the buffer's contents with a file's, such as one in /proc. A file above `limit_bytes` is an error. */
MUST_CHECK struct error *file_read(const char *path, size_t limit_bytes, struct buffer *contents);

/* The integer at the start of a file, such as a sysctl, or `fallback`. */
long long file_read_integer(const char *path, long long fallback);

/* Links are followed. */
bool file_is_folder(const char *path);

/* Writes all the bytes. Returns 0 or an errno value. */
MUST_CHECK int file_write_all(int fd, const void *bytes, size_t size);

/* An O_PATH handle for `path`, which no link or ".." leads out of the folder `root_fd`. -1 and errno on failure. */
int file_look_in_root(int root_fd, const char *path);

/* Opens the very file behind an O_PATH handle for reading, without waiting for a lease. It needs /proc. */
int file_open_handle(int handle);

/* A hash that changes when the file is written to, replaced or moved. `fd` may be an O_PATH handle. */
uint32_t file_fingerprint(int fd);
