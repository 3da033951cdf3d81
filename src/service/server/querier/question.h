/* What the methods about weights share: one profile type, a selector and a range of time. */
#pragma once

#include "analysis/view.h"
#include "base/cursor.h"
#include "service/profile_type.h"
#include "service/selector.h"
#include "service/server/route.h"

/* Refers to the texts that it was made from. A zeroed one may be given to question_deinit(). */
struct question {
    struct profile_type type;
    struct selector *selector;
    struct store_query query;
};

/* From two times in Unix milliseconds. An end of 0 means none. */
MUST_CHECK struct error *question_range(int64_t start_ms, int64_t end_ms, struct time_range *ret);

/* From a request that begins with SELECT_TYPE. */
MUST_CHECK struct error *question_init(struct question *question, const struct route_call *call, struct cursor request);

/* From "TYPE{SELECTOR}". */
MUST_CHECK struct error *question_init_text(struct question *question, const struct route_call *call, struct text text,
                                            struct time_range range);
void question_deinit(struct question *question);

/*
 * A part of the question's time in the type's metric, with each stack under its service. It, and a view of it, count
 * against the server's memory until the response.
 */
MUST_CHECK struct error *question_merge(const struct question *question, const struct route_call *call,
                                        struct time_range unix_range, struct profile **ret);

/* A merged profile with whole weights in the type's own unit. A zeroed one may be given to merged_deinit(). */
struct merged {
    struct profile *profile;
    struct view *view;
};

/* `filter` is a StackTraceSelector, which may be empty. */
MUST_CHECK struct error *merged_init(struct merged *merged, const struct route_call *call,
                                     const struct question *question, struct cursor filter);
void merged_deinit(struct merged *merged);

/* Appends a pprof message that has the question's type as its one sample type. */
MUST_CHECK struct error *merged_put_pprof(const struct merged *merged, const struct question *question,
                                          struct buffer *message);

/* Appends that of the whole time, as a .dwell file. */
MUST_CHECK struct error *question_put_dwell(const struct question *question, const struct route_call *call,
                                            struct buffer *file);
