#include "analysis/trace/netdev.h"

#include "render/latencies.h"
#include "render/trace/tables.h"
#include "render/wait_words.h"

enum {
    USUAL_DEVICES = 8
};

static const struct {
    const char *key, *words;
} stages[STAGE_COUNT] = {
    [STAGE_INTERRUPT] = {"interrupt_to_poll", "interrupt to poll"},
    [STAGE_POLL] = {"poll_to_stack", "poll to stack"},
    [STAGE_BACKLOG] = {"backlog_to_stack", "backlog to stack"},
    [STAGE_COPY] = {"stack_to_copy", "stack to program"},
    [STAGE_FREE] = {"stack_to_free", "stack to free"},
    [STAGE_RECEIVE] = {"arrival_to_copy", "all, to program"},
    [STAGE_QUEUE] = {"queue", "in the queue"},
    [STAGE_DRIVER] = {"driver", "in the driver"},
    [STAGE_QUEUE_AND_DRIVER] = {"queue_and_driver", "queue and driver"},
    [STAGE_COMPLETION] = {"driver_to_free", "driver to free"},
};

static void draw_direction(struct page *page, const struct net_device *device, bool receives)
{
    uint64_t count = receives ? device->received : device->transmitted;
    uint64_t incomplete = receives ? device->incomplete_received : device->incomplete_transmitted;
    if (!count)
        return;
    page_end_line(page);
    page_fit_line(page, STYLE_STRONG, device->name);
    page_wrap(page, STYLE_STRONG, 0, " %s %s packet%s", receives ? "received" : "transmitted",
              quantity_count((double)count).text, plural(count));
    if (incomplete)
        page_wrap(page, STYLE_WARNING, 0, ", %s with a part missing", quantity_count((double)incomplete).text);
    page_end_line(page);
    bool has_titles = false;
    for (enum net_stage stage = 0; stage < STAGE_COUNT; stage++) {
        if ((stage < STAGE_QUEUE) != receives || device->stages[stage].count == 0)
            continue;
        if (!has_titles) {
            latencies_draw_titles(page);
            page_printf(page, STYLE_FAINT, "stage");
            page_end_line(page);
        }
        has_titles = true;
        latencies_draw(page, &device->stages[stage]);
        page_fit_line(page, STYLE_PLAIN, text_of(stages[stage].words));
        page_end_line(page);
    }
}

static void draw_table(struct page *page, const struct netdev_table *table, size_t limit)
{
    CLEANUP(buffer_deinit) struct buffer absent = {0};
    VECTOR_EACH(name, &table->absent)
        buffer_printf(&absent, "%s%s", absent.length ? ", " : "", *name);
    if (absent.length)
        CAVEAT(page, "Stages may be missing, since the trace has no %s; 'dwell trace --preset net' records them all.",
               buffer_string(&absent));
    if (table->reused_count)
        CAVEAT(page,
               "%s buffer%s came again without having been seen freed, as TCP's do. Where a local socket used one in "
               "between, a time to the program or the free may be too long.",
               quantity_count((double)table->reused_count).text, plural(table->reused_count));
    if (!table->devices.count)
        CAVEAT(page, "No packet was seen at a device.");
    for (size_t i = 0; i < MIN(table->devices.count, limit); i++) {
        draw_direction(page, &table->devices.items[i], true);
        draw_direction(page, &table->devices.items[i], false);
    }
    draw_left_out(page, table->devices.count, limit);
}

static void write_direction(struct json *json, const struct net_device *device, bool receives)
{
    json_open_object(json, receives ? "receive" : "transmit");
    json_integer(json, "packets", receives ? device->received : device->transmitted);
    json_integer(json, "incomplete", receives ? device->incomplete_received : device->incomplete_transmitted);
    for (enum net_stage stage = 0; stage < STAGE_COUNT; stage++) {
        if ((stage < STAGE_QUEUE) == receives)
            latencies_write(json, stages[stage].key, &device->stages[stage]);
    }
    json_close_object(json);
}

static void write_table(struct json *json, const struct netdev_table *table, size_t limit)
{
    json_integer(json, "reused_buffers", table->reused_count);
    json_open_array(json, "absent_events");
    VECTOR_EACH(name, &table->absent)
        json_string(json, NULL, *name);
    json_close_array(json);
    json_open_array(json, "rows");
    for (size_t i = 0; i < MIN(table->devices.count, limit); i++) {
        json_open_object(json, NULL);
        json_text(json, "device", table->devices.items[i].name);
        write_direction(json, &table->devices.items[i], true);
        write_direction(json, &table->devices.items[i], false);
        json_close_object(json);
    }
    json_close_array(json);
}

static struct error *report_netdev(const struct trace_report *report)
{
    CLEANUP(netdev_table_deinit) struct netdev_table table = {0};
    TRY(netdev_table_init(&table, report->scope));
    if (report->page)
        draw_table(report->page, &table, report->limit ? report->limit : USUAL_DEVICES);
    else
        write_table(report->json, &table, report->limit ? report->limit : SIZE_MAX);
    return NULL;
}

const struct trace_table trace_netdev_table = {
    .summary = "how long packets took to come in and go out",
    .needs = (const char *const[]){"netif_receive_skb", "net_dev_xmit", NULL},
    .preset = "net",
    .report = report_netdev,
};
