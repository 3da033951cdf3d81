/* The table of series, which gives each set of labels an id. No id is 0. */
#pragma once

#include "service/label_set.h"
#include "service/store/database.h"

size_t series_label_bytes(const struct label_set *labels);

/* Refuses labels that are too long. */
MUST_CHECK struct error *series_check_labels(const struct label_set *labels);

/* Gives 0 if there is no such series. */
MUST_CHECK struct error *series_find(struct database *database, const struct label_set *labels, struct buffer *scratch,
                                     uint64_t *ret);
MUST_CHECK struct error *series_add(struct database *database, const struct label_set *labels, struct buffer *scratch,
                                    uint64_t *ret);

/* Goes through the series in the order of their ids. No statement stays open between calls. Start with a zeroed one. */
struct series_walk {
    uint64_t id;             /* 0 after the last */
    struct label_set labels; /* whose strings are the walk's own, until the next call */

    struct buffer page;
    size_t offset;
};

void series_walk_deinit(struct series_walk *walk);
MUST_CHECK struct error *series_walk_next(struct series_walk *walk, struct database *database);
