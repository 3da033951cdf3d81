/*
 * V8's CPU profile. The new form has a list of `nodes` that name their children or their parent, `samples` of their ids
 * and `timeDeltas`. The old has a tree under `head`, and `timestamps`. Either may have only each node's `hitCount`.
 */
#pragma once

#include "format/json/source.h"

#define V8_NONE UINT32_MAX

struct v8_node {
    int64_t id;
    uint64_t hits;
    uint32_t name, url; /* strings */
    uint32_t line, column;
    uint32_t parent; /* a row, or V8_NONE. Reading sets it only in the old form: the new has links. */
    bool has_id;
};

/* A node's mention of another. */
struct v8_link {
    int64_t id;
    uint32_t node;
    bool is_parent;
};

/* Zero but for `source` at the start. */
struct v8_file {
    struct json_source *source;
    bool recognised; /* a node has a function's name */
    bool has_sizes;  /* as the nodes of a heap profile have */
    bool is_old, has_start, has_end, has_all_nodes, has_all_samples, has_deltas;
    double start, end; /* in seconds in the old form, and in microseconds in the new */
    uint32_t title;    /* string */
    size_t misfits;    /* elements of `nodes` and `samples` that were passed over */
    VECTOR(struct v8_node) nodes;
    VECTOR(struct v8_link) links;
    VECTOR(int64_t) samples;
    VECTOR(double) times_us; /* one for each sample, or the steps between them */
};

void v8_file_deinit(struct v8_file *file);

/* Reads the value of a key at the top of the document, if it could be of this format. */
MUST_CHECK struct error *v8_read_member(struct v8_file *file, struct text key, bool *taken_ret);

/* Fills the profile. */
MUST_CHECK struct error *v8_finish(struct v8_file *file);
