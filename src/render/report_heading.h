/* The words above a report's tables: what was measured, and what should lower trust in the numbers. */
#pragma once

#include "analysis/view.h"
#include "render/page.h"

/* `source` stands in for the target, where a profile does not say what was recorded. */
void report_draw_title(struct page *page, const struct profile *profile, const char *source);
MUST_CHECK struct error *report_draw_heading(struct page *page, const struct view *view, const char *source);
/* For a table of sampled instructions, to which their callers do not matter. */
MUST_CHECK struct error *report_draw_leaf_heading(struct page *page, const struct view *view, const char *source);
void report_draw_caveats(struct page *page, const struct view *view); /* the end of the heading */
MUST_CHECK struct error *report_draw_name_gaps(struct page *page, const struct view *view);
MUST_CHECK struct error *report_draw_wait_name_gaps(struct page *page, const struct view *view);

/* The sentence for a profile that has `user_only`. */
const char *report_user_only_words(const struct profile_info *info);

/* Whether a view that has waits has so little else that tables of it would be noise. */
bool report_cpu_is_negligible(const struct view *view);

/* These two head the halves of a page that keeps waits apart. `ranks` is whether tables of `running` will follow. */
MUST_CHECK struct error *report_draw_cpu_heading(struct page *page, const struct view *running, bool ranks);
void report_draw_wait_heading(struct page *page, const struct view *view);
