/* File descriptors that are closed together. */
#pragma once

#include <unistd.h>

#include "base/vector.h"

struct descriptors {
    VECTOR(int) fds;
};

static inline void descriptors_deinit(struct descriptors *descriptors)
{
    VECTOR_EACH(fd, &descriptors->fds)
        close(*fd);
    vector_deinit(&descriptors->fds);
}
