/*
 * A name may be written long after its code has run. A frame whose name can still change gets a ticket: a location of
 * its own, shared with the frames at that address for a while, which a revision names once the file has caught up.
 */
#include "runtime/jit/jit.h"

#include <stdio.h>

#include "base/clock.h"

#define UNNAMED "[anon]"
#define AMBIGUOUS "[replaced code]"

#define TABLE_LIMIT_BYTES (64 * MIB)
#define LIVE_TABLE_LIMIT_BYTES (16 * MIB)

/* A jitdump has times, so there a ticket is for a moment. That doubles as tickets are issued, to bound the profile. */
#define SHORTEST_TICKET_NS (8 * MILLISECOND_NS)
enum {
    TICKETS_PER_DOUBLING = 1 << 12,
    MAX_DOUBLINGS = 12,
    MAX_TICKETS = 1 << 17,
    NOTABLE_PERCENT = 10, /* of generated frames without a name; every compiler has a few stubs that it never names */
};

struct ticket {
    uint64_t number, address;
    struct time_span when;
    uint64_t map_grown_ns; /* when it was issued */
};

struct error *jit_init(struct jit *jit, const struct runtime_site *site, struct jit_dialect dialect)
{
    const struct jit *parent = (const struct jit *)site->parent;
    if (parent) {
        bool passes_on = parent->inherited && parent->sources->map.fd < 0 && !parent->sources->dump.path;
        jit->inherited = jit_sources_share(passes_on ? parent->inherited : parent->sources);
        jit->forked_ns = passes_on ? parent->forked_ns : site->time_ns;
    }
    jit->may_revise = site->may_revise;
    return jit_sources_create(site->pid, dialect, site->may_revise ? TABLE_LIMIT_BYTES : LIVE_TABLE_LIMIT_BYTES,
                              &jit->sources);
}

void jit_deinit(struct jit *jit)
{
    VECTOR_EACH(ticket, &jit->tickets)
        free(*ticket);
    vector_deinit(&jit->tickets);
    map_deinit(&jit->open_tickets);
    jit_sources_release(jit->sources);
    jit_sources_release(jit->inherited);
}

struct error *jit_notice(struct runtime *runtime, const char *path)
{
    const struct jit *jit = (const struct jit *)runtime;
    const char *parents = jit->inherited ? jit->inherited->dump.path : NULL;
    if (!jit_sources_is_dump(path_base_name(path)) || (parents && strcmp(parents, path) == 0))
        return NULL;
    return jit_sources_announce(jit->sources, path);
}

static enum code_verdict find(const struct jit *jit, uint64_t address, struct time_span when, struct named_call *ret)
{
    enum code_verdict verdict = jit_sources_find(jit->sources, address, when, ret);
    if (verdict == CODE_UNNAMED && jit->inherited)
        verdict = jit_sources_find(jit->inherited, address, (struct time_span){jit->forked_ns, jit->forked_ns}, ret);
    if (verdict != CODE_NAMED)
        *ret = (struct named_call){.function = text_of(verdict == CODE_UNNAMED ? UNNAMED : AMBIGUOUS)};
    return verdict;
}

static struct error *catch_up(const struct jit *jit, uint64_t time_ns)
{
    TRY(jit->inherited ? jit_sources_catch_up(jit->inherited, MIN(time_ns, jit->forked_ns)) : NULL);
    return jit_sources_catch_up(jit->sources, time_ns);
}

static bool describe_problem(struct jit *jit, const struct growing_file *file, const char *problem)
{
    if (problem)
        snprintf(jit->runtime.advice, sizeof(jit->runtime.advice),
                 "generated code lacks names, because %.200s %s; have the program write that file anew", file->path,
                 problem);
    return problem;
}

static void advise(struct jit *jit)
{
    const struct jit_sources *sources = jit->sources;
    const struct perf_map_reader *lines = &sources->map_reader;
    const char *too_much = "names more code than dwell keeps";
    *jit->runtime.advice = '\0';
    if (!jit->unnamed_count || describe_problem(jit, &sources->map, sources->map.problem) ||
        describe_problem(jit, &sources->dump, sources->dump.problem) ||
        describe_problem(jit, &sources->dump, sources->dump_reader.problem) ||
        describe_problem(jit, &sources->map, sources->map_table.has_forgotten ? too_much : NULL) ||
        describe_problem(jit, &sources->dump, sources->dump_table.has_forgotten ? too_much : NULL) ||
        describe_problem(jit, &sources->map,
                         lines->bad_count > lines->good_count ? "does not have lines of START SIZE NAME" : NULL))
        return;
    if (jit->unnamed_count * 100 < jit->frame_count * NOTABLE_PERCENT)
        return;
    if (sources->map.fd >= 0 || sources->dump.fd >= 0)
        snprintf(jit->runtime.advice, sizeof(jit->runtime.advice),
                 "generated code lacks names that %.200s does not have; the program may be holding them in a buffer",
                 sources->dump.fd >= 0 ? sources->dump.path : sources->map.path);
    else if (!jit->inherited || (jit->inherited->map.fd < 0 && jit->inherited->dump.fd < 0))
        snprintf(jit->runtime.advice, sizeof(jit->runtime.advice), "%s", jit->without_names);
}

static bool is_valid_for(const struct jit *jit, const struct ticket *ticket, uint64_t time_ns)
{
    uint64_t length_ns = SHORTEST_TICKET_NS << MIN(jit->issued_count / TICKETS_PER_DOUBLING, (uint64_t)MAX_DOUBLINGS);
    return ticket->map_grown_ns == jit->sources->map.grown_ns &&
           (!jit->sources->dump.path || time_ns < ticket->when.first_ns + length_ns);
}

/* Gives NULL if there are too many. */
static struct error *take_ticket(struct jit *jit, uint64_t address, uint64_t time_ns, struct weave *weave,
                                 struct ticket **ret)
{
    *ret = map_get(&jit->open_tickets, address);
    if (*ret && is_valid_for(jit, *ret, time_ns)) {
        (*ret)->when = (struct time_span){MIN((*ret)->when.first_ns, time_ns), MAX((*ret)->when.last_ns, time_ns)};
        return NULL;
    }
    *ret = NULL;
    if (jit->tickets.count == MAX_TICKETS)
        return NULL;
    AUTO_FREE struct ticket *ticket = malloc(sizeof(*ticket));
    TRY_ALLOC(ticket && VECTOR_RESERVE(&jit->tickets, 1) && map_put(&jit->open_tickets, address, ticket));
    *ticket = (struct ticket){++weave->last_ticket, address, {time_ns, time_ns}, jit->sources->map.grown_ns};
    jit->issued_count++;
    *ret = jit->tickets.items[jit->tickets.count++] = TAKE(ticket);
    return NULL;
}

static struct error *name_frame(struct jit *jit, const struct runtime_sample *sample, size_t index, struct weave *weave)
{
    uint64_t address = frame_address(sample->frames[index].frame), time_ns = sample->event->time_ns;
    TRY(catch_up(jit, time_ns));
    struct named_call call;
    enum code_verdict verdict = find(jit, address, (struct time_span){time_ns, time_ns}, &call);
    struct ticket *ticket = NULL;
    if (jit->may_revise && jit_sources_may_change(jit->sources, verdict, time_ns))
        TRY(take_ticket(jit, address, time_ns, weave, &ticket));
    if (ticket)
        return weave_add_for_now(weave, index, &call, ticket->number);
    jit->frame_count++;
    if (verdict != CODE_UNNAMED)
        return weave_add(weave, index, WEAVE_INSTEAD, &call, 1);
    jit->unnamed_count++;
    return NULL;
}

struct error *jit_weave(struct runtime *runtime, const struct runtime_sample *sample, struct weave *weave)
{
    for (size_t i = 0; i < sample->frame_count; i++)
        TRY(sample->frames[i].is_generated ? name_frame((struct jit *)runtime, sample, i, weave) : NULL);
    return NULL;
}

struct error *jit_settle(struct runtime *runtime, bool is_last, struct weave *weave)
{
    struct jit *jit = (struct jit *)runtime;
    TRY(jit->tickets.count ? catch_up(jit, UINT64_MAX) : NULL);
    for (size_t i = jit->tickets.count; i-- > 0;) {
        struct ticket *ticket = jit->tickets.items[i];
        struct named_call call;
        enum code_verdict verdict = find(jit, ticket->address, ticket->when, &call);
        if (!is_last && jit_sources_may_change(jit->sources, verdict, ticket->when.last_ns))
            continue;
        TRY(weave_settle(weave, ticket->number, &call));
        jit->frame_count++;
        jit->unnamed_count += verdict == CODE_UNNAMED;
        if (map_get(&jit->open_tickets, ticket->address) == ticket)
            map_remove(&jit->open_tickets, ticket->address);
        jit->tickets.items[i] = jit->tickets.items[--jit->tickets.count];
        free(ticket);
    }
    if (jit->frame_count)
        advise(jit);
    return NULL;
}

static void detach(struct runtime *runtime)
{
    jit_deinit((struct jit *)runtime);
    free(runtime);
}

static struct error *attach(const struct runtime_site *site, struct runtime **ret)
{
    struct jit *jit = calloc(1, sizeof(*jit));
    TRY_ALLOC(jit);
    struct error *error = jit_init(jit, site, (struct jit_dialect){0});
    if (error) {
        detach(&jit->runtime);
        return error;
    }
    snprintf(jit->runtime.title, sizeof(jit->runtime.title), "a JIT compiler");
    jit->without_names = "generated code has no names; have the program write /tmp/perf-PID.map or a jitdump";
    *ret = &jit->runtime;
    return NULL;
}

const struct runtime_kind jit_runtime = {
    .binary_name = "[jit]",
    .suspects = jit_sources_is_dump,
    .attach = attach,
    .detach = detach,
    .notice = jit_notice,
    .weave = jit_weave,
    .settle = jit_settle,
};
