#include "render/report_heading.h"
#include "render/wait_words.h"

#define MIN_SUMMARY_SHARE 0.001

enum {
    USUAL_FILES = 3
};

static double total_waiting(const struct timeline *timeline)
{
    double total = 0;
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        total += timeline->waiting[cause];
    return total;
}

/* A name and its share stay on one line. */
static void draw_part(struct page *page, enum style style, const char *name, double part, double whole)
{
    struct quantity share = quantity_share(part, whole);
    if (page->column && strlen(name) + strlen(share.text) + 4 > page_room(page))
        page_end_line(page);
    page_printf(page, style, "%s%s", page->column ? "   " : "", name);
    page_printf(page, STYLE_PLAIN, " %s", share.text);
}

static void draw_summary(const struct wait_drawer *drawer)
{
    struct page *page = drawer->page;
    const struct timeline *timeline = drawer->timeline;
    double total = timeline->running + total_waiting(timeline);
    page_wrap(page, STYLE_PLAIN, 0, "%s of thread time", quantity_of(total, timeline->view->unit).text);
    if (timeline->selected_tasks)
        page_wrap(page, STYLE_PLAIN, 0, ", by %s thread%s", quantity_count((double)timeline->selected_tasks).text,
                  plural(timeline->selected_tasks));
    if (timeline->duration_ns)
        page_wrap(page, STYLE_PLAIN, 0, " in %s", quantity_duration((double)timeline->duration_ns).text);
    page_end_line(page);
    if (!(total > 0))
        return;
    const struct profile *profile = timeline->profile;
    if (timeline->running > 0 || profile_find_metric(profile, METRIC_CPU) < profile->metrics.count)
        draw_part(page, STYLE_HOT, "running", timeline->running, total);
    /* Most other profilers cannot see a thread wait for a CPU. */
    if (timeline->waiting[CAUSE_CPU] > 0 || profile->info.collector != COLLECTOR_IMPORT)
        draw_part(page, cause_style(CAUSE_CPU), "runnable", timeline->waiting[CAUSE_CPU], total);
    for (unsigned drawn = 1 << CAUSE_CPU;;) {
        enum wait_cause next = CAUSE_CPU;
        for (enum wait_cause cause = 0; cause < CAUSE_COUNT; cause++) {
            if (!(drawn & 1U << cause) && (next == CAUSE_CPU || timeline->waiting[cause] > timeline->waiting[next]))
                next = cause;
        }
        if (next == CAUSE_CPU || timeline->waiting[next] < MIN_SUMMARY_SHARE * total)
            break;
        drawn |= 1U << next;
        draw_part(page, cause_style(next), wait_cause_name(next), timeline->waiting[next], total);
    }
    page_end_line(page);
}

static void draw_caveats(const struct wait_drawer *drawer)
{
    struct page *page = drawer->page;
    const struct timeline *timeline = drawer->timeline;
    double runnable = timeline->waiting[CAUSE_CPU];
    draw_wait_caveats(drawer);
    if (!timeline->has_details)
        WAIT_CAVEAT(page, "This source has only totals by stack: no lengths, names of locks, wakers or deadlocks.");
    else if (timeline->profile->info.collector == COLLECTOR_PERF)
        WAIT_CAVEAT(page, "Recorded without BPF: there are no wakers, so no chains or blame, and short waits have no "
                          "stack or cause. 'dwell doctor' says what BPF needs.");
    else if (timeline->profile->info.collector == COLLECTOR_IMPORT && !timeline->profile->info.has_waits)
        WAIT_CAVEAT(page, "This source has only the waits that its recorder kept or sampled, so the shares above and "
                          "the counts below may be far from the truth.");
    if (!(total_waiting(timeline) > 0))
        WAIT_CAVEAT(page, "%s", timeline->spans.count ? "The selection leaves no waits." : "No thread waited.");
    else if (runnable > timeline->running / 2 && runnable > 0.1 * (double)timeline->duration_ns &&
             timeline->duration_ns)
        WAIT_CAVEAT(page, "Threads waited %s for a CPU: see 'dwell report --table wakeups'.",
                    quantity_duration(runnable).text);
}

static void draw_files(const struct wait_drawer *drawer)
{
    struct page *page = drawer->page;
    struct wait_group_list files = wait_groups_of(&drawer->analysis->files, 0);
    size_t count = rows_to_draw(drawer, files, USUAL_FILES, drawer->timeline->scale / 2);
    if (!count || (wait_analysis_is_still(drawer->analysis) && !drawer->limit))
        return;
    draw_section(page, STYLE_STRONG, "Files, sockets and pipes", NULL);
    for (const struct wait_group *file = files.items; file < files.items + count; file++) {
        draw_cost(drawer, STYLE_PLAIN, file->weight, file->estimated);
        draw_subject(drawer, file->key.subject);
        if (file->key.state != CAUSE_PIPE)
            draw_phrase(page, cause_style(file->key.state), "(%s)", wait_cause_name(file->key.state));
        draw_counts(drawer, file);
        page_pad(page, BODY_COLUMN);
        draw_site(drawer, wait_groups_of(&drawer->analysis->file_sites, file->id).items[0].key.site,
                  stack_lines(drawer), false);
    }
    draw_rest(drawer, files, count);
}

void waits_draw(struct page *page, const struct wait_analysis *analysis, const struct waits_options *options)
{
    const struct timeline *timeline = &analysis->timeline;
    const struct wait_drawer drawer = {page, timeline, analysis, options->limit};
    report_draw_title(page, timeline->profile, options->source);
    draw_summary(&drawer);
    draw_caveats(&drawer);
    if (options->locks && !analysis->locks.locks.count) {
        WAIT_CAVEAT(page, "No contended lock matches '%s'.", options->locks);
    } else if (options->locks) {
        draw_locks(&drawer, true);
    } else {
        draw_stalls(&drawer);
        bool locks_matter =
            analysis->locks.locks.count && !is_minor(&drawer, analysis->locks.locks.items[0].total.weight);
        if (locks_matter)
            draw_locks(&drawer, false);
        draw_roots(&drawer);
        if (!locks_matter)
            draw_locks(&drawer, false);
        draw_files(&drawer);
        draw_other_waits(&drawer);
        draw_standing(&drawer);
    }
    if (timeline->sampled > 0) {
        page_end_line(page);
        page_wrap(page, STYLE_FAINT, 0, "~ Partly estimated from a sample of short waits, as is %s of all waiting.",
                  quantity_share(timeline->sampled, total_waiting(timeline)).text);
        page_end_line(page);
    }
}
