#include "analysis/trace/gpu.h"

#include "analysis/trace/gpu_join.h"
#include "base/radix.h"
#include "base/search.h"

/* How the events of one type are read. */
struct binding {
    const struct gpu_reader *reader; /* NULL if they are not a GPU's */
    const struct trace_field *fields[GPU_MAX_FIELDS];
};

static const struct gpu_reader *find_reader(const char *name)
{
    static const struct gpu_reader *const families[] = {gpu_amdgpu_readers, gpu_scheduler_readers, gpu_i915_readers,
                                                        gpu_fence_readers, gpu_display_readers};
    for (size_t i = 0; i < ARRAY_SIZE(families); i++)
        for (const struct gpu_reader *reader = families[i]; reader->name; reader++)
            if (strcmp(reader->name, name) == 0)
                return reader;
    return NULL;
}

static struct binding bind_type(const struct trace_type *type)
{
    struct binding binding = {find_reader(type->name)};
    for (size_t i = 0; binding.reader && i < GPU_MAX_FIELDS && binding.reader->fields[i]; i++)
        binding.fields[i] = trace_type_field(type, binding.reader->fields[i]);
    return binding;
}

/* A job's events come from any CPU, so a gap of one is a gap of all. */
static struct error *join_gaps(struct gpu_activity *activity, const struct trace *trace)
{
    VECTOR_EACH(gap, &trace->gaps)
        TRY_ALLOC(VECTOR_PUSH(&activity->gaps, gap->range));
    TRY_ALLOC(VECTOR_RADIX_SORT(&activity->gaps));
    size_t count = 0;
    VECTOR_EACH(gap, &activity->gaps) {
        struct time_range *last = count ? &activity->gaps.items[count - 1] : NULL;
        if (last && gap->from_ns <= last->until_ns)
            last->until_ns = MAX(last->until_ns, gap->until_ns);
        else if (gap->from_ns <= gap->until_ns)
            activity->gaps.items[count++] = *gap;
    }
    activity->gaps.count = count;
    return NULL;
}

bool gpu_has_gap(const struct gpu_activity *activity, uint64_t from_ns, uint64_t to_ns)
{
    size_t next = VECTOR_COUNT_UP_TO(&activity->gaps, until_ns, from_ns);
    return next < activity->gaps.count && activity->gaps.items[next].from_ns <= to_ns;
}

uint64_t gpu_gap_ns(const struct gpu_activity *activity, struct time_range range)
{
    uint64_t total_ns = 0;
    for (size_t i = VECTOR_COUNT_UP_TO(&activity->gaps, until_ns, range.from_ns); i < activity->gaps.count; i++) {
        struct time_range gap = activity->gaps.items[i];
        if (gap.from_ns >= range.until_ns)
            break;
        total_ns += MIN(gap.until_ns, range.until_ns) - MAX(gap.from_ns, range.from_ns);
    }
    return total_ns;
}

static uint64_t count_open(const struct gpu_open_spans *spans)
{
    uint64_t count = 0;
    VECTOR_EACH(span, &spans->rows)
        count += span->event != NO_EVENT;
    return count;
}

struct error *gpu_activity_init(struct gpu_activity *activity, const struct profile *profile)
{
    const struct trace *trace = profile->trace;
    *activity = (struct gpu_activity){0};
    CLEANUP(gpu_join_deinit) struct gpu_join join = {.trace = trace, .activity = activity};
    join.trace_is_monotonic = strcmp(profile_string(profile, trace->clock), "mono") == 0;
    join.has_unseen_losses = trace->is_partial || profile->info.counters[COUNTER_LOST_SAMPLES];
    AUTO_FREE struct binding *bindings = calloc(trace->types.count + 1, sizeof(*bindings));
    TRY_ALLOC(bindings);
    for (size_t i = 0; i < trace->types.count; i++)
        bindings[i] = bind_type(&trace->types.items[i]);
    TRY(join_gaps(activity, trace));

    for (uint32_t row = 0; row < MIN(trace->events.count, NO_EVENT); row++) {
        const struct trace_event *event = &trace->events.items[row];
        const struct binding *binding = &bindings[event->type];
        if (binding->reader)
            TRY(binding->reader->read(&join, &(struct gpu_event){row, event, trace_record(trace, event),
                                                                 binding->fields, binding->reader->variant}));
    }
    activity->broken_waits += count_open(&join.waits);
    activity->broken_flips += count_open(&join.flips);
    TRY(gpu_settle(&join));
    TRY_ALLOC(VECTOR_RADIX_SORT(&activity->vblanks) && VECTOR_RADIX_SORT(&activity->flips) &&
              VECTOR_RADIX_SORT(&activity->fence_waits));
    return NULL;
}

void gpu_activity_deinit(struct gpu_activity *activity)
{
    VECTOR_EACH(ring, &activity->rings) {
        free(ring->name);
        free(ring->device);
    }
    vector_deinit(&activity->rings);
    vector_deinit(&activity->jobs);
    vector_deinit(&activity->ownerless);
    vector_deinit(&activity->fragments);
    vector_deinit(&activity->vblanks);
    vector_deinit(&activity->frequencies);
    vector_deinit(&activity->flips);
    vector_deinit(&activity->fence_waits);
    vector_deinit(&activity->gaps);
}
