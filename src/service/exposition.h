/* Prometheus's text format, for /metrics. */
#pragma once

#include "base/buffer.h"

#define EXPOSITION_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

enum exposed_kind {
    EXPOSED_COUNTER, /* whose name ends in "_total" */
    EXPOSED_GAUGE,
};

/* Comes once, before the values of a metric. */
void exposition_declare(struct buffer *page, const char *name, enum exposed_kind kind, const char *help);

/* `labels` is NULL, or names and values in turn up to a NULL. A value may hold any bytes. */
void exposition_add(struct buffer *page, const char *name, const char *const *labels, double value);

/* Both at once, for a metric without labels. */
void exposition_add_single(struct buffer *page, const char *name, enum exposed_kind kind, const char *help,
                           double value);

/* The customary process_* metrics of this process: CPU time, resident memory, descriptors and when it started. */
void exposition_add_process(struct buffer *page);
