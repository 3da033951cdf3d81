#include "record/trace_builder.h"

#include "collect/kernel_names.h"

enum {
    MAX_NAMED_ADDRESSES = 1 << 18,
    FLAGS_IN_INTERRUPT = 0x18,
};

/* What all records begin with. */
struct record_head {
    uint16_t id;
    uint8_t flags, preempt_count;
    uint32_t tid;
};

/* What to do with the events of one tracepoint. */
struct kind {
    struct trace_type type;
    uint16_t row; /* among the types of the trace */
    bool is_wanted, tells_of_tasks, is_kept_for_dwell;
};

struct trace_builder {
    struct trace_builder_settings settings;
    VECTOR(struct kind) kinds;
    VECTOR(struct kind *) by_id;
    VECTOR(uint64_t) last_ns; /* of each CPU's last event */
    struct map named_addresses;
    struct kernel_names kernel_names;
    struct trace_counts counts;
};

/* These tell the state of a CPU or of other threads, whoever happens to be running. */
static bool is_about_others(const char *system)
{
    return strcmp(system, "sched") == 0 || strcmp(system, "power") == 0 || strcmp(system, "workqueue") == 0;
}

/* There is room for it. */
static struct error *add_kind(struct trace_builder *builder, const struct chosen_point *chosen)
{
    struct kind *kind = &builder->kinds.items[builder->kinds.count++];
    *kind = (struct kind){
        .is_wanted = chosen->is_wanted,
        .tells_of_tasks = trace_tasks_learn_from(&chosen->point),
        .is_kept_for_dwell = is_about_others(chosen->point.system),
    };
    TRY(trace_type_init(&kind->type, text_of(chosen->point.system), buffer_text(&chosen->format)));
    while (builder->by_id.count <= kind->type.id)
        TRY_ALLOC(VECTOR_PUSH(&builder->by_id, NULL));
    builder->by_id.items[kind->type.id] = kind;
    return NULL;
}

struct error *trace_builder_create(const struct trace_builder_settings *settings, struct trace_builder **ret)
{
    CLEANUP(trace_builder_destroy_pointer) struct trace_builder *builder = calloc(1, sizeof(*builder));
    TRY_ALLOC(builder && VECTOR_RESERVE(&builder->kinds, settings->choice->points.count));
    builder->settings = *settings;
    VECTOR_EACH(chosen, &settings->choice->points)
        TRY(error_wrap(add_kind(builder, chosen), "%s:%s", chosen->point.system, chosen->point.name));
    *ret = TAKE(builder);
    return NULL;
}

void trace_builder_destroy(struct trace_builder *builder)
{
    VECTOR_EACH(kind, &builder->kinds)
        trace_type_deinit(&kind->type);
    vector_deinit(&builder->kinds);
    vector_deinit(&builder->by_id);
    vector_deinit(&builder->last_ns);
    map_deinit(&builder->named_addresses);
    kernel_names_deinit(&builder->kernel_names);
    free(builder);
}

struct error *trace_builder_begin(struct trace_builder *builder, struct profile *profile, uint64_t origin_ns)
{
    if (profile->trace)
        return NULL;
    TRY(trace_begin(profile));
    struct trace *trace = profile->trace;
    trace->origin_ns = origin_ns;
    trace->cpu_count = builder->settings.cpu_count;
    trace->is_partial = builder->settings.is_partial;
    VECTOR_EACH(kind, &builder->kinds) {
        if (kind->is_wanted)
            TRY(trace_add_type(trace, text_of(kind->type.system), text_of(kind->type.description), &kind->row));
    }
    return profile_intern_string(profile, text_of("mono"), &trace->clock);
}

/* An address without a name gets an empty one, lest it be taken for part of the function before it. */
static struct error *name_address(struct trace_builder *builder, struct profile *profile, uint64_t address)
{
    struct map *named = &builder->named_addresses;
    if (address < LOWEST_KERNEL_CODE || named->count >= MAX_NAMED_ADDRESSES || map_get(named, address))
        return NULL;
    TRY_ALLOC(map_put(named, address, builder));
    struct kernel_symbol found;
    struct trace_symbol symbol = {.address = address};
    if (kernel_names_find(&builder->kernel_names, address, &found)) {
        symbol.address = MIN(found.start_address, address);
        TRY(profile_intern_string(profile, text_of(found.name), &symbol.name));
    }
    TRY_ALLOC(VECTOR_PUSH(&profile->trace->symbols, symbol));
    return NULL;
}

/* Which fields a description prints as functions is not worked out: one that is not code has no name to find. */
static struct error *name_addresses(struct trace_builder *builder, struct profile *profile,
                                    const struct trace_type *type, struct text record)
{
    VECTOR_EACH(field, &type->fields) {
        if (trace_field_is_address(field, record))
            TRY(name_address(builder, profile, trace_field_number(field, record)));
    }
    return NULL;
}

/* NULL if it is of no tracepoint that was enabled. */
static const struct kind *find_kind(const struct trace_builder *builder, struct text record, struct record_head *ret)
{
    if (record.length < sizeof(*ret))
        return NULL;
    memcpy(ret, record.bytes, sizeof(*ret));
    return ret->id < builder->by_id.count ? builder->by_id.items[ret->id] : NULL;
}

struct error *trace_builder_survey(struct trace_builder *builder, struct tracefs_pages pages)
{
    for (struct tracefs_page page; tracefs_pages_next(&pages, &page);) {
        for (struct text record; ring_page_next(&page.ring, &record);) {
            struct record_head head;
            const struct kind *kind = find_kind(builder, record, &head);
            if (kind && kind->tells_of_tasks)
                TRY(trace_tasks_hear(builder->settings.tasks, &kind->type, head.tid, page.ring.time, record));
        }
    }
    return NULL;
}

/*
 * What dwell itself does is left out here, so that writing events never makes more to write. The kernel could do that
 * by pid, but would then drop each interrupt that arrives while dwell is running, with the fences that it signals.
 */
static struct error *add_record(struct trace_builder *builder, struct profile *profile, const struct tracefs_page *page,
                                struct text record)
{
    struct trace *trace = profile->trace;
    struct record_head head;
    const struct kind *kind = find_kind(builder, record, &head);
    if (!kind) {
        trace->unknown_events++;
        return NULL;
    }
    uint32_t pid;
    TRY(trace_tasks_find_process(builder->settings.tasks, head.tid, &pid));
    bool is_own =
        pid == builder->settings.tasks->own_pid && !kind->is_kept_for_dwell && !(head.flags & FLAGS_IN_INTERRUPT);
    if (!kind->is_wanted || is_own || page->ring.time < trace->origin_ns)
        return NULL;
    TRY(kind->type.points_to_code ? name_addresses(builder, profile, &kind->type, record) : NULL);
    builder->counts.events++;
    return trace_add_event(trace, kind->row, page->cpu, page->ring.time - trace->origin_ns, record);
}

/* From a CPU's last event to the start of this page. */
static struct error *add_gap(struct trace_builder *builder, struct trace *trace, const struct tracefs_page *page)
{
    uint64_t from_ns = MAX(builder->last_ns.items[page->cpu], trace->origin_ns);
    struct time_range range = {from_ns - trace->origin_ns, MAX(page->ring.time, from_ns) - trace->origin_ns};
    TRY_ALLOC(VECTOR_PUSH(&trace->gaps, (struct trace_gap){range, page->ring.lost_events, page->cpu}));
    builder->settings.tasks->losses++;
    builder->counts.gaps++;
    builder->counts.lost_events += page->ring.lost_events;
    return NULL;
}

struct error *trace_builder_add(struct trace_builder *builder, struct profile *profile, struct tracefs_page *page)
{
    while (builder->last_ns.count <= page->cpu)
        TRY_ALLOC(VECTOR_PUSH(&builder->last_ns, 0));
    TRY(page->ring.follows_loss ? add_gap(builder, profile->trace, page) : NULL);
    for (struct text record; ring_page_next(&page->ring, &record);)
        TRY(add_record(builder, profile, page, record));
    builder->last_ns.items[page->cpu] = page->ring.time;
    return page->ring.is_damaged
               ? error_new("the kernel's buffer of CPU %u has a layout that dwell does not know", page->cpu)
               : NULL;
}

struct trace_counts trace_builder_counts(const struct trace_builder *builder)
{
    return builder->counts;
}
