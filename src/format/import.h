/* For readers: rows of a profile from the plain names that other tools' files have. */
#pragma once

#include "profile/profile.h"

/* A function without an address. Its name is shown as it is, and marks the kernel and waits as folded stacks do. */
struct import_frame {
    struct text name, file;
    uint32_t line, column;
};

struct import_thread {
    uint32_t pid, tid;
    struct text process_name, thread_name; /* either may be empty */
};

MUST_CHECK struct error *import_location(struct profile *profile, struct import_frame frame, uint32_t *ret);

/* Replaces `*stack` by the stack in which it calls `location`. */
MUST_CHECK struct error *import_descend(struct profile *profile, uint32_t location, uint32_t *stack);

MUST_CHECK struct error *import_thread(struct profile *profile, struct import_thread thread, uint32_t *ret);
MUST_CHECK struct error *import_metric(struct profile *profile, struct text name, enum metric_unit unit, uint16_t *ret);
