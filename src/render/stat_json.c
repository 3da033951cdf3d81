#include <math.h>

#include "analysis/rates.h"
#include "render/json.h"
#include "render/stat.h"

static const char *const rate_keys[] = {
    [RATE_CPUS] = "cpus",
    [RATE_GIGAHERTZ] = "ghz",
    [RATE_PER_CYCLE] = "per_cycle",
    [RATE_SHARE_OF_CYCLES] = "share_of_cycles",
    [RATE_SHARE_OF_BRANCHES] = "share_of_branches",
    [RATE_SHARE_OF_ACCESSES] = "share_of_accesses",
    [RATE_PER_THOUSAND_INSTRUCTIONS] = "per_thousand_instructions",
    [RATE_PER_SECOND] = "per_second",
};

static double tidy(double value, bool is_time)
{
    return is_time ? round(value) : value;
}

static void write_spread(struct json *json, const char *key, const struct run_spread *spread, bool is_time)
{
    if (spread->runs < 2)
        return;
    json_open_object(json, key);
    json_integer(json, "runs", spread->runs);
    json_number(json, "stddev", tidy(run_spread_deviation(spread), is_time));
    json_number(json, "min", tidy(spread->least, is_time));
    json_number(json, "max", tidy(spread->most, is_time));
    json_close_object(json);
}

static void write_count_fields(struct json *json, const struct counts *counts, const struct count *count)
{
    bool is_known = count_is_known(count), is_time = strcmp(count->event->unit, "ns") == 0;
    json_string(json, "core", count->core);
    json_number(json, "count", is_known ? tidy(count->value.mean, is_time) : NAN);
    if (count->gap)
        json_string(json, "not_counted", count_gap_describe(count->gap));
    json_boolean(json, "scaled", count->is_scaled);
    json_number(json, "enabled_ns", is_known ? round(count->enabled_ns / (double)count->value.runs) : NAN);
    json_number(json, "running_ns", is_known ? round(count->running_ns / (double)count->value.runs) : NAN);
    write_spread(json, "spread", &count->value, is_time);
    struct rates rates = rates_of(counts, count);
    json_open_object(json, "rates");
    for (size_t i = 0; i < rates.count; i++)
        json_number(json, rate_keys[rates.items[i].kind], rates.items[i].value);
    json_close_object(json);
}

static void write_events(struct json *json, const struct stat_result *result)
{
    const struct counts *counts = result->counts;
    const struct count *count = counts->rows.items, *end = count + count_plan_shown_rows(result->plan, counts);
    json_open_array(json, "events");
    while (count < end) {
        json_open_object(json, NULL);
        json_string(json, "name", count->event->name);
        json_string(json, "unit", count->event->unit);
        json_boolean(json, "user_only", count->lost_kernel);
        json_boolean(json, "machine_wide", count->is_machine_wide);
        write_count_fields(json, counts, count++);
        if (count < end && count->is_part) {
            json_open_array(json, "cores");
            for (; count < end && count->is_part; count++) {
                json_open_object(json, NULL);
                write_count_fields(json, counts, count);
                json_close_object(json);
            }
            json_close_array(json);
        }
        json_close_object(json);
    }
    json_close_array(json);
}

static void write_topdown(struct json *json, const struct topdown *topdown)
{
    json_open_object(json, NULL);
    json_string(json, "core", topdown->core);
    if (topdown->gap)
        json_string(json, "not_counted", topdown->gap);
    json_boolean(json, "scaled", topdown->is_scaled);
    json_string(json, "largest", topdown->gap ? NULL : topdown_describe(topdown_largest(topdown))->key);
    json_open_array(json, "categories");
    for (enum topdown_category category = 0; category < TOPDOWN_CATEGORY_COUNT; category++) {
        const struct topdown_description *description = topdown_describe(category);
        if (isnan(topdown->shares[category]))
            continue;
        json_open_object(json, NULL);
        json_string(json, "name", description->key);
        json_integer(json, "level", description->level);
        json_number(json, "share", topdown->shares[category]);
        json_string(json, "advice", description->advice);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

void stat_write_json(struct buffer *buffer, const struct stat_result *result, bool on_one_line)
{
    const struct counts *counts = result->counts;
    struct json json = {buffer, .on_one_line = on_one_line};
    json_open_object(&json, NULL);
    json_string(&json, "target", result->target);
    if (result->interval_end_ns)
        json_integer(&json, "interval_end_ns", result->interval_end_ns);
    json_integer(&json, "runs", counts->elapsed_ns.runs);
    json_number(&json, "elapsed_ns", round(counts->elapsed_ns.mean));
    write_spread(&json, "elapsed_spread", &counts->elapsed_ns, true);
    if (result->user_ns.runs) {
        json_number(&json, "user_ns", round(result->user_ns.mean));
        json_number(&json, "system_ns", round(result->system_ns.mean));
    }
    write_events(&json, result);
    json_open_array(&json, "topdown");
    VECTOR_EACH(planned, &result->plan->topdowns) {
        struct topdown topdown = count_plan_topdown(result->plan, planned, counts);
        write_topdown(&json, &topdown);
    }
    json_close_array(&json);
    json_open_array(&json, "notes");
    for (size_t i = 0; !result->interval_end_ns && i < result->plan->notes.count; i++)
        json_string(&json, NULL, result->plan->notes.messages[i]);
    json_close_array(&json);
    json_close_object(&json);
}
