/* `--table frames` */
#include "base/clock.h"
#include "render/cells.h"
#include "render/info_cells.h"
#include "render/site_text.h"
#include "render/trace/gpu_words.h"
#include "render/trace/tables.h"

enum {
    USUAL_LATE_FRAMES = 6,
    NAMED_PROCESSES = 4,
    AT_COLUMNS = 9,
    TOOK_COLUMNS = 7,
    WHY_COLUMN = AT_COLUMNS + 2 + TOOK_COLUMNS + 2,
    MINOR_PART_DIVISOR = 50, /* of its frame */
};

#define SENTENCE(page, ...) (page_wrap(page, STYLE_PLAIN, 0, __VA_ARGS__), page_end_line(page))

static double rate_hz(uint64_t count, uint64_t time_ns)
{
    return (double)count * SECOND_NS / (double)time_ns;
}

static void draw_process(struct page *page, const struct pacing *pacing)
{
    page_wrap(page, STYLE_STRONG, 0, "Frames of %s%s (%u).", pacing->owner.is_thread ? "the thread " : "",
              pacing->owner.name, pacing->owner.id);
    size_t named = 0;
    VECTOR_EACH(process, &pacing->processes) {
        if (process->owner.id != pacing->owner.id && named++ < NAMED_PROCESSES)
            page_wrap(page, STYLE_PLAIN, 0, "%s %s (%u)", named == 1 ? " --process chooses another:" : ",",
                      process->owner.name, process->owner.id);
    }
    if (named)
        page_wrap(page, STYLE_PLAIN, 0, "%s", named > NAMED_PROCESSES ? " and more." : ".");
    page_end_line(page);
}

static void draw_displays(struct page *page, const struct displays *displays)
{
    VECTOR_EACH(display, &displays->list)
        page_wrap(page, STYLE_PLAIN, 0, "%s CRTC %u at %.1f Hz", display == displays->list.items ? " Displays:" : ",",
                  display->crtc, rate_hz(1, display->period_ns));
    page_wrap(page, STYLE_PLAIN, 0, "%s", displays->list.count ? "." : " The refresh rate is unknown.");
}

static unsigned burst_cycle(const struct pacing *pacing)
{
    return pacing->basis == PACING_FLIPS ? 0 : pacing->cadence.cycle;
}

static void draw_basis(struct page *page, const struct pacing *pacing)
{
    const struct display *display = pacing->cadence.display;
    if (pacing->basis == PACING_FLIPS)
        page_wrap(page, STYLE_PLAIN, 0, "A frame ends with a flip of plane %u.", pacing->plane);
    else
        page_wrap(page, STYLE_PLAIN, 0, "A frame is a burst of submissions, and ends ");
    if (pacing->basis == PACING_VBLANKS)
        page_wrap(page, STYLE_PLAIN, 0, "at the first vertical blank of CRTC %u (%.1f Hz) after its jobs.",
                  display->crtc, rate_hz(1, display->period_ns));
    else if (pacing->basis == PACING_JOBS)
        page_wrap(page, STYLE_PLAIN, 0, "with its jobs%s.",
                  pacing->displays.list.count && !display ? ", since they keep step with no display" : "");
    else if (pacing->basis == PACING_SUBMISSIONS)
        page_wrap(page, STYLE_PLAIN, 0, "with the last of them.");
    if (pacing->basis != PACING_VBLANKS)
        draw_displays(page, &pacing->displays);
    page_end_line(page);
    if (burst_cycle(pacing))
        CAVEAT(page,
               "The bursts repeat in groups of %u. If each group is one frame, the rate below is %u times too high.",
               burst_cycle(pacing), burst_cycle(pacing));
    else if (pacing_is_doubtful(pacing))
        CAVEAT(page, "The bursts are irregular, so they may not be frames.");
    else if (pacing->basis != PACING_FLIPS && !display)
        CAVEAT(page, "No display confirms this rate. If a frame is several like bursts, the true one is lower.");
    if (!pacing->activity.jobs.count)
        CAVEAT(page, "%s", gpu_no_jobs_words(&pacing->activity, pacing->profile->trace));
}

/* The longest first. */
static void draw_parts(struct page *page, enum style style, size_t indent, const uint64_t *parts_ns, uint64_t whole_ns)
{
    bool is_drawn[PART_COUNT] = {0};
    for (const char *separator = "";; separator = ",") {
        enum pacing_part longest = PART_COUNT;
        for (enum pacing_part part = 0; part < PART_COUNT; part++)
            if (!is_drawn[part] &&
                parts_ns[part] > (longest < PART_COUNT ? parts_ns[longest] : whole_ns / MINOR_PART_DIVISOR))
                longest = part;
        if (longest == PART_COUNT)
            break;
        is_drawn[longest] = true;
        struct quantity time = quantity_duration((double)parts_ns[longest]);
        page_printf(page, style, "%s", separator);
        if (strlen(pacing_part_words(longest)) + strlen(time.text) + strlen("  ,") > page_room(page)) {
            page_end_line(page);
            page_pad(page, indent);
        } else if (*separator) {
            page_printf(page, style, " ");
        }
        page_printf(page, style, "%s %s", pacing_part_words(longest), time.text);
    }
    page_end_line(page);
}

static void draw_intervals(struct page *page, const struct pacing *pacing)
{
    const struct spread *intervals = &pacing->intervals;
    page_wrap(page, STYLE_STRONG, 0, "%s frame%s, %.1f a second:", COUNT(intervals->count), plural(intervals->count),
              rate_hz(intervals->count, intervals->total));
    SENTENCE(page, " p50 %s, p90 %s, p99 %s, longest %s", DURATION(intervals->p50), DURATION(intervals->p90),
             DURATION(intervals->p99), DURATION(intervals->most));
    page_wrap(page, STYLE_PLAIN, 0, "Usual parts: ");
    draw_parts(page, STYLE_PLAIN, 0, pacing->usual_parts_ns, pacing->usual_ns);
    if (pacing->usual_refreshes > 1) {
        uint64_t period_ns = pacing->cadence.display->period_ns, running_ns = pacing->usual_parts_ns[PART_RUNNING];
        CAVEAT(page, "Even a usual frame lasts %u refreshes of %s%s.", pacing->usual_refreshes, DURATION(period_ns),
               running_ns > period_ns ? ", and its jobs alone need more than one" : "");
    }
    if (pacing->doubled_frames)
        SENTENCE(page, "Not counted: %s frame%s that ended with the one before.", COUNT(pacing->doubled_frames),
                 plural(pacing->doubled_frames));
}

static void count_causes(const struct pacing *pacing, uint64_t counts[LATE_CAUSE_COUNT])
{
    memset(counts, 0, LATE_CAUSE_COUNT * sizeof(*counts));
    VECTOR_EACH(late, &pacing->late)
        counts[late->cause]++;
}

static void draw_late_frame(struct page *page, const struct pacing *pacing, const struct late_frame *late)
{
    CLEANUP(buffer_deinit) struct buffer words = {0};
    late_frame_describe(&words, pacing, late);
    page->text.failed |= words.failed;
    page_printf(page, STYLE_PLAIN, "%*.3f s  ", AT_COLUMNS - 2, (double)late->frame->from_ns / SECOND_NS);
    page_printf(page, STYLE_HOT, "%*s  ", TOOK_COLUMNS, DURATION(paced_frame_ns(late->frame)));
    page_wrap(page, STYLE_PLAIN, WHY_COLUMN, "%s", buffer_string(&words));
    page_end_line(page);
    if (late->site) {
        page_pad(page, WHY_COLUMN);
        page_printf(page, STYLE_FAINT, "in ");
        site_draw(page, &pacing->sites, late->site, 1, false, 0);
    }
    page_pad(page, WHY_COLUMN);
    draw_parts(page, STYLE_FAINT, WHY_COLUMN, late->frame->parts_ns, paced_frame_ns(late->frame));
}

static void draw_advice(struct page *page, const struct pacing *pacing, const uint64_t *counts)
{
    if (!counts[LATE_SUBMITTED])
        return;
    if (!pacing->scheduling.stretches.count)
        page_wrap(page, STYLE_FAINT, 0, "'dwell trace --preset gpu --profile' would tell what the thread was doing.");
    else if (!pacing->profile->samples.count)
        page_wrap(page, STYLE_FAINT, 0, "'dwell trace --profile' would add the thread's stacks.");
    else
        return;
    page_end_line(page);
}

static void draw_late_frames(struct page *page, const struct pacing *pacing, size_t limit)
{
    uint64_t counts[LATE_CAUSE_COUNT];
    count_causes(pacing, counts);
    page_end_line(page);
    if (!pacing->late.count) {
        SENTENCE(page, "None took much longer than the usual %s.", DURATION(pacing->usual_ns));
        return;
    }
    page_wrap(page, STYLE_STRONG, 0, "%s late against the usual %s", COUNT(pacing->late.count),
              DURATION(pacing->usual_ns));
    const char *separator = ":";
    for (enum pacing_cause cause = 0; cause < LATE_CAUSE_COUNT; cause++) {
        if (counts[cause]) {
            page_wrap(page, STYLE_PLAIN, 0, "%s %s %s", separator, COUNT(counts[cause]), pacing_cause_words(cause));
            separator = ",";
        }
    }
    page_end_line(page);
    page_printf(page, STYLE_FAINT, "%*s  %*s  why", AT_COLUMNS, "from", TOOK_COLUMNS, "took");
    page_end_line(page);
    size_t shown = MIN(pacing->late.count, limit ? limit : USUAL_LATE_FRAMES);
    for (size_t i = 0; i < shown; i++)
        draw_late_frame(page, pacing, &pacing->late.items[i]);
    if (shown < pacing->late.count) {
        page_wrap(page, STYLE_FAINT, 0, "and %s more; --limit 0 shows all", COUNT(pacing->late.count - shown));
        page_end_line(page);
    }
    draw_advice(page, pacing, counts);
}

static void draw_unknown_basis(struct page *page, const struct pacing *pacing)
{
    page_wrap(page, STYLE_WARNING, 0, "The frames are unknown. ");
    if (pacing->owner.name)
        page_wrap(page, STYLE_WARNING, 0, "There are no flips, and the submissions of %s (%u) have no rhythm.",
                  pacing->owner.name, pacing->owner.id);
    else if (pacing->activity.jobs.count)
        page_wrap(page, STYLE_WARNING, 0, "The selection leaves no jobs; '--table gpu' lists whose there are.");
    else
        page_wrap(page, STYLE_WARNING, 0, "%s", gpu_no_jobs_words(&pacing->activity, pacing->profile->trace));
    draw_displays(page, &pacing->displays);
    page_end_line(page);
}

static void draw(struct page *page, const struct pacing *pacing, size_t limit)
{
    page_end_line(page);
    if (pacing->basis == PACING_UNKNOWN) {
        draw_unknown_basis(page, pacing);
        return;
    }
    draw_process(page, pacing);
    draw_basis(page, pacing);
    page_end_line(page);
    if (pacing->intervals.count)
        draw_intervals(page, pacing);
    else
        CAVEAT(page, "No frame was seen whole in this time.");
    if (pacing->unknown_frames)
        CAVEAT(page, "Unknown, since events are missing: %s interval%s between frames.", COUNT(pacing->unknown_frames),
               plural(pacing->unknown_frames));
    if (pacing->intervals.count)
        draw_late_frames(page, pacing, limit);
}

static void write_parts(struct json *json, const char *key, const uint64_t *parts_ns)
{
    json_open_object(json, key);
    for (enum pacing_part part = 0; part < PART_COUNT; part++)
        json_integer(json, pacing_part_name(part), parts_ns[part]);
    json_close_object(json);
}

static void write_late_frame(struct json *json, const struct pacing *pacing, const struct late_frame *late)
{
    const struct profile *profile = pacing->profile;
    json_open_object(json, NULL);
    json_integer(json, "from_ns", late->frame->from_ns);
    json_integer(json, "interval_ns", paced_frame_ns(late->frame));
    json_string(json, "cause", pacing_cause_name(late->cause));
    json_string(json, "part", late->part < PART_COUNT ? pacing_part_name(late->part) : NULL);
    write_parts(json, "parts_ns", late->frame->parts_ns);
    json_integer(json, "tid", late->frame->tid);
    json_string(json, "thread", gpu_thread_name(profile, late->frame->tid));
    if (late->has_culprit) {
        uint32_t tid = late->culprit_tid;
        json_open_object(json, "culprit");
        json_integer(json, "tid", tid);
        json_string(json, "thread", tid ? gpu_thread_name(profile, tid) : NULL);
        json_string(json, "process", tid ? gpu_owner_of(profile, tid).name : NULL);
        json_integer(json, "time_ns", late->culprit_ns);
        json_close_object(json);
    }
    if (late->site)
        site_write(json, &pacing->sites, late->site);
    json_close_object(json);
}

static void write_displays(struct json *json, const struct pacing *pacing)
{
    json_open_array(json, "displays");
    VECTOR_EACH(display, &pacing->displays.list) {
        json_open_object(json, NULL);
        json_integer(json, "crtc", display->crtc);
        json_integer(json, "period_ns", display->period_ns);
        json_boolean(json, "in_step", display == pacing->cadence.display);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_table(struct json *json, const struct pacing *pacing, size_t limit)
{
    static const char *const bases[] = {[PACING_FLIPS] = "flips",
                                        [PACING_VBLANKS] = "vblanks",
                                        [PACING_JOBS] = "jobs",
                                        [PACING_SUBMISSIONS] = "submissions"};
    json_string(json, "basis", bases[pacing->basis]);
    json_boolean(json, "doubtful", pacing_is_doubtful(pacing));
    json_integer(json, "burst_cycle", MAX(burst_cycle(pacing), 1u));
    gpu_owner_write(json, pacing->owner);
    write_displays(json, pacing);
    json_integer(json, "frames", pacing->intervals.count);
    json_integer(json, "unknown_frames", pacing->unknown_frames);
    json_integer(json, "doubled_frames", pacing->doubled_frames);
    spread_write(json, "intervals", &pacing->intervals);
    if (pacing->frames.count) {
        json_integer(json, "usual_ns", pacing->usual_ns);
        write_parts(json, "usual_parts_ns", pacing->usual_parts_ns);
    }
    json_integer(json, "late_frames", pacing->late.count);
    json_open_array(json, "rows");
    for (size_t i = 0; i < MIN(pacing->late.count, limit ? limit : SIZE_MAX); i++)
        write_late_frame(json, pacing, &pacing->late.items[i]);
    json_close_array(json);
}

static struct error *report_frames(const struct trace_report *report)
{
    CLEANUP(pacing_deinit) struct pacing pacing = {0};
    TRY(pacing_init(&pacing, report->scope));
    if (report->page)
        draw(report->page, &pacing, report->limit);
    else
        write_table(report->json, &pacing, report->limit);
    return NULL;
}

const struct trace_table trace_frames_table = {
    .summary = "the intervals between frames, and why the late ones were late",
    .needs = gpu_table_needs,
    .preset = "gpu",
    .report = report_frames,
};
