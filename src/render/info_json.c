#include <math.h>

#include "profile/advice.h"
#include "profile/heap.h"
#include "render/info.h"
#include "render/json.h"
#include "render/trace/facts.h"

enum {
    MAX_LIFETIMES = 100
};

/* A string of the profile, or null if it is empty. */
static void write_string(struct json *json, const char *key, const struct profile *profile, uint32_t string)
{
    json_string(json, key, string ? profile_string(profile, string) : NULL);
}

static void write_recording(struct json *json, const struct profile *profile)
{
    const struct profile_info *info = &profile->info;
    json_string(json, "collector", collector_kind_name(info->collector));
    json_boolean(json, "complete", info->complete);
    write_string(json, "target", profile, info->target);
    write_string(json, "kernel_release", profile, info->kernel_release);
    write_string(json, "architecture", profile, info->architecture);
    write_string(json, "scheduler", profile, info->scheduler);
    json_open_array(json, "runtime_advice");
    for (struct text rest = profile_advice(profile), line; advice_next(&rest, &line);)
        json_text(json, NULL, line);
    json_close_array(json);
    json_integer(json, "start_unix_ns", info->start_unix_ns);
    json_integer(json, "duration_ns", info->duration_ns);
    json_integer(json, "frequency_hz", info->frequency_hz);
    json_boolean(json, "user_only", info->user_only);
    json_boolean(json, "has_waits", info->has_waits);
    json_boolean(json, "has_syscalls", info->has_syscalls);
    json_boolean(json, "has_allocations", info->has_blocks);
}

static void write_counts(struct json *json, const struct summary *summary, uint64_t lost_trace_events)
{
    static const char *const counter_names[COUNTER_COUNT] = {
        [COUNTER_LOST_SAMPLES] = "lost_samples",
        [COUNTER_LOST_EVENTS] = "lost_events",
        [COUNTER_THROTTLES] = "throttles",
        [COUNTER_WALKS_COMPARED] = "walks_compared",
        [COUNTER_WALKS_DIFFERED] = "walks_differed",
        [COUNTER_LOST_WAIT_NS] = "lost_wait_ns",
        [COUNTER_LOST_THREADS] = "lost_threads",
        [COUNTER_LOST_TALLIES] = "lost_tallies",
        [COUNTER_LOST_BLOCKS] = "lost_allocations",
        [COUNTER_LOST_FREES] = "lost_frees",
        [COUNTER_THINNED_BLOCKS] = "thinned_allocations",
        [COUNTER_UNHOOKED_PROGRAMS] = "unhooked_programs",
    };
    json_integer(json, "processes", summary->processes);
    json_integer(json, "threads", summary->threads);
    json_integer(json, "samples", summary->samples);
    json_integer(json, "wait_samples", summary->wait_samples);
    json_integer(json, "complete_samples", summary_complete_samples(summary));
    json_integer(json, "truncated_samples", summary->truncated_samples);
    json_integer(json, "exec_samples", summary->exec_samples);
    json_integer(json, "exit_samples", summary->exit_samples);
    json_integer(json, "unseen_waits", summary->unseen_waits);
    json_integer(json, "kernel_walked_samples", summary->kernel_walked_samples);
    json_integer(json, "frame_pointer_samples", summary->frame_pointer_samples);
    json_integer(json, "call_record_samples", summary->call_record_samples);
    for (size_t counter = 0; counter < COUNTER_COUNT; counter++)
        json_integer(json, counter_names[counter],
                     summary->profile->info.counters[counter] +
                         (counter == COUNTER_LOST_SAMPLES ? lost_trace_events : 0));
}

static void write_metrics(struct json *json, const struct summary *summary)
{
    const struct profile *profile = summary->profile;
    json_open_object(json, "metrics");
    for (size_t row = 0; row < profile->metrics.count; row++) {
        json_open_object(json, profile_string(profile, profile->metrics.items[row].name));
        json_string(json, "unit", metric_unit_name(profile->metrics.items[row].unit));
        json_number(json, "total", summary->metrics[row].total);
        json_integer(json, "samples", summary->metrics[row].samples);
        if (profile->metrics.items[row].flags & METRIC_IS_PRECISE)
            json_boolean(json, "precise", true);
        if (profile->metrics.items[row].flags & METRIC_IS_SCALED)
            json_boolean(json, "scaled", true);
        if (profile->info.has_blocks && metric_is_of_heap(profile_string(profile, profile->metrics.items[row].name)))
            json_number(json, "standard_error", round(sqrt(summary->metrics[row].variance)));
        json_close_object(json);
    }
    json_close_object(json);
}

static void write_heap(struct json *json, const struct summary *summary)
{
    json_open_object(json, "heap");
    json_integer(json, "interval_bytes", summary->profile->info.alloc_interval_bytes);
    json_integer(json, "samples", summary->block_samples);
    json_number(json, "unknown_fate_bytes", heap_unknown_bytes(summary->profile, NULL));
    json_integer(json, "largest_resident_bytes", summary->largest_resident_bytes);
    json_close_object(json);
}

static void write_lifetime(struct json *json, const struct lifetime *life)
{
    json_number(json, "lifetime_ns", life->lifetime);
    json_number(json, "cpu_ns", life->cpu);
    json_number(json, "runnable_ns", life->runnable);
    json_number(json, "blocked_ns", life->blocked);
    json_number(json, "remainder_ns", lifetime_remainder(life));
    json_number(json, "noise_ns", round(lifetime_noise(life)));
}

static void write_lifetimes(struct json *json, const struct summary *summary)
{
    const struct lifetime_table *table = &summary->lifetimes;
    json_open_object(json, "lifetimes");
    json_integer(json, "threads", table->threads.count);
    write_lifetime(json, &table->total);
    json_open_array(json, "largest_remainders");
    for (size_t row = 0; row < MIN(table->threads.count, MAX_LIFETIMES); row++) {
        const struct profile_thread *thread = &summary->profile->threads.items[table->threads.items[row].thread];
        json_open_object(json, NULL);
        json_integer(json, "pid", thread->pid);
        json_integer(json, "tid", thread->tid);
        write_string(json, "thread", summary->profile, thread->thread_name);
        write_lifetime(json, &table->threads.items[row]);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void write_truncations(struct json *json, const struct summary *summary)
{
    const struct profile *profile = summary->profile;
    json_open_array(json, "truncations");
    VECTOR_EACH(truncation, &summary->truncations) {
        json_open_object(json, NULL);
        json_string(json, "reason", truncation_name(truncation->reason));
        write_string(json, "binary", profile, profile->binaries.items[truncation->binary].path);
        json_integer(json, "samples", truncation->samples);
        json_string(json, "description", truncation_description(truncation->reason));
        json_string(json, "advice", truncation_advice(truncation->reason));
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_binaries(struct json *json, const struct summary *summary)
{
    const struct profile *profile = summary->profile;
    json_open_array(json, "binaries");
    VECTOR_EACH(counts, &summary->binaries) {
        const struct profile_binary *binary = &profile->binaries.items[counts->binary];
        json_open_object(json, NULL);
        write_string(json, "path", profile, binary->path);
        write_string(json, "build_id", profile, binary->build_id);
        json_integer(json, "samples", counts->samples);
        json_integer(json, "self_samples", counts->self_samples);
        json_integer(json, "unnamed_samples", counts->unnamed_samples);
        json_boolean(json, "kernel", binary->flags & BINARY_KERNEL);
        json_boolean(json, "stripped", binary->flags & BINARY_STRIPPED);
        json_boolean(json, "unreadable", binary->flags & BINARY_UNREADABLE);
        json_boolean(json, "no_lines", binary->flags & BINARY_NO_LINES);
        write_string(json, "problem", profile, binary->problem);
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_name_gaps(struct json *json, const struct profile *profile, const struct name_gaps *list)
{
    json_open_array(json, "missing_names");
    for (const struct name_gap *gap = list->gaps; gap < list->gaps + list->count; gap++) {
        json_open_object(json, NULL);
        write_string(json, "binary", profile, profile->binaries.items[gap->binary].path);
        json_string(json, "description", buffer_string(&gap->cause));
        json_string(json, "advice", gap->advice.length ? buffer_string(&gap->advice) : NULL);
        json_close_object(json);
    }
    json_close_array(json);
}

void info_write_json(struct buffer *buffer, const struct summary *summary, const struct name_gaps *gaps,
                     const struct trace_scope *scope)
{
    struct json json = {buffer};
    json_open_object(&json, NULL);
    write_recording(&json, summary->profile);
    struct trace_scope all = summary->profile->trace ? trace_scope_of_all(summary->profile) : (struct trace_scope){0};
    scope = scope ? scope : &all;
    write_counts(&json, summary, scope->trace ? trace_losses_in(scope->trace, scope->range).lost_events : 0);
    if (scope->trace)
        trace_write_facts(&json, scope);
    write_metrics(&json, summary);
    if (summary->profile->info.has_blocks)
        write_heap(&json, summary);
    if (summary->profile->info.has_waits)
        json_boolean(&json, "has_wakers", !summary_lacks_wakers(summary));
    if (summary->lifetimes.threads.count)
        write_lifetimes(&json, summary);
    write_truncations(&json, summary);
    write_binaries(&json, summary);
    write_name_gaps(&json, summary->profile, gaps);
    json_close_object(&json);
}
