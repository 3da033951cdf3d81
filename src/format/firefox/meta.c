#include "format/firefox/meta.h"

#include <stdio.h>

#include "format/firefox/tables.h"

enum {
    PROCESSED_VERSION = 60, /* the first in which threads share their tables; the reader upgrades it */
    GECKO_VERSION = 32,
};

struct marker_field {
    const char *key, *label, *format; /* NULL ends a list */
};

/* The key "cause" is taken: it holds a marker's stack. Subjects are paths and addresses, which sharing may strip. */
static const struct marker_field wait_fields[] = {
    {"reason", "Cause", "string"},    {"subject", "Waited for", "sanitized-string"},    {"waker", "Woken by", "string"},
    {"remarks", "Remarks", "string"}, {"standsFor", "Sampled; stands for", "duration"}, {0},
};

static const struct marker_field wakeup_fields[] = {
    {"woke", "Woke", "string"},
    {"tid", "Its thread id", "integer"},
    {"reason", "It waited for", "string"},
    {0},
};

static void write_schema(struct json *json, const char *name, const char *label, const struct marker_field *fields,
                         bool in_timeline)
{
    json_open_object(json, NULL);
    json_string(json, "name", name);
    json_string(json, "tableLabel", label);
    json_string(json, "chartLabel", label);
    json_open_array(json, "display");
    json_string(json, NULL, "marker-chart");
    json_string(json, NULL, "marker-table");
    if (in_timeline)
        json_string(json, NULL, "timeline-overview");
    json_close_array(json);
    json_open_array(json, "fields");
    for (const struct marker_field *field = fields; field->key; field++) {
        json_open_object(json, NULL);
        json_string(json, "key", field->key);
        json_string(json, "label", field->label);
        json_string(json, "format", field->format);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void write_category(struct json *json, const char *name, const char *colour)
{
    json_open_object(json, NULL);
    json_string(json, "name", name);
    json_string(json, "color", colour);
    json_open_array(json, "subcategories");
    json_string(json, NULL, "Other");
    json_close_array(json);
    json_close_object(json);
}

/* In the order of enum firefox_category. The first that is "grey" is the reader's default. */
static void write_categories(struct json *json)
{
    static const char *const colours[CAUSE_COUNT] = {
        [CAUSE_OTHER] = "darkgrey", [CAUSE_CPU] = "magenta",    [CAUSE_SLEEP] = "lightblue", [CAUSE_LOCK] = "red",
        [CAUSE_CONDITION] = "blue", [CAUSE_CHILD] = "blue",     [CAUSE_DISK] = "brown",      [CAUSE_NETWORK] = "green",
        [CAUSE_PIPE] = "green",     [CAUSE_POLL] = "lightblue", [CAUSE_FAULT] = "brown",     [CAUSE_STOPPED] = "purple",
    };
    json_open_array(json, "categories");
    write_category(json, "Other", "grey");
    write_category(json, "User", "yellow");
    write_category(json, "Kernel", "orange");
    for (enum wait_cause cause = 0; cause < CAUSE_COUNT; cause++) {
        char name[32];
        snprintf(name, sizeof(name), "Wait: %s", wait_cause_name(cause));
        write_category(json, name, colours[cause]);
    }
    json_close_array(json);
}

static void write_fact(struct json *json, const char *label, const char *value)
{
    json_open_object(json, NULL);
    json_string(json, "label", label);
    json_string(json, "format", "string");
    json_string(json, "value", value);
    json_close_object(json);
}

static void write_facts(struct json *json, const struct tracks *tracks)
{
    json_open_array(json, "extra");
    json_open_object(json, NULL);
    json_string(json, "label", "dwell " DWELL_VERSION);
    json_open_array(json, "entries");
    write_fact(json, "Metric", tracks->view->metric);
    if (!tracks->has_clock)
        write_fact(json, "Timeline", "not real: the stacks are laid end to end");
    if (!tracks->view->profile->info.complete)
        write_fact(json, "Incomplete", "the recording was cut off, or its file is damaged");
    json_close_array(json);
    json_close_object(json);
    json_close_array(json);
}

bool firefox_has_cpu_time(const struct tracks *tracks)
{
    const struct view *view = tracks->view;
    bool has_cpu = profile_find_metric(view->profile, METRIC_CPU) < view->profile->metrics.count;
    return tracks->has_clock && view->unit == UNIT_NANOSECONDS && has_cpu &&
           (strcmp(view->metric, METRIC_CPU) == 0 || strcmp(view->metric, METRIC_WALL) == 0);
}

void firefox_write_meta(struct json *json, const struct tracks *tracks, const struct format_output *output)
{
    const struct profile *profile = tracks->view->profile;
    const char *source = output->source ? path_base_name(output->source) : "dwell";
    const char *target = profile->info.target ? profile_string(profile, profile->info.target) : source;
    json_open_object(json, "meta");
    json_integer(json, "version", GECKO_VERSION);
    json_integer(json, "preprocessedProfileVersion", PROCESSED_VERSION);
    json_string(json, "product", output->title ? output->title : target);
    json_string(json, "importedFrom", "dwell");
    json_number(json, "interval", firefox_ms((double)tracks->interval_ns));
    json_number(json, "startTime", firefox_ms((double)profile->info.start_unix_ns));
    if (!tracks->steps.count) { /* the reader has nothing else to take a range from */
        json_integer(json, "profilingStartTime", 0);
        json_integer(json, "profilingEndTime", 1);
    }
    json_integer(json, "processType", 0);
    json_integer(json, "stackwalk", 1);
    json_boolean(json, "symbolicated", true);
    json_boolean(json, "symbolicationNotSupported", true);
    json_boolean(json, "usesOnlyOneStackType", true);
    json_boolean(json, "sourceCodeIsNotOnSearchfox", true);
    if (firefox_has_cpu_time(tracks)) {
        json_open_object(json, "sampleUnits");
        json_string(json, "time", "ms");
        json_string(json, "eventDelay", "ms");
        json_string(json, "threadCPUDelta", "ns");
        json_close_object(json);
    }
    write_categories(json);
    json_open_array(json, "markerSchema");
    write_schema(json, MARKER_WAIT, "{marker.data.reason} {marker.data.subject}", wait_fields, true);
    write_schema(json, MARKER_WAKEUP, "{marker.data.woke}", wakeup_fields, false);
    json_close_array(json);
    write_facts(json, tracks);
    json_close_object(json);
}
