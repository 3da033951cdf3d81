/*
 * speedscope's file: shared frames, and profiles that refer to them by number. The frames may come last, and a
 * profile's unit after its weights. So samples go into the profile's table with the file's own weights, stacks of frame
 * numbers, and the number of their part for a thread, and are put right at the end.
 */
#pragma once

#include "format/json/source.h"
#include "format/sample_sums.h"

/* The stack of a stretch in which no frame is open. It moves the clock on, and is then dropped. */
#define SPEEDSCOPE_GAP UINT32_MAX

/* One of the file's profiles. */
struct speedscope_part {
    size_t stacks, weights; /* how many the file lists */
    size_t samples;         /* how many have been added */
    double start, end;      /* in its unit */
    double first_event, last_event;
    uint32_t name, unit; /* strings */
    uint32_t stack;      /* of the frames that are open */
    bool is_evented, has_start, has_end;

    /* What dwell adds when it writes. */
    bool has_extras, has_times;
    uint32_t metric; /* string */
    struct profile_thread thread;
};

/* A stack as the file has spelt it. */
struct speedscope_spelling {
    uint64_t check; /* the half of its hash that the index does not use */
    uint32_t stack;
};

/* Zero but for `source` at the start. */
struct speedscope_file {
    struct json_source *source;
    bool recognised;
    uint32_t name;              /* string */
    VECTOR(uint32_t) locations; /* of each frame */
    VECTOR(struct speedscope_part) parts;
    struct sample_sums sums;
    uint64_t stray_closes, unclosed_frames, early_events;

    struct profile *numbered; /* only its stacks are used: their locations are frame numbers */
    VECTOR(struct speedscope_spelling) spellings;
    struct index spelling_index;

    /* Of the part being read: its stacks or its weights, until the others come, and its times. */
    VECTOR(uint32_t) held_stacks;
    VECTOR(double) held_weights;
    VECTOR(uint64_t) held_times;
};

void speedscope_file_deinit(struct speedscope_file *file);

/* Reads the value of a key at the top of the document, if it could be of this format. */
MUST_CHECK struct error *speedscope_read_member(struct speedscope_file *file, struct text key, bool *taken_ret);

/* Reads one element of `profiles`. */
MUST_CHECK struct error *speedscope_read_part(struct speedscope_file *file);

/* Puts the samples right. */
MUST_CHECK struct error *speedscope_finish(struct speedscope_file *file);
