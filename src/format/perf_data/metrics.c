#include "format/perf_data/metrics.h"

#include <inttypes.h>

#include "base/clock.h"
#include "format/import.h"

struct event_metric {
    uint32_t name, shared_name; /* strings; the second is without the kind of core, or 0 */
    uint16_t metric, sum;
    bool has_samples, has_sum;
};

static const char *const hardware_names[] = {
    "cycles",        "instructions", "cache-references",        "cache-misses",           "branches",
    "branch-misses", "bus-cycles",   "stalled-cycles-frontend", "stalled-cycles-backend", "ref-cycles",
};

static const char *const software_names[] = {
    "cpu-clock",        "task-clock",   "page-faults",  "context-switches",
    "cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
    "emulation-faults", "dummy",        "bpf-output",   "cgroup-switches",
};

static bool is_software(const struct data_event *event, uint64_t config)
{
    return event->attributes.type == PERF_TYPE_SOFTWARE && event->attributes.config == config;
}

bool data_event_is_clock(const struct data_event *event)
{
    return is_software(event, PERF_COUNT_SW_CPU_CLOCK) || is_software(event, PERF_COUNT_SW_TASK_CLOCK);
}

/* For a file that has lost its names. The upper half of a hardware event's `config` chooses a kind of core. */
static void describe(const struct perf_event_attr *attributes, struct buffer *name)
{
    uint64_t config = attributes->config, core = config >> PERF_PMU_TYPE_SHIFT, which = config & PERF_HW_EVENT_MASK;
    bool is_hardware = attributes->type == PERF_TYPE_HARDWARE && which < ARRAY_SIZE(hardware_names);
    if (is_hardware && core)
        buffer_printf(name, "pmu%" PRIu64 "/%s/", core, hardware_names[which]);
    else if (is_hardware)
        buffer_printf(name, "%s", hardware_names[which]);
    else if (attributes->type == PERF_TYPE_SOFTWARE && config < ARRAY_SIZE(software_names))
        buffer_printf(name, "%s", software_names[config]);
    else if (attributes->type == PERF_TYPE_TRACEPOINT)
        buffer_printf(name, "tracepoint-%" PRIu64, config);
    else
        buffer_printf(name, "pmu%" PRIu32 "/config=0x%" PRIx64 "/", attributes->type, config);
    if (attributes->exclude_kernel != attributes->exclude_user)
        buffer_printf(name, "%s%s", strchr(buffer_string(name), '/') ? "" : ":", attributes->exclude_user ? "k" : "u");
}

/* "cpu_atom/cycles/P" is "cycles:P". */
static struct error *intern_shared_name(struct profile *profile, const struct data_event *event, const char *name,
                                        uint32_t *ret)
{
    const char *first = strchr(name, '/'), *last = strrchr(name, '/');
    bool is_generic = event->attributes.type == PERF_TYPE_HARDWARE || event->attributes.type == PERF_TYPE_HW_CACHE;
    if (first == last || !(is_generic || string_starts_with(name, "cpu_")))
        return NULL;
    CLEANUP(buffer_deinit) struct buffer shared = {0};
    buffer_printf(&shared, "%.*s%s%s", (int)(last - first - 1), first + 1, last[1] && last[1] != ':' ? ":" : "",
                  last + 1);
    TRY_ALLOC(!shared.failed);
    return profile_intern_string(profile, buffer_text(&shared), ret);
}

/* Names are interned in turn, and `taken` has those that are in use. */
static struct error *name_event(struct profile *profile, const struct data_event *event, size_t row, struct map *taken,
                                struct event_metric *ret)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    if (event->name)
        buffer_printf(&name, "%s", event->name);
    else
        describe(&event->attributes, &name);
    TRY(intern_shared_name(profile, event, buffer_string(&name), &ret->shared_name));
    TRY(profile_intern_string(profile, data_event_is_clock(event) ? text_of(METRIC_CPU) : buffer_text(&name),
                              &ret->name));
    if (map_get(taken, ret->name))
        TRY(profile_intern_string(profile, buffer_text(&name), &ret->name));
    if (map_get(taken, ret->name)) {
        buffer_printf(&name, "#%zu", row + 1);
        TRY(profile_intern_string(profile, buffer_text(&name), &ret->name));
        ret->shared_name = 0;
    }
    TRY_ALLOC(!name.failed && map_put(taken, ret->name, ret));
    return NULL;
}

static struct error *name_events(const struct data_header *header, struct profile *profile, struct event_metric *all)
{
    CLEANUP(map_deinit) struct map taken = {0};
    CLEANUP(map_deinit) struct map by_shared_name = {0};
    for (size_t row = 0; row < header->events.count; row++)
        TRY(name_event(profile, &header->events.items[row], row, &taken, &all[row]));
    for (struct event_metric *own = all; own < all + header->events.count; own++) {
        if (!own->shared_name || map_get(&taken, own->shared_name))
            continue;
        struct event_metric *other = map_get(&by_shared_name, own->shared_name);
        if (other)
            own->has_sum = other->has_sum = true;
        TRY_ALLOC(map_put(&by_shared_name, own->shared_name, own));
    }
    return NULL;
}

static struct error *add_metric(struct profile *profile, const struct data_event *event, struct event_metric *own)
{
    if (is_software(event, PERF_COUNT_SW_DUMMY) && !own->has_samples) /* it only announces mappings and threads */
        return NULL;
    bool is_time = data_event_is_clock(event) || (event->name && strcmp(event->name, "offcpu-time") == 0);
    if (!profile->metrics.count) {
        const struct perf_event_attr *attributes = &event->attributes;
        uint64_t rate = attributes->freq ? attributes->sample_freq : SECOND_NS / MAX(attributes->sample_period, 1);
        profile->info.frequency_hz = data_event_is_clock(event) ? (uint32_t)rate : 0;
        profile->info.user_only = attributes->exclude_kernel;
    }
    if (own->has_sum)
        TRY(import_metric(profile, profile->strings.items[own->shared_name], UNIT_COUNT, &own->sum));
    TRY(import_metric(profile, profile->strings.items[own->name], is_time ? UNIT_NANOSECONDS : UNIT_COUNT,
                      &own->metric));
    /* Software events and Arm's cores accept any precision, and are none the better for it. */
    const char *architecture = profile_string(profile, profile->info.architecture);
    bool is_arm = strcmp(architecture, "aarch64") == 0 || string_starts_with(architecture, "arm");
    if (event->attributes.precise_ip >= 2 && event->attributes.type != PERF_TYPE_SOFTWARE && !is_arm)
        profile->metrics.items[own->metric].flags |= METRIC_IS_PRECISE;
    return NULL;
}

struct error *data_metrics_assign(const struct data_header *header, struct profile *profile)
{
    AUTO_FREE struct event_metric *all = calloc(header->events.count + 1, sizeof(*all));
    TRY_ALLOC(all);
    VECTOR_EACH(sample, &profile->samples)
        all[sample->metric].has_samples = true;
    TRY(name_events(header, profile, all));
    for (int has_samples = 1; has_samples >= 0; has_samples--)
        for (size_t row = 0; row < header->events.count; row++)
            TRY(all[row].has_samples == has_samples ? add_metric(profile, &header->events.items[row], &all[row])
                                                    : NULL);

    for (size_t row = 0, count = profile->samples.count; row < count; row++) {
        struct profile_sample sample = profile->samples.items[row];
        const struct event_metric *own = &all[sample.metric];
        profile->samples.items[row].metric = own->metric;
        sample.metric = own->sum;
        sample.flags |= SAMPLE_DERIVED;
        TRY(own->has_sum ? profile_add_sample(profile, sample) : NULL);
    }
    return NULL;
}
