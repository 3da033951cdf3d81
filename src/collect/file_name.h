/* Names for the open files that the kernel side describes. */
#pragma once

#include "abi/file.h"

/*
 * Writes a name such as "/var/log/x", "/tmp/y (deleted)", ".../end/of/a/long/path", "memfd:z", "[eventfd]",
 * "pipe 1234", "unix /run/x.sock" or "tcp 127.0.0.1:6379 <- 127.0.0.1:50000", where the arrow points away from the end
 * that connected. The name is empty for FILE_IS_UNKNOWN.
 */
void file_name_format(const struct file_description *description, char name[static FILE_NAME_BYTES]);
