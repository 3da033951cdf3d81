/* The labels that a push may give a series. Errors are refusals. */
#pragma once

#include "profile/profile.h"
#include "service/label_set.h"

enum {
    SERIES_MAX_LABELS = 64,
    SERIES_MAX_NAME_BYTES = 1024,
    SERIES_MAX_VALUE_BYTES = 2048,
};

/* Sets a label, if its name and value are valid and it stays within the limits. */
MUST_CHECK struct error *series_put_label(struct label_set *labels, struct text name, struct text value);

/* Those that begin with "__" are not stored as they come. */
static inline bool label_is_private(struct text name)
{
    return text_starts_with(name, "__");
}

/* Appends a name with '_' for each byte that a label's name, or a part of a profile type, cannot have. */
void series_append_name(struct buffer *buffer, struct text name);

/* Adds the labels that the samples of a row of the threads have, but for numbers and ids, which have no bound. */
MUST_CHECK struct error *series_put_sample_labels(struct label_set *labels, const struct profile *profile,
                                                  uint32_t thread);

/* Reads /ingest's `name`, "app{key=value,...}". `*app_ret` is a part of it. */
MUST_CHECK struct error *series_parse_name(const char *name, struct text *app_ret, struct label_set *labels);
