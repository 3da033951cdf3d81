/* The answers behind `querier_routes`. */
#pragma once

#include "base/cursor.h"
#include "service/server/route.h"

/* Both messages are protobuf, and the request has been checked. */
typedef struct error *querier_answer(const struct route_call *call, struct cursor request, struct buffer *reply);

/* listing.c */
querier_answer answer_profile_types, answer_label_names, answer_label_values, answer_series, answer_select_series,
    answer_profile_stats;

/* stacks.c */
querier_answer answer_merge_stacktraces, answer_merge_profile, answer_diff;

/* render.c */
struct error *answer_render(const struct route_call *call, struct route_reply *reply);
struct error *answer_render_diff(const struct route_call *call, struct route_reply *reply);

/* Refuses a reply of that size. What can be far larger than the data that it is made of asks beforehand. */
MUST_CHECK struct error *reply_check_size(uint64_t bytes);
