/* Closing descriptors without waiting for it. */
#pragma once

#include <stddef.h>

/*
 * Closes them here, and leaves their last references to an orphan that holds no other descriptor and ends as soon as
 * the kernel lets it. Sorts `fds`. If there can be no such process, it waits after all.
 */
void late_close(int *fds, size_t count);
