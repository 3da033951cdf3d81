/* Samples on their way from the thread that unwinds to the thread that names and writes. */
#pragma once

#include "profile/profile.h"
#include "record/binaries.h"

struct batch_frame {
    struct binary *binary; /* NULL in the kernel */
    uint64_t address;      /* as in struct profile_location */
};

struct batch_sample {
    uint64_t time_ns; /* on the clock of the events */
    uint32_t pid, tid;
    char process_name[TASK_NAME_BYTES], thread_name[TASK_NAME_BYTES];
    uint32_t frame_count;
    uint16_t flags;
    uint8_t root;       /* the enum location_kind of a marker above the frames; LOCATION_CODE for none */
    uint8_t truncation; /* with LOCATION_TRUNCATED */
};

/* A zeroed batch is empty. */
struct batch {
    VECTOR(struct batch_sample) samples;
    VECTOR(struct batch_frame) frames; /* of each sample in turn, outermost first */
    struct binary_list retired;        /* no later batch refers to these, and this one owns them */
};

/* Empties the batch, and keeps its memory. */
void batch_clear(struct batch *batch);
void batch_deinit(struct batch *batch);
