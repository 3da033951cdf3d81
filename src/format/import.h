/* For readers: rows of a profile from the plain names that other tools' files have. */
#pragma once

#include "profile/profile.h"

enum {
    IMPORT_MAX_FRAMES = 1000000 /* of a stack */
};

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

/* Likewise, for a frame that is only a name. */
MUST_CHECK struct error *import_descend_named(struct profile *profile, const char *name, uint32_t *stack);

/* Errors, if a stack or a call tree of this size is past the limit that all formats have. */
MUST_CHECK struct error *import_check_depth(size_t frames);
MUST_CHECK struct error *import_check_tree(size_t nodes);

MUST_CHECK struct error *import_thread(struct profile *profile, struct import_thread thread, uint32_t *ret);
MUST_CHECK struct error *import_metric(struct profile *profile, struct text name, enum metric_unit unit, uint16_t *ret);

/* The rate of sampling for a period; 0 if it is none that a profiler could have. */
uint32_t import_frequency_of(double period_ns);

/* Sets the profile's frequency if all samples of CPU time weigh the same, and `wall` has none at a rate of its own. */
void import_find_frequency(struct profile *profile);
