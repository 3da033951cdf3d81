#include "record/builder.h"

#include "profile/heap.h"
#include "profile/trace.h"
#include "record/builder_state.h"
#include "record/hit_context.h"
#include "record/tallies.h"

struct error *builder_create(const struct builder_settings *settings, struct builder **ret)
{
    CLEANUP(builder_destroy_pointer) struct builder *builder = calloc(1, sizeof(*builder));
    TRY_ALLOC(builder);
    builder->settings = *settings;
    builder->sources = (struct source_pool){.warnings = settings->warnings,
                                            .budget_bytes = settings->dwarf_budget_bytes,
                                            .without_revisions = settings->without_revisions};
    builder->kernel_names.sampler = settings->sampler;
    builder->waits.sampler = settings->sampler;
    builder->waits.schedule = settings->schedule;
    builder->waits.holders_period_ns = settings->blames_holders ? settings->period_ns : 0;
    TRY_ALLOC(builder->scales = calloc(settings->hits.events.count + 1, sizeof(*builder->scales)));
    builder->profile = settings->profile;
    builder->profile_number = settings->profile != NULL;
    TRY(settings->profile ? NULL : builder_restart(builder));
    *ret = TAKE(builder);
    return NULL;
}

static void forget_profile(struct builder *builder)
{
    if (!builder->settings.profile)
        profile_destroy_pointer(&builder->profile);
    builder->profile = NULL;
    map_deinit(&builder->kernel_locations);
    for (size_t i = 0; i < TRAIL_COUNT; i++)
        vector_deinit(&builder->trails[i].steps);
}

void builder_destroy(struct builder *builder)
{
    forget_profile(builder);
    source_pool_deinit(&builder->sources);
    wait_builder_deinit(&builder->waits);
    kernel_names_deinit(&builder->kernel_names);
    vector_deinit(&builder->joined);
    free(builder->scales);
    free(builder);
}

static struct error *intern_metric(struct profile *profile, const char *name, enum metric_unit unit, uint32_t *ret)
{
    struct profile_metric metric = {.unit = unit};
    TRY(profile_intern_string(profile, text_of(name), &metric.name));
    return profile_intern_metric(profile, metric, ret);
}

static struct error *add_hit_metric(struct profile *profile, const struct listed_event *event)
{
    uint32_t row;
    TRY(intern_metric(profile, event->parsed.name, listed_event_is_clock(event) ? UNIT_NANOSECONDS : UNIT_COUNT, &row));
    profile->metrics.items[row].flags |= listed_event_precision(event) >= 2 ? METRIC_IS_PRECISE : 0;
    return NULL;
}

static void mark_scaled_metrics(struct builder *builder)
{
    for (size_t i = 0; i < builder->settings.hits.events.count; i++) {
        if (builder->scales[i].is_scaled)
            builder->profile->metrics.items[builder->first_hit_metric + i].flags |= METRIC_IS_SCALED;
    }
}

struct error *builder_restart(struct builder *builder)
{
    forget_profile(builder);
    builder->profile_number++;
    clue_cache_deinit(&builder->waits.clues);
    TRY(profile_create(&builder->profile));
    if (builder->settings.waits)
        TRY(wait_builder_restart(&builder->waits, builder->profile));
    TRY(builder->settings.blocks ? heap_add_metrics(builder->profile) : NULL);
    if (builder->settings.period_ns)
        TRY(intern_metric(builder->profile, METRIC_CPU, UNIT_NANOSECONDS, &builder->cpu_metric));
    builder->first_hit_metric = (uint32_t)builder->profile->metrics.count;
    VECTOR_EACH(event, &builder->settings.hits.events)
        TRY(add_hit_metric(builder->profile, event));
    mark_scaled_metrics(builder);
    return NULL;
}

static void count_sample(struct sample_counts *counts, const struct batch_sample *sample)
{
    counts->all++;
    counts->truncated += sample->root == LOCATION_TRUNCATED;
    counts->without_user_stack += sample->root == LOCATION_EXEC || sample->root == LOCATION_EXIT;
}

static struct error *add_tick(struct builder *builder, struct batch_sample sample, const struct batch_frame *frames)
{
    struct profile_sample tick;
    TRY(builder_place(builder, &sample, frames, &tick));
    TRY(sample.gil.is_held ? wait_builder_add_holder(&builder->waits, sample.pid, sample.gil.address, &tick) : NULL);
    tick.weight = (double)builder->settings.period_ns;
    tick.metric = (uint16_t)builder->cpu_metric;
    tick.flags |= builder->settings.waits ? SAMPLE_IN_WALL : 0;
    count_sample(&builder->counts, &sample);
    return profile_add_sample(builder->profile, tick);
}

static struct error *read_hit_context(struct builder *builder, const struct batch_sample *sample,
                                      const struct batch_frame *frames, struct hit_context *ret)
{
    *ret = (struct hit_context){.shown_count = sample->frame_count};
    while (ret->shown_count && !frames[ret->shown_count - 1].binary)
        ret->shown_count--;
    for (uint32_t i = ret->shown_count; i < sample->frame_count; i++) {
        uint32_t location;
        enum name_clue clue;
        TRY(builder_locate_in_kernel(builder, frames[i].address, &location));
        TRY(clue_cache_name(&builder->waits.clues, builder->profile, location, &clue));
        hit_context_enter(ret, i, builder_name_of(builder->profile, location), clue);
    }
    return NULL;
}

/* The first of a batch's branches and accesses that no hit has taken. */
struct hit_details {
    const struct batch_branch *branches;
    const struct profile_access *access;
};

static struct hit_details take_details(struct hit_details *next, const struct batch_sample *sample)
{
    static const struct profile_access no_access;
    struct hit_details own = {next->branches, sample->has_access ? next->access++ : &no_access};
    if (sample->branch_count)
        next->branches += sample->branch_count;
    return own;
}

/* Leaves out the tracing's own frames, and takes from its thread a hit that was an interrupt's doing. */
static void apply_hit_context(const struct hit_context *context, struct batch_sample *sample,
                              const struct batch_frame **frames)
{
    sample->frame_count = context->shown_count;
    if (!hit_context_is_interrupt(context))
        return;
    *frames += context->borrowed_at;
    *sample = (struct batch_sample){.time_ns = sample->time_ns,
                                    .process_name = INTERRUPT_THREAD_NAME,
                                    .thread_name = INTERRUPT_THREAD_NAME,
                                    .frame_count = context->shown_count - context->borrowed_at,
                                    .flags = sample->flags & SAMPLE_KERNEL_WALKED};
}

static struct error *add_hit(struct builder *builder, const struct batch_sample *taken,
                             const struct batch_frame *frames, struct hit_details details)
{
    struct batch_sample sample = *taken;
    if (listed_event_is_tracepoint(&builder->settings.hits.events.items[taken->hit_event])) {
        struct hit_context context;
        TRY(read_hit_context(builder, &sample, frames, &context));
        if (context.in_dwell)
            return NULL;
        apply_hit_context(&context, &sample, &frames);
    }
    struct profile_sample hit;
    TRY(builder_place(builder, &sample, frames, &hit));
    TRY(builder_place_branches(builder, details.branches, taken->branch_count, &hit.branch_run));
    TRY(profile_add_access(builder->profile, *details.access, &hit.access));
    hit.weight = hit_scale_weigh(&builder->scales[taken->hit_event], taken->hit_period);
    hit.metric = (uint16_t)(builder->first_hit_metric + taken->hit_event);
    count_sample(&builder->counts, &sample);
    return profile_add_sample(builder->profile, hit);
}

/* Cuts the frames of the tracing itself off the end, and tells whose work the kernel was doing. */
static struct error *read_kernel_frames(struct builder *builder, struct batch_sample *sample,
                                        const struct batch_frame *frames, struct kernel_context *ret)
{
    *ret = (struct kernel_context){0};
    uint32_t count = sample->frame_count;
    while (sample->frame_count && !frames[sample->frame_count - 1].binary)
        sample->frame_count--;
    for (uint32_t i = sample->frame_count; i < count; i++) {
        uint32_t location;
        enum name_clue clue;
        TRY(builder_locate_in_kernel(builder, frames[i].address, &location));
        TRY(clue_cache_name(&builder->waits.clues, builder->profile, location, &clue));
        kernel_context_enter(ret, clue);
        if (clue != CLUE_TRACING)
            sample->frame_count = i + 1;
    }
    return NULL;
}

static struct error *add_waker(struct builder *builder, struct batch_sample sample, const struct batch_frame *frames)
{
    struct kernel_context context;
    TRY(read_kernel_frames(builder, &sample, frames, &context));
    bool is_bystander = context.in_interrupt || context.in_others_softirq;
    struct placed_sample placed;
    if (!is_bystander)
        TRY(builder_place_whole(builder, &sample, frames, &placed));
    wait_builder_set_waker(&builder->waits, is_bystander ? NULL : &placed.sample);
    return NULL;
}

static struct error *add_wait(struct builder *builder, struct batch_sample sample, const struct batch_frame *frames,
                              struct batch_wait wait, const struct buffer *names)
{
    struct kernel_context context;
    TRY(read_kernel_frames(builder, &sample, frames, &context));
    struct placed_sample placed;
    TRY(builder_place_whole(builder, &sample, frames, &placed));
    if (wait.futex_binary)
        TRY(builder_introduce(builder, wait.futex_binary));
    if (wait.futex_binary && !builder_can_name(builder, wait.futex_binary))
        wait.futex_binary = NULL;
    builder->counts.waits += !wait.extends && (wait.weight_ns || wait.unfinished);
    bool has_file = wait.file_kind != FILE_IS_UNKNOWN && wait.file_name < names->length;
    return wait_builder_add_wait(&builder->waits, &placed, &wait, has_file ? names->bytes + wait.file_name : "");
}

static struct error *add_life(struct builder *builder, const struct batch_sample *sample,
                              const struct batch_frame *frames, const struct batch_life *life)
{
    struct placed_sample placed;
    TRY(builder_place_whole(builder, sample, frames, &placed));
    placed.sample.time_ns = life->until_ns - MIN(life->until_ns, builder->settings.start_ns);
    return wait_builder_add_life(&builder->waits, &placed, life);
}

static struct error *place_site(struct builder *builder, struct batch_sample sample, const struct batch_frame *frames,
                                struct profile_sample *ret)
{
    return builder_place(builder, &sample, frames, ret);
}

static struct error *add_heap(struct profile *profile, const struct batch *batch, const struct profile_sample *sites)
{
    VECTOR_EACH(block, &batch->blocks) {
        struct profile_block placed = *block;
        placed.stack = sites[block->stack].stack;
        placed.thread = sites[block->stack].thread;
        TRY_ALLOC(VECTOR_PUSH(&profile->blocks, placed));
    }
    VECTOR_EACH(fate, &batch->fates)
        TRY_ALLOC(VECTOR_PUSH(&profile->fates, *fate));
    VECTOR_EACH(footprint, &batch->footprints)
        TRY_ALLOC(VECTOR_PUSH(&profile->footprints, *footprint));
    return NULL;
}

struct error *builder_add(struct builder *builder, const struct batch *batch)
{
    static const struct batch_frame no_frame;
    builder->batch_number++;
    for (size_t i = 0; i < batch->hit_times.count; i++)
        hit_scale_update(&builder->scales[i], batch->hit_times.items[i]);
    mark_scaled_metrics(builder);
    AUTO_FREE struct profile_sample *sites = calloc(batch->site_count + 1, sizeof(*sites));
    TRY_ALLOC(sites);
    size_t first_frame = 0, waits = 0, lives = 0, site_count = 0;
    struct hit_details details = {batch->branches.list.items, batch->accesses.items};
    VECTOR_EACH(sample, &batch->samples) {
        const struct batch_frame *frames = sample->frame_count ? &batch->frames.items[first_frame] : &no_frame;
        first_frame += sample->frame_count;
        if (sample->role == ROLE_TICK)
            TRY(add_tick(builder, *sample, frames));
        else if (sample->role == ROLE_HIT)
            TRY(add_hit(builder, sample, frames, take_details(&details, sample)));
        else if (sample->role == ROLE_WAKER)
            TRY(add_waker(builder, *sample, frames));
        else if (sample->role == ROLE_WAIT)
            TRY(add_wait(builder, *sample, frames, batch->waits.items[waits++], &batch->names));
        else if (sample->role == ROLE_SITE)
            TRY(place_site(builder, *sample, frames, &sites[site_count++]));
        else
            TRY(add_life(builder, sample, frames, &batch->lives.items[lives++]));
    }
    VECTOR_EACH(frame, &batch->settled)
        TRY(builder_settle(builder, *frame));
    TRY(tallies_add(builder->profile, batch));
    TRY(add_heap(builder->profile, batch, sites));
    return source_pool_tidy(&builder->sources, &batch->retired, builder->profile);
}

struct error *builder_finish_next(struct builder *builder, bool *done_ret)
{
    return source_pool_finish_next(&builder->sources, builder->profile, done_ret);
}

struct error *builder_catch_up(struct builder *builder)
{
    return source_pool_catch_up(&builder->sources, builder->profile);
}

struct profile *builder_profile(struct builder *builder)
{
    return builder->profile;
}

bool builder_is_full(const struct builder *builder)
{
    /* Roughly what a row costs, with its share of the indexes and of the strings. */
    const struct profile *profile = builder->profile;
    return profile->stacks.count * 24 + profile->locations.count * 72 + profile->strings.count * 96 +
               profile->symbols.count * 20 + profile->threads.count * 32 + profile->binaries.count * 32 +
               profile->subjects.count * 40 + (profile->trace ? profile->trace->tasks.count * 24 : 0) >
           builder->settings.table_bytes;
}

struct sample_counts builder_counts(const struct builder *builder)
{
    return builder->counts;
}
