#include "profile/heap_peak.h"

#include "base/radix.h"

struct step {
    uint64_t time_ns;
    double bytes;
};

struct error *heap_mark_peak(struct profile *profile, int64_t earliest_ns)
{
    CLEANUP(vector_deinit) VECTOR(struct step) steps = {0};
    VECTOR_EACH(block, &profile->blocks) {
        int64_t start_ns = MAX(block->time_ns, earliest_ns);
        if (block->id && block_end_ns(block) > start_ns)
            TRY_ALLOC(
                VECTOR_PUSH(&steps, (struct step){.time_ns = (uint64_t)start_ns, .bytes = block->bytes}) &&
                VECTOR_PUSH(&steps, (struct step){.time_ns = (uint64_t)block_end_ns(block), .bytes = -block->bytes}));
    }
    TRY_ALLOC(VECTOR_RADIX_SORT(&steps));

    int64_t peak_ns = earliest_ns;
    double bytes = 0, peak_bytes = 0;
    for (size_t i = 0; i + 1 < steps.count; i++) {
        bytes += steps.items[i].bytes;
        if (bytes > peak_bytes && steps.items[i].time_ns != steps.items[i + 1].time_ns) {
            peak_bytes = bytes;
            peak_ns = (int64_t)steps.items[i].time_ns;
        }
    }
    VECTOR_EACH(block, &profile->blocks) {
        bool held = block->id && block->time_ns <= peak_ns && peak_ns < block_end_ns(block);
        block->flags = (uint8_t)((block->flags & ~BLOCK_AT_PEAK) | (held ? BLOCK_AT_PEAK : 0));
    }
    return NULL;
}
