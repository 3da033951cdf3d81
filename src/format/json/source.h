/* What the readers of JSON profiles share. */
#pragma once

#include "base/input.h"
#include "base/json_reader.h"
#include "format/import.h"

#define JSON_MAX_AMOUNT 1e30    /* no sum of these overflows */
#define JSON_MAX_TIME_NS 0x1p61 /* 73 years; nor does a sum of a few of these, in 64 bits */

/* A failure of `json` ends the reading and keeps what came before it. An error that is returned refuses the file. */
struct json_source {
    struct json_reader json;
    struct input *input;
    struct profile *profile;
};

/* Reads a string into the profile's table. */
static inline struct error *json_source_string(struct json_source *source, uint32_t *ret)
{
    return profile_intern_string(source->profile, json_read_string(&source->json), ret);
}

/* Reads a time or a weight. */
static inline double json_source_amount(struct json_source *source)
{
    double value = json_read_number(&source->json);
    if (value >= -JSON_MAX_AMOUNT && value <= JSON_MAX_AMOUNT)
        return value;
    json_fail(&source->json, "a number is beyond the limit of %g", JSON_MAX_AMOUNT);
    return 0;
}

/* Reads a line or a column that is counted from `first`. Every way of spelling "unknown" gives 0. */
static inline uint32_t json_source_position(struct json_source *source, unsigned first)
{
    double value = json_read_number(&source->json) + 1 - first;
    return value >= 1 && value <= UINT32_MAX ? (uint32_t)value : 0;
}
