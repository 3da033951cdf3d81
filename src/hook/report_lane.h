/* Writing one record into the channel: finding a lane with room, and waking the recorder. These may change errno. */
#pragma once

#include <stddef.h>

#include "hook/report_self.h"

/* How full a lane may get. So allocations lose depth before they are lost, and frees are lost last. */
enum lane_limit {
    LIMIT_WITH_COPY = LANE_BYTES / 4 * 3,
    LIMIT_OF_ALLOCATIONS = LANE_BYTES / 8 * 7,
    LIMIT_OF_FREES = LANE_BYTES,
};

struct lane_claim {
    uint32_t index;
    uint64_t head;
    struct channel_record *record;
};

static inline bool channel_is_recording(const struct channel_control *control)
{
    return __atomic_load_n(&control->phase, __ATOMIC_RELAXED) == CHANNEL_RECORDING &&
           !(__atomic_load_n(&control->recorder, __ATOMIC_RELAXED) & CHANNEL_RECORDER_DIED);
}

/* Takes a lane with room for `bytes`. If every call is recorded, it waits for one as long as the recorder answers. */
bool lane_claim(struct channel_memory *memory, const struct reporter *reporter, size_t bytes, enum lane_limit limit,
                struct lane_claim *ret);

/* Publishes the claim's record, and gives the lane back. */
void lane_commit(struct channel_memory *memory, const struct lane_claim *claim, uint32_t record_bytes, bool missed);

/* While the recorder is far behind, blocks are chosen as if the interval had doubled for each further step of backlog.
 */
uint8_t lane_halvings(const struct channel_control *control, uint64_t size_bytes);

/* Gives back what the threads of this process held when an exec ended them. */
void lane_release_all(struct channel_memory *memory, uint32_t pid);
