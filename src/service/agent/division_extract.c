/*
 * Copies a series out of its period. A copier (profile/merge.h) would clear a map of the whole period for each of what
 * may be a thousand series; here they share one, whose entries say whose they are.
 */
#include "analysis/frames.h"
#include "service/agent/bare_name.h"
#include "service/agent/division.h"

struct extraction {
    struct division *division;
    uint32_t series_plus_one;
    struct profile *profile;
    VECTOR(uint32_t) path;
    VECTOR(uint32_t) samples_plus_one; /* for each stack of the profile */
};

static void extraction_deinit(struct extraction *extraction)
{
    profile_destroy_pointer(&extraction->profile);
    vector_deinit(&extraction->path);
    vector_deinit(&extraction->samples_plus_one);
}

/* Replaces a string's row in the period by its row in the profile. */
static struct error *copy_string(struct extraction *extraction, uint32_t *string)
{
    struct text text = extraction->division->period->strings.items[*string];
    return *string ? profile_intern_string(extraction->profile, text, string) : NULL;
}

static struct error *copy_name(struct extraction *extraction, uint32_t *string)
{
    if (!extraction->division->profiler->drops_templates)
        return copy_string(extraction, string);
    CLEANUP(buffer_deinit) struct buffer name = {0}, bare = {0};
    demangle(profile_string(extraction->division->period, *string), &name);
    append_bare_name(&bare, buffer_string(&name));
    TRY_ALLOC(!name.failed && !bare.failed);
    return profile_intern_string(extraction->profile, buffer_text(&bare), string);
}

static struct error *copy_location(struct extraction *extraction, uint32_t *row)
{
    const struct profile *period = extraction->division->period;
    struct copied_row *copied = &extraction->division->locations[*row];
    if (copied->series_plus_one != extraction->series_plus_one) {
        struct profile_location location = period->locations.items[*row];
        struct profile_binary binary = period->binaries.items[location.binary];
        TRY(copy_string(extraction, &binary.path));
        TRY(copy_string(extraction, &binary.build_id));
        TRY(copy_string(extraction, &binary.problem));
        TRY(profile_intern_binary(extraction->profile, binary, &location.binary));
        struct profile_symbol symbols[PROFILE_MAX_SYMBOLS_PER_LOCATION];
        for (size_t i = 0; i < location.symbol_count; i++) {
            symbols[i] = period->symbols.items[location.first_symbol + i];
            TRY((binary.flags & BINARY_INTERPRETED ? copy_string : copy_name)(extraction, &symbols[i].name));
            TRY(copy_string(extraction, &symbols[i].file));
        }
        TRY(profile_intern_named_location(extraction->profile, location, symbols, &copied->row));
        copied->series_plus_one = extraction->series_plus_one;
    }
    *row = copied->row;
    return NULL;
}

/* Moves `stack` down into a frame that has a name and no code. */
static struct error *descend_to_name(struct profile *profile, struct text name, uint32_t *stack)
{
    struct profile_symbol symbol = {0};
    struct profile_stack call = {.caller = *stack};
    TRY(profile_intern_string(profile, name, &symbol.name));
    TRY(profile_intern_named_location(profile, (struct profile_location){.symbol_count = 1}, &symbol, &call.location));
    return profile_intern_stack(profile, call, stack);
}

static bool is_switched_off(const struct division *division, uint32_t location)
{
    const struct profile *period = division->period;
    const struct profile_binary *binary = &period->binaries.items[period->locations.items[location].binary];
    if (!(binary->flags & BINARY_INTERPRETED) || period->locations.items[location].kind != LOCATION_CODE)
        return false;
    const char *path = profile_string(period, binary->path);
    const struct config_profiler *profiler = division->profiler;
    return (profiler->without_python && strcmp(path, "[python]") == 0) ||
           (profiler->without_java && strcmp(path, "[java]") == 0) ||
           (profiler->without_node && strcmp(path, "[node]") == 0);
}

/* Moves `stack`, which is or lies under `root`, down into a location of the period. */
static struct error *descend(struct extraction *extraction, uint32_t root, uint32_t location, uint32_t *stack)
{
    const struct profile *period = extraction->division->period;
    if (!extraction->division->profiler->kernel_frames &&
        profile_location_is_kernel(period, &period->locations.items[location]))
        return *stack == root ? descend_to_name(extraction->profile, text_of(HIDDEN_KERNEL), stack) : NULL;
    if (is_switched_off(extraction->division, location))
        return NULL;
    TRY(copy_location(extraction, &location));
    return profile_intern_stack(extraction->profile, (struct profile_stack){*stack, location}, stack);
}

static struct error *copy_stack(struct extraction *extraction, uint32_t root, uint32_t row, uint32_t *ret)
{
    const struct profile_stack *calls = extraction->division->period->stacks.items;
    struct copied_row *copied = extraction->division->stacks;
    copied[0] = (struct copied_row){extraction->series_plus_one, root, root};
    for (; copied[row].series_plus_one != extraction->series_plus_one || copied[row].root != root;
         row = calls[row].caller)
        TRY_ALLOC(VECTOR_PUSH(&extraction->path, row));
    *ret = copied[row].row;
    while (extraction->path.count) {
        row = extraction->path.items[--extraction->path.count];
        TRY(descend(extraction, root, calls[row].location, ret));
        copied[row] = (struct copied_row){extraction->series_plus_one, root, *ret};
    }
    return NULL;
}

static struct error *add_share(struct extraction *extraction, const struct share *share)
{
    const struct profile *period = extraction->division->period;
    const struct profile_sample *sample = &period->samples.items[share->sample];
    struct profile *profile = extraction->profile;
    uint32_t comm = period->threads.items[sample->thread].thread_name, root = 0, stack;
    if (comm && extraction->division->profiler->comm & COMM_AS_FRAME)
        TRY(descend_to_name(profile, period->strings.items[comm], &root));
    TRY(copy_stack(extraction, root, sample->stack, &stack));

    while (extraction->samples_plus_one.count <= stack)
        TRY_ALLOC(VECTOR_PUSH(&extraction->samples_plus_one, 0));
    uint32_t *sum_plus_one = &extraction->samples_plus_one.items[stack];
    if (!*sum_plus_one) {
        *sum_plus_one = (uint32_t)profile->samples.count + 1;
        return profile_add_sample(
            profile, (struct profile_sample){.weight = share->weight, .stack = stack, .repeats = sample->repeats});
    }
    profile->samples.items[*sum_plus_one - 1].weight += share->weight;
    profile->samples.items[*sum_plus_one - 1].repeats += profile_sample_count(sample);
    return NULL;
}

struct error *division_extract(struct division *division, size_t series, struct profile **ret)
{
    const struct series *own = &division->series.items[series];
    const struct profile_info *info = &division->period->info;
    CLEANUP(extraction_deinit) struct extraction extraction = {division, (uint32_t)series + 1};
    TRY(profile_create(&extraction.profile));
    extraction.profile->info = (struct profile_info){
        .collector = info->collector,
        .complete = true,
        .has_waits = own->is_of_waits,
        .frequency_hz = info->frequency_hz,
        .start_unix_ns = info->start_unix_ns,
        .duration_ns = info->duration_ns,
    };
    struct profile_metric metric = {.unit = UNIT_NANOSECONDS};
    TRY(profile_intern_string(extraction.profile, text_of(own->is_of_waits ? METRIC_WAIT : METRIC_CPU), &metric.name));
    TRY(profile_intern_metric(extraction.profile, metric, &(uint32_t){0}));
    for (uint32_t share = own->first_share; share != NO_SHARE; share = division->shares.items[share].next)
        TRY(add_share(&extraction, &division->shares.items[share]));
    *ret = TAKE(extraction.profile);
    return NULL;
}
