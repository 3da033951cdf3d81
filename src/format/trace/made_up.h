/* Descriptions and records in the kernel's style, for events whose own are not to be had or not enough. */
#pragma once

#include "base/buffer.h"

/* The fields that all records begin with. */
struct made_up_common {
    uint16_t id;
    uint8_t flags, preempt_count;
    uint32_t tid;
};

/* Appends a description up to its first field of its own. */
void made_up_begin(struct buffer *description, struct text name, uint16_t id);

/* `dimension` follows the name, as "[16]" does; `type` is "__data_loc char[]" for a string. */
void made_up_field(struct buffer *description, const char *type, struct text name, const char *dimension, size_t offset,
                   size_t size);
