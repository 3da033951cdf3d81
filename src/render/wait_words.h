/* What the parts of the screen of waits, and the table of wake-ups, put alike. Private to this folder. */
#pragma once

#include "render/cells.h"
#include "render/site_text.h"
#include "render/waits.h"

enum {
    COST_COLUMNS = 8,
    BODY_COLUMN = COST_COLUMNS + 2,
};

struct wait_drawer {
    struct page *page;
    const struct timeline *timeline;
    const struct wait_analysis *analysis; /* NULL for the table of wake-ups */
    size_t limit;                         /* as in struct waits_options */
};

/* How much of a list to show. Unless the user set a limit: at most `usual`, and none below 2% of `whole`. */
size_t rows_to_draw(const struct wait_drawer *drawer, struct wait_group_list list, size_t usual, double whole);

/* Whether a weight is under 1% of the timeline's scale. */
static inline bool is_minor(const struct wait_drawer *drawer, double weight)
{
    return 100 * weight < drawer->timeline->scale;
}

/* How many lines a stack may take. */
static inline size_t stack_lines(const struct wait_drawer *drawer)
{
    return drawer->limit ? SIZE_MAX : 1;
}

/* An empty line, a title, and a faint remark beside it. */
void draw_section(struct page *page, enum style style, const char *title, const char *remark);

/* Begins a line with a weight, marked if it is an estimate, and goes on to BODY_COLUMN. */
void draw_cost(const struct wait_drawer *drawer, enum style style, double weight, bool estimated);

/* A line for the rows of a list from `first` on, if there are any. */
void draw_rest(const struct wait_drawer *drawer, struct wait_group_list list, size_t first);

/* A line for the rows that a limit leaves out, if it does. */
void draw_left_out(struct page *page, size_t count, size_t limit);

/* Adds a space and a few words, which go to the next line together if they do not fit. */
PRINTF_LIKE(3, 4) void draw_phrase(struct page *page, enum style style, const char *format, ...);

/* "worker-*", and how many if there are several. */
void draw_role(const struct wait_drawer *drawer, uint32_t role, size_t threads);

/* Completes "THREAD is ...": "running", "waiting for the disk". `state` is an enum thread_state. */
const char *thread_state_phrase(uint32_t state);
void draw_state(struct page *page, uint32_t state);

/* Ends a line with ", 12 waits, longest 3 ms", where those are known. */
void draw_counts(const struct wait_drawer *drawer, const struct wait_group *group);

/* Adds the name of a lock or file. */
void draw_subject(const struct wait_drawer *drawer, uint32_t subject);

/* site_draw(), for a site of the timeline. */
void draw_site(const struct wait_drawer *drawer, uint32_t site, size_t lines, bool without_call);

/* Likewise, for a row of a list. If it has only one line, it skips to the caller that tells it from the others. */
void draw_site_among(const struct wait_drawer *drawer, uint32_t site, struct wait_group_list others, bool without_call);

/* What limits trust in any table of waits, as whole lines. */
void draw_wait_caveats(const struct wait_drawer *drawer);

/* "pid", "process", and unless its id is 0, "tid" and "thread". */
void write_thread(struct json *json, const struct profile *profile, const struct profile_thread *thread);

#define WAIT_CAVEAT(page, ...) (page_wrap(page, STYLE_WARNING, 0, __VA_ARGS__), page_end_line(page))

void draw_stalls(const struct wait_drawer *drawer);
void draw_locks(const struct wait_drawer *drawer, bool at_length);
void draw_roots(const struct wait_drawer *drawer);
void draw_other_waits(const struct wait_drawer *drawer);
void draw_standing(const struct wait_drawer *drawer);
