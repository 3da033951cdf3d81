/* What one request has for the store, while it is being read: profiles, and their samples sorted into series. */
#pragma once

#include "service/profile_type.h"
#include "service/server/compression.h"
#include "service/store/store.h"

enum {
    DELIVERY_MAX_COLUMNS = 4096,
    DELIVERY_MAX_SERIES = 4096,
    DELIVERY_MAX_TYPES = 64, /* of a profile whose types share their rows */
};

struct delivery_series {
    struct label_set labels;
    uint64_t time_unix_ns;
    const struct profile *profile;
    VECTOR(uint32_t) samples;
    double factor;
};

/* The first two members are set, and the rest zeroed. */
struct delivery {
    struct allowance allowance;
    uint64_t now_unix_ns;

    VECTOR(struct profile *) profiles;
    VECTOR(struct delivery_series) series;
    size_t column_count, label_bytes; /* the latter of every set that was looked at */
    __uint128_t identity;
    bool is_untimed;   /* some samples have the time of their arrival */
    bool is_anonymous; /* and no id either, so that the same bytes may well be another push */
};

void delivery_deinit(struct delivery *delivery);

/* Fills an empty profile. */
typedef struct error *profile_decoder(struct text bytes, struct profile *profile, void *context);

/* Reads a profile, which may be gzip. It is the delivery's. Errors are refusals. */
MUST_CHECK struct error *delivery_decode(struct delivery *delivery, struct text bytes, profile_decoder *decode,
                                         void *context, struct profile **ret);

/* For what tells two pushes apart beside their profiles, times and stored labels. */
void delivery_identify(struct delivery *delivery, struct text bytes);

/* One metric of some rows of a profile that the delivery has. */
struct delivery_column {
    const struct profile *profile;
    size_t first_sample, end_sample;
    uint16_t metric;
    double factor; /* to the type's unit */
    struct profile_type type;
    const struct label_set *labels; /* which go before those of the samples */
    bool has_sample_labels;
    uint64_t time_unix_ns; /* 0 for now */
    bool has_id;           /* the sender has given one, and delivery_identify() has seen it */
};

MUST_CHECK struct error *delivery_add(struct delivery *delivery, const struct delivery_column *column);

/* Stores all of it, or none. */
MUST_CHECK struct error *delivery_store(const struct delivery *delivery, struct store *store, bool *is_repeat_ret);
