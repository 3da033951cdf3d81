/* What the files of the builder share. */
#pragma once

#include "record/builder.h"
#include "record/hit_scale.h"
#include "record/source_pool.h"
#include "record/wait_builder.h"

enum {
    TRAIL_COUNT = 64
};

struct trail_step {
    uint32_t binary_id; /* 0 in the kernel */
    uint32_t stack;
    uint64_t address;
};

/* The last stack of some thread. Its next one mostly begins the same way, and that part needs no look-ups. */
struct trail {
    uint32_t root;
    VECTOR(struct trail_step) steps;
};

struct builder {
    struct builder_settings settings;
    struct profile *profile;
    uint32_t profile_number, cpu_metric, first_hit_metric;
    uint64_t batch_number;
    struct kernel_names kernel_names;
    struct map kernel_locations; /* row + 1 by address, since finding an address's module costs as much as its name */
    struct source_pool sources;
    struct trail trails[TRAIL_COUNT];
    struct wait_builder waits;
    struct hit_scale *scales;          /* for each listed event */
    VECTOR(struct batch_frame) joined; /* for builder_undo_skid() */
    struct sample_counts counts;
};

MUST_CHECK struct error *builder_locate(struct builder *builder, struct batch_frame frame, uint32_t *ret);
MUST_CHECK struct error *builder_locate_in_kernel(struct builder *builder, uint64_t address, uint32_t *ret);

/* Makes sure that the binary has a row in this profile, and a namer if it can have one. */
MUST_CHECK struct error *builder_introduce(struct builder *builder, struct binary *binary);

/* A file that has been written over since it ran would give another program's names. */
bool builder_can_name(const struct builder *builder, struct binary *binary);

/* Adds the revision for one of a batch's `settled`. */
MUST_CHECK struct error *builder_settle(struct builder *builder, struct batch_frame frame);

/* Gives a sample with a precise leaf the frames that lead to that. They last until the next call. */
MUST_CHECK struct error *builder_undo_skid(struct builder *builder, struct batch_sample *sample,
                                           const struct batch_frame **frames);

/* A location's physical function, or "". */
const char *builder_name_of(const struct profile *profile, uint32_t row);

/* Gives a sample its time, thread and stack, with all the frames that it has. */
MUST_CHECK struct error *builder_place_whole(struct builder *builder, const struct batch_sample *sample,
                                             const struct batch_frame *frames, struct placed_sample *ret);
