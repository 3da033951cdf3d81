/* What the runtimes of a process add to one native stack. Each speaks of native frames alone, so they need not agree.
 */
#pragma once

#include "base/vector.h"
#include "profile/global_lock.h"
#include "profile/truncation.h"
#include "runtime/named_code.h"

enum weave_place {
    WEAVE_INSTEAD, /* the native frame is this function's own code */
    WEAVE_WITHIN,  /* the native frame interprets it, so it stands between that frame and the next one inwards */
};

struct woven_frame {
    uint32_t native; /* counted from the innermost; one past the outermost for a caller of all that was walked */
    uint32_t order;
    enum weave_place place;
    uint32_t kind; /* its place in runtime_kinds */
    struct named_code *code;
};

struct weave {
    VECTOR(struct woven_frame) frames;
    enum truncation truncation; /* a runtime sets it if frames of its own are missing */
    struct global_lock gil;     /* and this if it has one */

    /*
     * The native frames as they will be listed. An interpreter moves its loop's frame to the function's first address,
     * or else calls that were inlined there, and the name of a cold part, would stand above the functions that it runs.
     */
    uint64_t *listed;

    uint64_t last_ticket;
    VECTOR(struct named_code *) settled; /* by the runtime whose turn it is */

    /* Of the runtime whose turn it is. */
    uint32_t kind;
    struct named_table *table;
};

/* Frames at one native frame are added outermost first. `calls` is as for named_table_intern(). */
MUST_CHECK struct error *weave_add(struct weave *weave, size_t native, enum weave_place place,
                                   const struct named_call *calls, size_t count);

/* Names a frame of generated code until weave_settle() is called with the same ticket, which is `++last_ticket`. */
MUST_CHECK struct error *weave_add_for_now(struct weave *weave, size_t native, const struct named_call *call,
                                           uint64_t ticket);
MUST_CHECK struct error *weave_settle(struct weave *weave, uint64_t ticket, const struct named_call *call);

/* Puts the frames in the order of a stack, outermost first. */
void weave_sort(struct weave *weave);
