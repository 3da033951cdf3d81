#include "analysis/chains.h"

#include <math.h>

#include "base/clock.h"
#include "base/hash.h"

#define NO_GROUP UINT32_MAX
#define PROBE_BUDGET 500000.0 /* beyond one for each wait */
#define SHOWN_SHARE 0.75
#define MIN_PROBE_STEP_NS (20 * MICROSECOND_NS)

enum {
    PARTNER_RATIO = 4, /* threads work in turns if one wakes the other at least once for this many times it is woken */
    PARTNER_TURNS = 8, /* and each wakes the other this often at least */
    STANDBY_FRACTION = 4, /* of the recording, for one wait */
    EXIT_TICKS = 2,       /* a thread that runs no longer than this after a wait was woken to exit */
};

/* Of the waits that have one role, site and cause. */
struct crowd {
    double traced;  /* the weight of those that a thread ended */
    double elapsed; /* the time for which at least one of those was going on */
    uint64_t covered_until_ns;
    bool has_no_file;  /* true of at least one */
    double held_up;    /* the weight of those that a root is charged with */
    double holding_up; /* the time that they are charged with as a root */
};

struct tracer {
    struct chain_table *table;
    struct timeline *timeline;
    struct chain_walker walker;
    struct wait_groups turns; /* how often a task (parent) was woken by another (role) to go on with its work */
    struct crowd *crowds;     /* beside the table's `others` */
    uint32_t *span_groups;    /* for each span, its row of those */
    VECTOR(const struct span *) traced;
};

static void tracer_deinit(struct tracer *tracer)
{
    chain_walker_deinit(&tracer->walker);
    wait_groups_deinit(&tracer->turns);
    free(tracer->crowds);
    free(tracer->span_groups);
    vector_deinit(&tracer->traced);
}

static bool is_handover(const struct span *span)
{
    return span->waker != NO_TASK && span->cause != CAUSE_LOCK && span->cause != CAUSE_CHILD;
}

static struct error *add_standing(struct chain_table *table, struct wait_key key, const struct span *span)
{
    const struct wait_group *group = wait_groups_add_span(&table->standing, key, span);
    TRY_ALLOC(group);
    struct wait_key subject = {group->id, .subject = span->subject};
    TRY_ALLOC(wait_groups_add_span(&table->subjects, subject, span));
    return NULL;
}

static struct error *group_spans(struct tracer *tracer, const struct stall_table *stalls)
{
    const struct timeline *timeline = tracer->timeline;
    VECTOR_EACH(span, &timeline->spans) {
        tracer->span_groups[span - timeline->spans.items] = NO_GROUP;
        if (is_handover(span) && !span->retries)
            TRY_ALLOC(wait_groups_add_weight(&tracer->turns, (struct wait_key){span->task, span->waker}, 1));
        bool standing = span == timeline->tasks.items[span->task].standing;
        if (span->weight == 0 || span->cause == CAUSE_CPU || span_is_stalled(stalls, timeline, span))
            continue;
        struct wait_key key = {0, span->role, span->site, .state = span->cause};
        if (standing && span->selected_ns >= timeline->duration_ns / 2) {
            TRY(add_standing(tracer->table, key, span));
            continue;
        }
        const struct wait_group *group = wait_groups_add_span(&tracer->table->others, key, span);
        TRY_ALLOC(group);
        tracer->span_groups[span - timeline->spans.items] = group->id;
        if (span->waker != NO_TASK && span->selected_ns)
            TRY_ALLOC(VECTOR_PUSH(&tracer->traced, span));
    }
    return NULL;
}

static int compare_starts(const void *first, const void *second)
{
    const struct span *a = *(const struct span *const *)first, *b = *(const struct span *const *)second;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns) : COMPARE(a, b);
}

static uint64_t selected_start_ns(const struct tracer *tracer, const struct span *span)
{
    return MAX(span->start_ns, tracer->timeline->view->range.from_ns);
}

static uint32_t group_of(const struct tracer *tracer, const struct span *span)
{
    return tracer->span_groups[span - tracer->timeline->spans.items];
}

/* A pool that is woken only to exit, or a service thread that is called on once in a long while. */
static bool is_standing_by(const struct timeline *timeline, const struct span *span)
{
    const struct task *task = &timeline->tasks.items[span->task];
    const struct span *last = span + span->retries;
    if (task->tid == task->pid)
        return false;
    return last->end_ns - span->start_ns > timeline->profile->info.duration_ns / STANDBY_FRACTION ||
           (last == task->last_idle && task->tick_count - task_ticks_before(task, last->end_ns) <= EXIT_TICKS);
}

static bool is_in(const struct sites *sites, uint32_t site, const char *function)
{
    return site && strcmp(site_function(sites, site)->name.bytes, function) == 0;
}

/* Go parks the threads that it has no goroutine for, and any thread may wake one. The collector stops busy ones. */
static bool is_spare_in_go(const struct sites *sites, uint32_t site)
{
    if (is_in(sites, site, "runtime.stopm"))
        return !is_in(sites, site_caller(sites, site), "runtime.gcstopm");
    return is_in(sites, site, "runtime.sysmon");
}

enum demand {
    DEMAND_NONE,    /* it is not held up, whatever its chain ends in */
    DEMAND_IF_BUSY, /* it may be idle: it is held up only if its chain ends in work */
    DEMAND_ALWAYS,
};

static struct error *judge_demand(struct tracer *tracer, const struct span *span, enum demand *ret)
{
    *ret = span->cause == CAUSE_LOCK ? DEMAND_ALWAYS : DEMAND_NONE;
    if (!is_handover(span) || is_spare_in_go(&tracer->timeline->sites, span->site))
        return NULL;
    const struct wait_group *turn = wait_groups_get(&tracer->turns, (struct wait_key){span->task, span->waker});
    TRY_ALLOC(turn);
    double woken = turn->weight;
    TRY_ALLOC(turn = wait_groups_get(&tracer->turns, (struct wait_key){span->waker, span->task}));
    if (MIN(turn->weight, woken) >= PARTNER_TURNS && turn->weight * PARTNER_RATIO >= woken)
        *ret = DEMAND_ALWAYS;
    else if (!is_standing_by(tracer->timeline, span))
        *ret = DEMAND_IF_BUSY;
    return NULL;
}

static bool is_busy(uint32_t state)
{
    return state == STATE_RUNNING || state == CAUSE_CPU || state == CAUSE_DISK || state == CAUSE_FAULT ||
           state == CAUSE_LOCK || state == CAUSE_STOPPED;
}

static bool is_held_up(const struct span *span, enum demand demand, struct chain_end end)
{
    /* One of a pool is spare if whoever hands out the work is waiting for another of that pool. */
    bool spare = span->cause != CAUSE_LOCK && end.role == span->role && end.via && end.via->role != span->role;
    if (demand == DEMAND_NONE || end.state == STATE_UNSEEN || spare)
        return false;
    return demand == DEMAND_ALWAYS || is_busy(end.state);
}

static struct error *charge_root(struct tracer *tracer, const struct span *span, struct chain_end end, double weight)
{
    struct chain_table *table = tracer->table;
    struct sites *sites = &tracer->timeline->sites;
    bool blocked = end.span && end.state != CAUSE_CPU;
    struct wait_key key = {0, end.role, .state = blocked ? end.state : STATE_RUNNING};
    TRY(site_alone(sites, blocked ? end.span->site : 0, true, &key.site));
    const struct wait_group *root = wait_groups_get(&table->roots, key);
    TRY_ALLOC(root);

    key = (struct wait_key){root->id, .site = blocked ? end.span->site : 0, .state = end.state};
    if (end.state == STATE_RUNNING)
        TRY(site_alone(sites, site_of(sites, end.stack), false, &key.site));
    TRY_ALLOC(wait_groups_add_weight(&table->places, key, weight));
    if (blocked && end.span->subject) {
        key = (struct wait_key){root->id, .subject = end.span->subject};
        TRY_ALLOC(wait_groups_add_weight(&table->root_subjects, key, weight));
    }
    if (blocked && group_of(tracer, end.span) != NO_GROUP)
        tracer->crowds[group_of(tracer, end.span)].holding_up += weight;

    key = (struct wait_key){root->id, span->role, span->site, .state = span->cause};
    struct wait_group *victim = wait_groups_add_weight(&table->victims, key, weight);
    TRY_ALLOC(victim);
    victim->threads = table->others.rows.items[group_of(tracer, span)].threads;
    TRY_ALLOC(wait_groups_add_weight(&table->vias, (struct wait_key){victim->id, end.via ? end.via->role : 0}, weight));
    return NULL;
}

/* Cuts the wait into equal parts, and follows its chain at a random moment of each, so that no rhythm can hide. */
static struct error *trace_span(struct tracer *tracer, const struct span *span, uint64_t probes)
{
    enum demand demand;
    TRY(judge_demand(tracer, span, &demand));
    if (demand == DEMAND_NONE && is_handover(span))
        return NULL; /* what led up to its call explains nothing */
    uint32_t group = group_of(tracer, span);
    struct crowd *crowd = &tracer->crowds[group];
    double weight = span->weight / (double)probes;
    uint64_t step_ns = span->selected_ns / probes, from_ns = selected_start_ns(tracer, span);
    for (uint64_t probe = 0; probe < probes; probe++, from_ns += step_ns) {
        uint64_t time_ns = from_ns + hash_pair(from_ns, span->task) % step_ns;
        struct chain_end end = chain_walk(&tracer->walker, span, time_ns);
        struct wait_key reason = {group, end.role, .state = end.state};
        TRY_ALLOC(wait_groups_add_weight(&tracer->table->reasons, reason, weight));
        if (!is_held_up(span, demand, end))
            continue;
        crowd->held_up += weight;
        TRY(charge_root(tracer, span, end, weight * crowd->elapsed / crowd->traced));
    }
    return NULL;
}

/* Probes go by the root of a wait's length, so that neither many short waits nor an idle pool takes them all. */
static struct error *trace_spans(struct tracer *tracer)
{
    VECTOR_SORT(&tracer->traced, compare_starts);
    double roots = 0;
    VECTOR_EACH(item, &tracer->traced) {
        const struct span *span = *item;
        struct crowd *crowd = &tracer->crowds[group_of(tracer, span)];
        uint64_t start_ns = selected_start_ns(tracer, span), end_ns = start_ns + span->selected_ns;
        uint64_t new_ns = end_ns - MIN(MAX(start_ns, crowd->covered_until_ns), end_ns);
        crowd->elapsed += (double)new_ns * span_count(span);
        crowd->traced += span->weight;
        crowd->covered_until_ns = MAX(crowd->covered_until_ns, end_ns);
        roots += sqrt((double)span->selected_ns);
    }
    VECTOR_EACH(item, &tracer->traced) {
        uint64_t share = (uint64_t)(PROBE_BUDGET * sqrt((double)(*item)->selected_ns) / roots);
        TRY(trace_span(tracer, *item, 1 + MIN(share, (*item)->selected_ns / MIN_PROBE_STEP_NS)));
    }
    return NULL;
}

/* Drops the groups that are shown as a lock's or a file's waiters, a root or its victims. */
static void keep_others(struct tracer *tracer)
{
    struct wait_groups *others = &tracer->table->others;
    VECTOR_EACH(span, &tracer->timeline->spans) {
        if (group_of(tracer, span) != NO_GROUP && !span->subject)
            tracer->crowds[group_of(tracer, span)].has_no_file = true;
    }
    size_t kept = 0;
    VECTOR_EACH(group, &others->rows) {
        const struct crowd *crowd = &tracer->crowds[group->id];
        bool elsewhere = group->key.state == CAUSE_LOCK || (group->key.state == CAUSE_DISK && !crowd->has_no_file);
        if (!elsewhere && MAX(crowd->held_up, crowd->holding_up) < SHOWN_SHARE * group->weight)
            others->rows.items[kept++] = *group;
    }
    others->rows.count = kept;
}

/* A root weighs what it cost the role that it held up most, so that many kinds of idle thread add nothing. */
static struct error *weigh_roots(struct chain_table *table)
{
    CLEANUP(wait_groups_deinit) struct wait_groups roles = {0};
    VECTOR_EACH(victim, &table->victims.rows) {
        struct wait_key key = {victim->key.parent, victim->key.role};
        const struct wait_group *role = wait_groups_add_weight(&roles, key, victim->weight);
        TRY_ALLOC(role);
        struct wait_group *root = &table->roots.rows.items[key.parent];
        root->weight = MAX(root->weight, role->weight);
    }
    return NULL;
}

static void for_each_table(struct chain_table *table, void (*visit)(struct wait_groups *))
{
    struct wait_groups *tables[] = {&table->roots,   &table->places,   &table->root_subjects,
                                    &table->victims, &table->vias,     &table->others,
                                    &table->reasons, &table->standing, &table->subjects};
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
        visit(tables[i]);
}

struct error *chain_table_init(struct chain_table *table, struct timeline *timeline, const struct stall_table *stalls)
{
    *table = (struct chain_table){0};
    CLEANUP(tracer_deinit) struct tracer tracer = {table, timeline};
    TRY_ALLOC(tracer.span_groups = calloc(timeline->spans.count + 1, sizeof(*tracer.span_groups)));
    TRY(chain_walker_init(&tracer.walker, timeline));
    TRY(group_spans(&tracer, stalls));
    TRY_ALLOC(tracer.crowds = calloc(table->others.rows.count + 1, sizeof(*tracer.crowds)));
    TRY(trace_spans(&tracer));
    TRY(weigh_roots(table));
    keep_others(&tracer);
    for_each_table(table, wait_groups_sort);
    return NULL;
}

void chain_table_deinit(struct chain_table *table)
{
    for_each_table(table, wait_groups_deinit);
}
