/*
 * Locks for the page. Which lock, site and stall a wait belongs to is decided here, by the analysis behind
 * `dwell waits`, so that web/page/locks.js has only to add up the waits that the page selects.
 */
#include <inttypes.h>

#include "render/viewer.h"
#include "render/wait_words.h"

enum {
    TEXT_COLUMNS = 120
};

/* A wait for a lock, or blame for one, clipped to the selection's range. */
struct lock_event {
    uint64_t time_ns, length_ns;
    double weight;
    uint32_t lock, subject, thread;
    uint32_t site;    /* 0 for a wait that is not selected, which only tells how to scale blame */
    uint32_t release; /* for a lock without a subject, the site of the release that ended the wait; or 0 */
    bool is_blame, sampled;
};

/* A frame that `dwell waits` would show. Row 0 is none, and row 1 stands for a stack that was not seen. */
struct shown_site {
    uint32_t caller;
    bool own;
};

struct packer {
    struct json *json;
    struct wait_analysis analysis;
    VECTOR(struct lock_event) events;
    VECTOR(struct shown_site) sites;
    struct buffer site_names, site_places, words;
    uint32_t *site_rows;     /* for each of the timeline's sites; 0 until it has one */
    uint32_t *subject_locks; /* for each subject, 1 + the id of its lock; or 0 */
    bool failed;
};

static void packer_deinit(struct packer *packer)
{
    wait_analysis_deinit(&packer->analysis);
    vector_deinit(&packer->events);
    vector_deinit(&packer->sites);
    buffer_deinit(&packer->site_names);
    buffer_deinit(&packer->site_places);
    buffer_deinit(&packer->words);
    free(packer->site_rows);
    free(packer->subject_locks);
}

static void add_site_row(struct packer *packer, struct text name, const struct site_frame *frame)
{
    const struct profile *profile = packer->analysis.timeline.profile;
    buffer_clear(&packer->words);
    if (frame->line)
        buffer_printf(&packer->words, "%s:%" PRIu32, path_base_name(profile_string(profile, frame->file)), frame->line);
    viewer_append_line(&packer->site_names, name);
    viewer_append_line(&packer->site_places, buffer_text(&packer->words));
    packer->failed |= !VECTOR_PUSH(&packer->sites, (struct shown_site){.own = frame->own});
}

/* The row of a site, which is added with its callers if it is new. Never 0. */
static uint32_t pack_site(struct packer *packer, uint32_t first)
{
    const struct sites *sites = &packer->analysis.timeline.sites;
    for (uint32_t site = first; site && !packer->site_rows[site] && !packer->failed;) {
        uint32_t row = packer->site_rows[site] = (uint32_t)packer->sites.count;
        add_site_row(packer, site_function(sites, site)->name, site_frame(sites, site));
        site = site_next_shown(sites, site, true);
        if (site && !packer->failed)
            packer->sites.items[row].caller = packer->site_rows[site] ? packer->site_rows[site] : row + 1;
    }
    return first ? packer->site_rows[first] : 1;
}

/* False if nothing of it is in the range. */
static bool clip_event(const struct timeline *timeline, const struct profile_sample *sample, struct lock_event *ret)
{
    struct profile_wait wait = timeline->profile->waits.items[sample->wait];
    *ret = (struct lock_event){sample->time_ns, .weight = sample->weight, .subject = wait.subject};
    bool inside = wait_clip(&wait, &ret->time_ns, &ret->weight, timeline->view->range);
    ret->length_ns = wait.length_ns;
    return inside && ret->weight > 0;
}

static struct lock_event event_of_span(struct packer *packer, const struct span *span)
{
    const struct timeline *timeline = &packer->analysis.timeline;
    bool released = !span->subject && span->waker != NO_TASK;
    return (struct lock_event){
        .time_ns = MAX(span->start_ns, timeline->view->range.from_ns),
        .length_ns = span->selected_ns,
        .weight = span->weight,
        .lock = packer->analysis.locks.span_locks[span - timeline->spans.items],
        .subject = span->subject,
        .thread = span->thread,
        .site = pack_site(packer, span->site),
        .release = released ? pack_site(packer, site_of(&timeline->sites, span->wait->waker_stack)) : 0,
        .sampled = span->sampled,
    };
}

static struct error *list_events(struct packer *packer)
{
    const struct timeline *timeline = &packer->analysis.timeline;
    const struct profile *profile = timeline->profile;
    AUTO_FREE bool *listed = calloc(profile->waits.count, sizeof(bool));
    TRY_ALLOC(listed);
    VECTOR_EACH(span, &timeline->spans) {
        if (span->cause != CAUSE_LOCK || !(span->weight > 0))
            continue;
        struct lock_event event = event_of_span(packer, span);
        packer->subject_locks[span->subject] = span->subject ? 1 + event.lock : 0;
        listed[span->wait - profile->waits.items] = true;
        TRY_ALLOC(VECTOR_PUSH(&packer->events, event));
    }
    size_t blame = profile_find_metric(profile, METRIC_BLAME), wait = profile_find_metric(profile, METRIC_WAIT);
    VECTOR_EACH(sample, &profile->samples) {
        uint32_t lock = packer->subject_locks[profile->waits.items[sample->wait].subject];
        enum wait_cause cause;
        struct lock_event event;
        if (!lock || listed[sample->wait] || !clip_event(timeline, sample, &event))
            continue;
        event.lock = lock - 1;
        event.is_blame = sample->metric == blame;
        if (event.is_blame)
            event.site = pack_site(packer, site_of(&timeline->sites, sample->stack));
        else if (sample->metric != wait || !profile_stack_waits(profile, sample->stack, &cause) || cause != CAUSE_LOCK)
            continue;
        TRY_ALLOC(VECTOR_PUSH(&packer->events, event));
    }
    return NULL;
}

static void write_subject(struct packer *packer, uint32_t subject)
{
    buffer_clear(&packer->words);
    if (subject)
        subject_describe(packer->analysis.timeline.profile, subject, &packer->words);
    json_shown(packer->json, "lock", buffer_text(&packer->words));
}

static void write_task(struct packer *packer, uint32_t row, uint32_t state, uint32_t stack)
{
    const struct timeline *timeline = &packer->analysis.timeline;
    const struct profile_thread *thread = &timeline->profile->threads.items[timeline->tasks.items[row].thread];
    json_integer(packer->json, "tid", thread->tid);
    json_shown(packer->json, "name", timeline->profile->strings.items[thread->thread_name]);
    json_string(packer->json, "state", thread_state_phrase(state));
    json_integer(packer->json, "site", pack_site(packer, exact_site_of(&timeline->sites, stack)));
}

static void write_stuck(struct packer *packer, const struct span *span)
{
    struct json *json = packer->json;
    json_open_object(json, NULL);
    write_task(packer, span->task, span->cause, span->stack);
    write_subject(packer, span->cause == CAUSE_LOCK ? span->subject : 0);
    json_integer(json, "ownerTid", span->wait->owner_tid);
    json_integer(json, "thread", span->thread);
    json_integer(json, "fromNs", span->start_ns);
    json_integer(json, "untilNs", span->end_ns);
    json_boolean(json, "selected", span->weight > 0);
    json_integer(json, "stall", packer->analysis.stalls.stalled[span->task] - 1);
    json_close_object(json);
}

static void write_stall(struct packer *packer, const struct stall *stall)
{
    static const char *const kinds[] = {
        [STALL_DEADLOCK] = "deadlock", [STALL_DEAD_OWNER] = "abandoned", [STALL_HELD] = "held"};
    struct json *json = packer->json;
    json_open_object(json, NULL);
    json_integer(json, "id", stall->id);
    json_string(json, "kind", kinds[stall->kind]);
    json_integer(json, "ageNs", stall->until_ns - stall->since_ns);
    json_boolean(json, "beganEarlier", stall->began_earlier);
    write_subject(packer, stall->subject);
    json_integer(json, "ownerTid", stall->owner_tid);
    json_open_array(json, "cycle");
    for (size_t i = 0; i < stall->member_count; i++)
        json_integer(json, NULL, packer->analysis.stalls.members.items[stall->first_member + i]->thread);
    json_close_array(json);
    struct chain_end owner = stall_owner_activity(&packer->analysis.timeline, stall);
    if (stall->kind == STALL_HELD && owner.task != NO_TASK) {
        json_open_object(json, "owner");
        write_task(packer, owner.task, owner.state, owner.stack);
        json_close_object(json);
    }
    json_close_object(json);
}

static void write_about(struct packer *packer)
{
    struct json *json = packer->json;
    const struct wait_analysis *analysis = &packer->analysis;
    json_open_object(json, "locks");
    json_string(json, "unit", metric_unit_name(analysis->timeline.view->unit));
    json_boolean(json, "hasDetails", analysis->timeline.has_details);
    json_boolean(json, "hasWakers", analysis->timeline.has_wakers);
    json_boolean(json, "clipped", analysis->timeline.view->selection.by_time);
    json_open_array(json, "limitsNs");
    for (size_t bucket = 0; bucket + 1 < LOCK_BUCKETS; bucket++)
        json_integer(json, NULL, lock_bucket_limit_ns(bucket));
    json_close_array(json);
    json_open_array(json, "rows");
    VECTOR_EACH(lock, &analysis->locks.locks) {
        json_open_object(json, NULL);
        json_integer(json, "id", lock->id);
        json_shown(json, "name", lock->name);
        json_string(json, "kind", subject_kind_name(lock->kind));
        json_close_object(json);
    }
    json_close_array(json);
    json_open_array(json, "stalls");
    VECTOR_EACH(stall, &analysis->stalls.stalls)
        write_stall(packer, stall);
    json_close_array(json);
    json_open_array(json, "stuck");
    for (size_t task = 0; task < analysis->timeline.tasks.count; task++) {
        if (analysis->stalls.stalled[task])
            write_stuck(packer, analysis->timeline.tasks.items[task].standing);
    }
    json_close_array(json);
    json_close_object(json);
}

static void pack_columns(struct pack *pack, const struct packer *packer)
{
    PACK_FIELD(pack, "lockEvents.time", &packer->events, time_ns);
    PACK_FIELD(pack, "lockEvents.length", &packer->events, length_ns);
    PACK_FIELD(pack, "lockEvents.weight", &packer->events, weight);
    PACK_FIELD(pack, "lockEvents.lock", &packer->events, lock);
    PACK_FIELD(pack, "lockEvents.subject", &packer->events, subject);
    PACK_FIELD(pack, "lockEvents.thread", &packer->events, thread);
    PACK_FIELD(pack, "lockEvents.site", &packer->events, site);
    PACK_FIELD(pack, "lockEvents.release", &packer->events, release);
    PACK_FIELD(pack, "lockEvents.isBlame", &packer->events, is_blame);
    PACK_FIELD(pack, "lockEvents.sampled", &packer->events, sampled);
    PACK_FIELD(pack, "sites.caller", &packer->sites, caller);
    PACK_FIELD(pack, "sites.own", &packer->sites, own);
    pack_bytes(pack, "sites.name", &packer->site_names);
    pack_bytes(pack, "sites.place", &packer->site_places);
}

/* For the summary, in the words of `dwell waits`. */
static struct error *write_stalls_as_text(struct json *json, const struct wait_analysis *analysis)
{
    CLEANUP(page_deinit) struct page page = {.columns = TEXT_COLUMNS, .unicode = true};
    draw_stalls(&(struct wait_drawer){&page, &analysis->timeline, analysis});
    TRY_ALLOC(!page.text.failed);
    json_text(json, "stalls", buffer_text(&page.text));
    return NULL;
}

/* Far cheaper than the analysis, which most profiles can do without. Waits are where a timeline looks for them. */
static bool has_lock_or_owner(const struct profile *profile)
{
    size_t metric = profile_find_metric(profile, METRIC_WAIT);
    metric = metric < profile->metrics.count ? metric : 0;
    VECTOR_EACH(sample, &profile->samples) {
        enum wait_cause cause;
        if (sample->metric == metric && profile_stack_waits(profile, sample->stack, &cause) &&
            (cause == CAUSE_LOCK || profile->waits.items[sample->wait].owner_tid))
            return true;
    }
    return false;
}

struct error *viewer_pack_locks(struct pack *pack, const struct view *view)
{
    if (!has_lock_or_owner(view->profile))
        return NULL;
    CLEANUP(packer_deinit) struct packer packer = {&pack->about};
    struct wait_analysis *analysis = &packer.analysis;
    struct selection selection = view->selection;
    selection.metric = NULL;
    selection.no_idle = selection.no_waits = false;
    TRY(timeline_init(&analysis->timeline, view->profile, &selection));
    TRY(stall_table_init(&analysis->stalls, &analysis->timeline));
    TRY(lock_table_init(&analysis->locks, &analysis->timeline, &analysis->stalls, NULL));

    TRY_ALLOC(packer.site_rows = calloc(analysis->timeline.sites.tree.stacks.count, sizeof(uint32_t)));
    TRY_ALLOC(packer.subject_locks = calloc(view->profile->subjects.count, sizeof(uint32_t)));
    add_site_row(&packer, text_of(""), &(struct site_frame){0});
    add_site_row(&packer, text_of("(no stack)"), &(struct site_frame){0});
    TRY(list_events(&packer));
    write_about(&packer);
    TRY_ALLOC(!packer.failed && !packer.words.failed);
    pack_columns(pack, &packer);
    return write_stalls_as_text(&pack->about, analysis);
}
