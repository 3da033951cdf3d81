/* The frames that each of a profile's locations is shown as. */
#pragma once

#include "analysis/view.h"
#include "base/buffer.h"
#include "base/map.h"

#define NO_FRAME UINT32_MAX
#define HIDDEN_KERNEL "[kernel]"

struct frame_table {
    struct view *view; /* receives the frames and their names */
    const struct selection *selection;
    struct index index; /* of the view's frames */
    VECTOR(uint32_t) frames;
    size_t *first_frames;   /* location L is shown as frames[first_frames[L]] up to frames[first_frames[L + 1]] */
    uint32_t *demangled;    /* for each string of the profile, a string of the view's names, or 0 */
    struct map definitions; /* from a frame and a binary to a location in that function */
    struct buffer name;
    uint32_t place_bytes; /* of `name`, as in a view_frame */
    uint64_t name_bytes;  /* put together so far */
};

MUST_CHECK struct error *frame_table_init(struct frame_table *table, struct view *view,
                                          const struct selection *selection);
void frame_table_deinit(struct frame_table *table);

/* The frame with the name of `wanted`, which is copied. This needs only the table's `view`. */
MUST_CHECK struct error *frame_table_intern_frame(struct frame_table *table, struct view_frame wanted, uint32_t *ret);

/* The frame with this name and kind, which is in no binary. */
MUST_CHECK struct error *frame_table_intern(struct frame_table *table, struct text name, enum frame_kind kind,
                                            uint32_t *ret);

/* The frame of a thread or of its process. One that has no name goes by its id, and one without either is NO_FRAME. */
MUST_CHECK struct error *frame_table_intern_task(struct frame_table *table, const struct profile_thread *thread,
                                                 enum frame_kind kind, uint32_t *ret);
