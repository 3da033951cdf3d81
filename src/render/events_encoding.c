#include <inttypes.h>
#include <stdio.h>

#include "render/events.h"
#include "render/json.h"

struct field {
    const char *name; /* as in struct perf_event_attr; NULL ends them */
    uint64_t value;
    bool is_hexadecimal;
};

struct fields {
    struct field items[18];
};

static struct fields fields_of(const struct perf_event_attr *attributes)
{
    bool is_breakpoint = attributes->type == PERF_TYPE_BREAKPOINT;
#define FIELD(name)             \
    {                           \
#name, attributes->name \
    }
    return (struct fields){{
        FIELD(type),
        {"config", attributes->config, true},
        {is_breakpoint ? "bp_addr" : "config1", attributes->config1, true},
        {is_breakpoint ? "bp_len" : "config2", attributes->config2, true},
        FIELD(bp_type),
        {attributes->freq ? "sample_freq" : "sample_period", attributes->sample_period},
        FIELD(precise_ip),
        FIELD(pinned),
        FIELD(exclusive),
        FIELD(exclude_user),
        FIELD(exclude_kernel),
        FIELD(exclude_hv),
        FIELD(exclude_idle),
        FIELD(exclude_host),
        FIELD(exclude_guest),
    }};
#undef FIELD
}

static void draw_counter(struct page *page, const struct pmu_counter *counter)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    if (counter->pmu.has_cpus) {
        buffer_printf(&line, " on CPUs ");
        cpu_mask_write(&line, &counter->pmu.cpus);
    }
    buffer_printf(&line, ":");
    struct fields fields = fields_of(&counter->attributes);
    for (const struct field *field = fields.items; field->name; field++) {
        if (field->value || field < fields.items + 2)
            buffer_printf(&line, field->is_hexadecimal ? " %s=%#" PRIx64 : " %s=%" PRIu64, field->name, field->value);
    }
    page_pad(page, 2);
    page_wrap(page, STYLE_PLAIN, 4, "%s%s", counter->pmu.name, buffer_string(&line));
    page_end_line(page);
}

void events_draw_encodings(struct page *page, const struct pmu_events *events, const struct group_verdict *verdicts)
{
    VECTOR_EACH(group, &events->groups) {
        VECTOR_EACH(event, &group->events) {
            page_printf(page, STYLE_STRONG, "%s", event->name);
            if (*event->unit || event->scale != 1)
                page_printf(page, STYLE_FAINT, ", each count %g%s%s", event->scale, *event->unit ? " " : "",
                            event->unit);
            if (event != group->events.items)
                page_printf(page, STYLE_FAINT, ", in the group of %s", group->events.items[0].name);
            if (event->is_partial)
                page_printf(page, STYLE_WARNING, ", not on every kind of core");
            page_end_line(page);
            VECTOR_EACH(counter, &event->counters)
                draw_counter(page, counter);
        }
        const struct group_verdict *verdict = &verdicts[group - events->groups.items];
        page_pad(page, 2);
        if (verdict->obstacle)
            page_wrap(page, STYLE_WARNING, 4, "cannot count %s", verdict->obstacle->message);
        else
            page_printf(page, STYLE_FAINT, "can be counted%s", verdict->is_user_only ? ", in user space only" : "");
        page_end_line(page);
    }
}

static void write_counter(struct json *json, const struct pmu_counter *counter)
{
    json_open_object(json, NULL);
    json_string(json, "pmu", counter->pmu.name);
    CLEANUP(buffer_deinit) struct buffer cpus = {0};
    cpu_mask_write(&cpus, &counter->pmu.cpus);
    json_string(json, "cpus", counter->pmu.has_cpus ? buffer_string(&cpus) : NULL);
    json_open_object(json, "attributes");
    struct fields fields = fields_of(&counter->attributes);
    for (const struct field *field = fields.items; field->name; field++)
        json_integer(json, field->name, field->value);
    json_close_object(json);
    json_close_object(json);
}

void events_write_encodings_json(struct buffer *buffer, const struct pmu_events *events,
                                 const struct group_verdict *verdicts)
{
    struct json json = {buffer};
    json_open_object(&json, NULL);
    json_open_array(&json, "events");
    for (size_t i = 0; i < events->groups.count; i++) {
        VECTOR_EACH(event, &events->groups.items[i].events) {
            json_open_object(&json, NULL);
            json_string(&json, "name", event->name);
            json_integer(&json, "group", i);
            json_string(&json, "unit", event->unit);
            json_number(&json, "scale", event->scale);
            json_boolean(&json, "partial", event->is_partial);
            json_boolean(&json, "user_only", verdicts[i].is_user_only);
            json_string(&json, "unavailable", verdicts[i].obstacle ? verdicts[i].obstacle->message : NULL);
            json_open_array(&json, "counters");
            VECTOR_EACH(counter, &event->counters)
                write_counter(&json, counter);
            json_close_array(&json);
            json_close_object(&json);
        }
    }
    json_close_array(&json);
    json_close_object(&json);
}
