#include "record/builder.h"

#include <stdio.h>

#include "profile/heap.h"
#include "profile/trace.h"
#include "record/hit_context.h"
#include "record/source_pool.h"
#include "record/tallies.h"
#include "record/wait_builder.h"

enum {
    TRAIL_COUNT = 64
};

struct trail_step {
    uint32_t binary_id; /* 0 in the kernel */
    uint32_t stack;
    uint64_t address;
};

/* The last stack of some thread. Its next one mostly begins the same way, and that part needs no look-ups. */
struct trail {
    uint32_t root;
    VECTOR(struct trail_step) steps;
};

struct builder {
    struct builder_settings settings;
    struct profile *profile;
    uint32_t profile_number, cpu_metric, first_hit_metric;
    uint64_t batch_number;
    struct kernel_names kernel_names;
    struct map kernel_locations; /* row + 1 by address, since finding an address's module costs as much as its name */
    struct source_pool sources;
    struct trail trails[TRAIL_COUNT];
    struct wait_builder waits;
    struct sample_counts counts;
};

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
    free(builder);
}

static struct error *intern_metric(struct profile *profile, const char *name, enum metric_unit unit, uint32_t *ret)
{
    struct profile_metric metric = {.unit = unit};
    TRY(profile_intern_string(profile, text_of(name), &metric.name));
    return profile_intern_metric(profile, metric, ret);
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
        TRY(intern_metric(builder->profile, event->name, UNIT_COUNT, &(uint32_t){0}));
    return NULL;
}

static struct error *intern_binary(struct profile *profile, const char *path, const char *build_id,
                                   struct profile_binary row, uint32_t *ret)
{
    TRY(profile_intern_string(profile, text_of(path), &row.path));
    TRY(profile_intern_string(profile, text_of(build_id), &row.build_id));
    return profile_intern_binary(profile, row, ret);
}

static struct error *locate_in_kernel(struct builder *builder, uint64_t address, uint32_t *ret)
{
    uintptr_t known = (uintptr_t)map_get(&builder->kernel_locations, address);
    *ret = (uint32_t)known - 1;
    if (known)
        return NULL;

    struct kernel_symbol found;
    const struct builder_settings *settings = &builder->settings;
    bool named = settings->name_kernel ? settings->name_kernel(settings->context, address, &found)
                                       : kernel_names_find(&builder->kernel_names, address, &found);
    char path[80];
    snprintf(path, sizeof(path), "[%s]", named && *found.module ? found.module : "kernel");
    uint32_t binary;
    TRY(intern_binary(builder->profile, path, "", (struct profile_binary){.flags = BINARY_KERNEL}, &binary));
    TRY(profile_intern_location(builder->profile, LOCATION_CODE, binary, address, ret));
    TRY_ALLOC(map_put(&builder->kernel_locations, address, (void *)((uintptr_t)*ret + 1)));
    if (!named)
        return NULL;
    struct profile_symbol symbol = {0};
    TRY(profile_intern_string(builder->profile, text_of(found.name), &symbol.name));
    return profile_name_location(builder->profile, *ret, MIN(found.start_address, address), &symbol, 1);
}

/* Makes sure that the binary has a row in this profile, and a namer if it can have one. */
static struct error *introduce(struct builder *builder, struct binary *binary)
{
    if (binary->profile_number == builder->profile_number)
        return NULL;
    if (binary->file && !binary->namer)
        TRY(namer_create(binary->file, debug_lookup_finish(&binary->debug, binary->file), binary->module,
                         &binary->namer));
    uint32_t flags = !binary->file ? BINARY_UNREADABLE : namer_stripped(binary->namer) ? BINARY_STRIPPED : 0;
    const char *stated_id = binary->stated_build_id ? binary->stated_build_id : "";
    const char *build_id = binary->file ? elf_file_build_id(binary->file) : stated_id;
    struct profile_binary row = {.flags = flags, .fingerprint = *build_id ? 0 : binary->fingerprint};
    if (binary->file)
        TRY(source_pool_introduce(&builder->sources, binary, builder->profile, &row));
    else if (binary->debug.problem)
        TRY(profile_intern_string(builder->profile, text_of(binary->debug.problem), &row.problem));
    TRY(intern_binary(builder->profile, binary->path, build_id, row, &binary->profile_row));
    binary->profile_number = builder->profile_number;
    return NULL;
}

/* A file that has been written over since it ran would give another program's names. */
static bool can_name(const struct builder *builder, struct binary *binary)
{
    if (binary->namer && !binary->changed && binary->checked_batch != builder->batch_number) {
        const struct elf_file *debug_file = debug_lookup_file(&binary->debug);
        binary->changed = elf_file_changed(binary->file) || (debug_file && elf_file_changed(debug_file));
        binary->checked_batch = builder->batch_number;
    }
    return binary->namer && !binary->changed;
}

static struct error *locate(struct builder *builder, struct batch_frame frame, uint32_t *ret)
{
    if (!frame.binary)
        return locate_in_kernel(builder, frame.address, ret);
    TRY(introduce(builder, frame.binary));
    size_t known = builder->profile->locations.count;
    TRY(profile_intern_location(builder->profile, LOCATION_CODE, frame.binary->profile_row, frame.address, ret));
    if (*ret != known || !can_name(builder, frame.binary))
        return NULL;
    TRY(namer_name(frame.binary->namer, builder->profile, *ret));
    return source_pool_name(&builder->sources, frame.binary, builder->profile, *ret);
}

static const char *name_of(const struct profile *profile, uint32_t row)
{
    const struct profile_location *location = &profile->locations.items[row];
    return location->symbol_count ? profile_string(profile, profile->symbols.items[location->first_symbol].name) : "";
}

/* A perf sample does not say that its thread was in exec or exit, but its kernel frames do. */
static struct error *recognise_exec_or_exit(struct builder *builder, struct batch_sample *sample,
                                            const struct batch_frame **frames)
{
    size_t user_count = 0;
    while (user_count < sample->frame_count && (*frames)[user_count].binary)
        user_count++;
    for (size_t i = user_count; i < sample->frame_count; i++) {
        uint32_t row;
        TRY(locate_in_kernel(builder, (*frames)[i].address, &row));
        const char *name = name_of(builder->profile, row);
        bool exits = strcmp(name, "do_exit") == 0;
        if (exits || string_starts_with(name, "bprm_execve")) {
            sample->root = exits ? LOCATION_EXIT : LOCATION_EXEC;
            sample->frame_count -= (uint32_t)user_count;
            *frames += user_count;
            break;
        }
    }
    return NULL;
}

static struct error *intern_root(struct builder *builder, const struct batch_sample *sample,
                                 const struct batch_frame *frames, uint32_t *ret)
{
    *ret = 0;
    if (sample->root == LOCATION_CODE)
        return NULL;
    bool truncated = sample->root == LOCATION_TRUNCATED;
    struct binary *last = truncated && sample->frame_count ? frames[0].binary : NULL;
    if (last)
        TRY(introduce(builder, last));
    struct profile_stack root = {0};
    TRY(profile_intern_location(builder->profile, sample->root, last ? last->profile_row : 0,
                                truncated ? sample->truncation : 0, &root.location));
    return profile_intern_stack(builder->profile, root, ret);
}

static struct error *intern_stack(struct builder *builder, const struct batch_sample *sample,
                                  const struct batch_frame *frames, uint32_t *ret)
{
    TRY(intern_root(builder, sample, frames, ret));
    struct trail *trail = &builder->trails[sample->tid % TRAIL_COUNT];
    if (trail->root != *ret)
        trail->steps.count = 0;
    trail->root = *ret;

    for (size_t i = 0; i < sample->frame_count; i++) {
        struct trail_step step = {.binary_id = frames[i].binary ? frames[i].binary->id : 0,
                                  .address = frames[i].address};
        const struct trail_step *before = i < trail->steps.count ? &trail->steps.items[i] : NULL;
        if (!before || before->binary_id != step.binary_id || before->address != step.address) {
            struct profile_stack stack = {.caller = *ret};
            TRY(locate(builder, frames[i], &stack.location));
            TRY(profile_intern_stack(builder->profile, stack, &step.stack));
            trail->steps.count = i;
            TRY_ALLOC(VECTOR_PUSH(&trail->steps, step));
        }
        *ret = trail->steps.items[i].stack;
    }
    return NULL;
}

/* Gives a sample its time, thread and stack. */
static struct error *place(struct builder *builder, const struct batch_sample *sample, const struct batch_frame *frames,
                           struct placed_sample *ret)
{
    *ret = (struct placed_sample){
        .source = sample,
        .frames = frames,
        .sample = {.time_ns = sample->time_ns - MIN(sample->time_ns, builder->settings.start_ns),
                   .flags = sample->flags},
    };
    struct profile_thread thread = {.pid = sample->pid, .tid = sample->tid};
    TRY(profile_intern_string(builder->profile, text_of(sample->process_name), &thread.process_name));
    TRY(profile_intern_string(builder->profile, text_of(sample->thread_name), &thread.thread_name));
    TRY(profile_intern_thread(builder->profile, thread, &ret->sample.thread));
    return intern_stack(builder, sample, frames, &ret->sample.stack);
}

struct error *builder_place(struct builder *builder, struct batch_sample *sample, const struct batch_frame *frames,
                            struct profile_sample *ret)
{
    bool lacks_user_stack = sample->root == LOCATION_CODE && sample->frame_count && !frames[0].binary;
    if (!builder->settings.sampler && (sample->root == LOCATION_TRUNCATED || lacks_user_stack))
        TRY(recognise_exec_or_exit(builder, sample, &frames));
    struct placed_sample placed;
    TRY(place(builder, sample, frames, &placed));
    *ret = placed.sample;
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
        TRY(locate_in_kernel(builder, frames[i].address, &location));
        TRY(clue_cache_name(&builder->waits.clues, builder->profile, location, &clue));
        hit_context_enter(ret, i, name_of(builder->profile, location), clue);
    }
    return NULL;
}

static struct error *add_hit(struct builder *builder, struct batch_sample sample, const struct batch_frame *frames)
{
    struct hit_context context;
    TRY(read_hit_context(builder, &sample, frames, &context));
    if (context.in_dwell)
        return NULL;
    uint16_t event = sample.hit_event;
    sample.frame_count = context.shown_count;
    if (hit_context_is_interrupt(&context)) {
        frames += context.borrowed_at;
        sample = (struct batch_sample){.time_ns = sample.time_ns,
                                       .process_name = INTERRUPT_THREAD_NAME,
                                       .thread_name = INTERRUPT_THREAD_NAME,
                                       .frame_count = context.shown_count - context.borrowed_at,
                                       .flags = sample.flags & SAMPLE_KERNEL_WALKED};
    }
    struct profile_sample hit;
    TRY(builder_place(builder, &sample, frames, &hit));
    hit.weight = builder->settings.hits.events.items[event].period;
    hit.metric = (uint16_t)(builder->first_hit_metric + event);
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
        TRY(locate_in_kernel(builder, frames[i].address, &location));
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
        TRY(place(builder, &sample, frames, &placed));
    wait_builder_set_waker(&builder->waits, is_bystander ? NULL : &placed.sample);
    return NULL;
}

static struct error *add_wait(struct builder *builder, struct batch_sample sample, const struct batch_frame *frames,
                              struct batch_wait wait, const struct buffer *names)
{
    struct kernel_context context;
    TRY(read_kernel_frames(builder, &sample, frames, &context));
    struct placed_sample placed;
    TRY(place(builder, &sample, frames, &placed));
    if (wait.futex_binary)
        TRY(introduce(builder, wait.futex_binary));
    if (wait.futex_binary && !can_name(builder, wait.futex_binary))
        wait.futex_binary = NULL;
    builder->counts.waits += !wait.extends && (wait.weight_ns || wait.unfinished);
    bool has_file = wait.file_kind != FILE_IS_UNKNOWN && wait.file_name < names->length;
    return wait_builder_add_wait(&builder->waits, &placed, &wait, has_file ? names->bytes + wait.file_name : "");
}

static struct error *add_life(struct builder *builder, const struct batch_sample *sample,
                              const struct batch_frame *frames, const struct batch_life *life)
{
    struct placed_sample placed;
    TRY(place(builder, sample, frames, &placed));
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
    AUTO_FREE struct profile_sample *sites = calloc(batch->site_count + 1, sizeof(*sites));
    TRY_ALLOC(sites);
    size_t first_frame = 0, waits = 0, lives = 0, site_count = 0;
    VECTOR_EACH(sample, &batch->samples) {
        const struct batch_frame *frames = sample->frame_count ? &batch->frames.items[first_frame] : &no_frame;
        first_frame += sample->frame_count;
        if (sample->role == ROLE_TICK)
            TRY(add_tick(builder, *sample, frames));
        else if (sample->role == ROLE_HIT)
            TRY(add_hit(builder, *sample, frames));
        else if (sample->role == ROLE_WAKER)
            TRY(add_waker(builder, *sample, frames));
        else if (sample->role == ROLE_WAIT)
            TRY(add_wait(builder, *sample, frames, batch->waits.items[waits++], &batch->names));
        else if (sample->role == ROLE_SITE)
            TRY(place_site(builder, *sample, frames, &sites[site_count++]));
        else
            TRY(add_life(builder, sample, frames, &batch->lives.items[lives++]));
    }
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
