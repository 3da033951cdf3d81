/*
 * trace_printk() records only a pointer to its format, and its arguments: the events "bprint" and "bputs". These are
 * given their text, and the layout of "print", so that they need nothing but their description.
 */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "format/trace/dat_file.h"

struct dat_printk {
    size_t long_bytes;
    struct map formats; /* from an address to the first byte after the quote that opens its format */
    struct text all;
    size_t allowance_bytes; /* for the records that are still to be made */
    struct buffer record;
};

/* It must be deinitialised even on failure. */
MUST_CHECK struct error *dat_printk_init(struct dat_printk *printk, const struct dat_file *file);
void dat_printk_deinit(struct dat_printk *printk);

/* If `format` is one of the two, appends the description that takes its place. */
bool dat_printk_describe(const struct dat_printk *printk, const struct dat_format *format, uint16_t id,
                         struct buffer *description);

/* Replaces `*record` by one that is valid until the next call. */
MUST_CHECK struct error *dat_printk_expand(struct dat_printk *printk, bool has_arguments, struct text *record);
