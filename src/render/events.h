/* What `dwell list` shows: the events of a machine, and what an event's text means to the kernel. */
#pragma once

#include "pmu/survey.h"
#include "render/page.h"

struct events_view {
    const char *pattern; /* or NULL */
    bool shows_all;      /* those that cannot be counted too */
};

void events_draw_survey(struct page *page, const struct survey *survey, struct events_view view);
void events_write_survey_json(struct buffer *buffer, const struct survey *survey, struct events_view view);

/* What came of opening a group. */
struct group_verdict {
    struct error *obstacle; /* or NULL */
    bool is_user_only;
};

/* There is a verdict for each group. */
void events_draw_encodings(struct page *page, const struct pmu_events *events, const struct group_verdict *verdicts);
void events_write_encodings_json(struct buffer *buffer, const struct pmu_events *events,
                                 const struct group_verdict *verdicts);
